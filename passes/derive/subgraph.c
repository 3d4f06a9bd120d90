// Finding, copying and calling functions that lie inside a graph.
#include "passes/derive/subgraph.h"

#include "ir/graph/build.h"

ref *refs_new(graph *g, int count) {
    ref *refs = NEW_ARRAY(g->arena, ref, count);
    for (int i = 0; i < count; i++)
        refs[i] = NO_REF;
    return refs;
}

ref *refs_join(graph *g, const ref *first, int first_count, const ref *second, int second_count) {
    ref *refs = NEW_ARRAY(g->arena, ref, first_count + second_count);
    for (int i = 0; i < first_count + second_count; i++)
        refs[i] = i < first_count ? first[i] : second[i - first_count];
    return refs;
}

ref *stand_ins(graph *g, const ref *models, int count) {
    ref *refs = NEW_ARRAY(g->arena, ref, count);
    for (int i = 0; i < count; i++)
        refs[i] = graph_param(g, type_at(g, models[i]), false);
    return refs;
}

void fill_zeros(graph *g, ref *refs, const ref *models, int count) {
    for (int i = 0; i < count; i++)
        if (refs[i] == NO_REF)
            refs[i] = g_number(g, type_at(g, models[i]), 0);
}

node_notes notes_new(const subgraph *f) {
    node_notes notes = {.first = f->g->nodes.count};
    for (int i = 0; i < f->input_count; i++)
        if (f->inputs[i] < notes.first)
            notes.first = f->inputs[i];
    notes.end = notes.first;
    for (int i = 0; i < f->input_count; i++)
        if (f->inputs[i] >= notes.end)
            notes.end = f->inputs[i] + 1;
    for (int i = 0; i < f->output_count; i++)
        if (f->outputs[i] >= notes.end)
            notes.end = f->outputs[i] + 1;
    notes.at = refs_new(f->g, notes.end - notes.first);
    return notes;
}

static bool reads_noted(const node *n, const node_notes *notes) {
    for (int i = 0; i < n->arity; i++)
        if (note_of(notes, n->in[i]) != NO_REF)
            return true;
    return false;
}

static void keep_noted(node_notes *kept, const node_notes *among, const ref *refs, int count) {
    for (int i = 0; i < count; i++)
        if (note_of(among, refs[i]) != NO_REF)
            note_set(kept, refs[i], refs[i]);
}

node_notes subgraph_paths(const subgraph *f, bool (*passes)(const node *n)) {
    node_notes reached = notes_new(f);
    for (int i = 0; i < f->input_count; i++)
        note_set(&reached, f->inputs[i], f->inputs[i]);
    for (ref r = reached.first; r < reached.end; r++) {
        const node *n = node_at(f->g, r);
        if (reads_noted(n, &reached) && (!passes || passes(n)))
            note_set(&reached, r, r);
    }
    node_notes paths = notes_new(f);
    keep_noted(&paths, &reached, f->outputs, f->output_count);
    for (ref r = paths.end - 1; r >= paths.first; r--) {
        const node *n = node_at(f->g, r);
        if (note_of(&paths, r) != NO_REF && (!passes || passes(n)))
            keep_noted(&paths, &reached, n->in, n->arity);
    }
    return paths;
}

graph *subgraph_extract(const subgraph *f) {
    graph *g = f->g;
    graph *own = graph_new(g->arena);
    int count = g->nodes.count;
    ref *copy = refs_new(g, count);
    for (int i = 0; i < f->input_count; i++) {
        ref param = graph_param(own, type_at(g, f->inputs[i]), false);
        if (copy[f->inputs[i]] == NO_REF)
            copy[f->inputs[i]] = param;
    }
    bool *needed = NEW_ARRAY(g->arena, bool, count);
    for (int i = 0; i < f->output_count; i++)
        needed[f->outputs[i]] = true;
    for (ref r = count - 1; r >= 0; r--)
        for (int i = 0; needed[r] && copy[r] == NO_REF && i < node_at(g, r)->arity; i++)
            needed[node_at(g, r)->in[i]] = true;
    for (ref r = 0; r < count; r++) {
        if (!needed[r] || copy[r] != NO_REF)
            continue;
        const node *n = node_at(g, r);
        ref *in = NEW_ARRAY(g->arena, ref, n->arity);
        for (int i = 0; i < n->arity; i++)
            in[i] = copy[n->in[i]];
        copy[r] = n->op == OP_ALIAS ? in[0] : g_like(own, n, &n->type, in);
    }
    for (int i = 0; i < f->output_count; i++)
        graph_output(own, copy[f->outputs[i]]);
    return own;
}

ref *inline_graph(graph *g, const graph *source, const ref *arguments) {
    ref *results = NEW_ARRAY(g->arena, ref, source->outputs.count);
    graph_inline(g, source, arguments, results);
    return results;
}

ref add_call(graph *g, callee *c, const ref *operands) {
    node call = {.op = OP_CALL, .arity = c->body->params.count, .in = operands};
    call.callee = c;
    return graph_add(g, &call);
}

ref *call_results(graph *g, ref call) {
    const callee *c = node_at(g, call)->callee;
    ref *results = NEW_ARRAY(g->arena, ref, c->body->outputs.count);
    for (int i = 0; i < c->body->outputs.count; i++) {
        node n = {.op = OP_RESULT, .arity = 1, .in = &call};
        n.type = callee_result_type(c, i);
        n.result = i;
        results[i] = graph_add(g, &n);
    }
    return results;
}

ref *call_for_steps(graph *g, const callee *c, int64_t steps, const ref *operands) {
    recurrence form = *c->recurrence;
    form.steps = steps;
    return call_results(g, add_call(g, callee_repeating(g->arena, c->body, &form), operands));
}

graph *replace_calls(arena *a, const graph *source, call_replacement *replace, void *context) {
    graph *g = graph_new(a);
    const ref *params = graph_params_like(g, source);
    ref *image = refs_new(g, source->nodes.count);
    ref **results = NEW_ARRAY(a, ref *, source->nodes.count);
    for (ref r = 0; r < source->nodes.count; r++) {
        node n = *node_at(source, r);
        if (n.op == OP_PARAM || n.op == OP_RESULT) {
            image[r] = n.op == OP_PARAM ? params[n.param.index] : results[n.in[0]][n.result];
            continue;
        }
        ref *in = refs_new(g, n.arity);
        for (int i = 0; i < n.arity; i++)
            in[i] = image[n.in[i]];
        n.in = in;
        if (n.op == OP_CALL)
            results[r] = replace(g, &n, context);
        else
            image[r] = graph_add(g, &n);
    }
    vec_each (r, &source->outputs)
        graph_output(g, image[*r]);
    return g;
}

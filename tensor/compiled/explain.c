// Explaining: the job that a realize would run is planned, but not compiled, and the plan is told
// step by step.
#include "tensor/compiled/function.h"
#include "tensor/frame/operation.h"
#include "tensor/io/print.h"
#include "tensor/realize/realize.h"

#include <string.h>

typedef struct explanation {
    text out;
    frit_explain_format format;
    const graph *graph;
    const int *replaces;
    const weight_kind *weights;
    device device;
    size_policy sizes;
    int64_t copied_bytes;
    int copies;
    int kernels; // told so far
} explanation;

static const char *plural(int64_t count) { return count == 1 ? "" : "s"; }

static frit_status tell_step(void *context, const step *s) {
    explanation *e = context;
    text *out = &e->out;
    if (s->kind == STEP_COPY) {
        text_printf(out, "\ncopy of %lld bytes\n", (long long)s->bytes);
        return FRIT_OK;
    }
    text_printf(out, "\nkernel %d: %s\n  moves %lld bytes, does %lld operations%s\n  fuses\n",
                ++e->kernels, s->kernel->name, (long long)s->bytes, (long long)s->flops,
                s->destructive ? ", writes in place" : "");
    vec_each (r, &s->nodes) {
        text_put(out, "    ");
        node_print(out, s->graph, *r);
        text_put(out, "\n");
    }
    for (ref r = 0; s->body_graph && r < s->body_graph->nodes.count; r++) {
        text_put(out, r ? "    " : "  and in each step\n    ");
        node_print(out, s->body_graph, r);
        text_put(out, "\n");
    }
    text_printf(out, "  ends here because %s\n", s->boundary);
    if (e->format == FRIT_EXPLAIN_SOURCE)
        text_printf(out, "\n%s", program_source(out->arena, s, e->device));
    return FRIT_OK;
}

static frit_status tell_loop(void *context, const step *loop, int64_t done, bool *again) {
    text *out = &((explanation *)context)->out;
    *again = done == 0;
    if (!*again)
        text_put(out, "\nend of the loop\n");
    else if (loop->passes == INT64_MAX)
        text_put(out, "\nloop while its condition holds\n");
    else
        text_printf(out, "\nloop of %s%lld step%s\n", loop->home_count ? "at most " : "",
                    (long long)loop->passes, plural(loop->passes));
    if (*again)
        text_printf(out, "  is not inside one kernel because %s\n", loop->boundary);
    return FRIT_OK;
}

static void tell_recipes(text *out, const plan *p) {
    vec_each (r, &p->recipes) {
        text_printf(out, "\n%s once:", r->packed ? "packed" : "prepared");
        for (int i = r->first; i < r->first + r->graph->outputs.count; i++)
            text_printf(out, "%s param %d : %s", i > r->first ? "," : "", i,
                        type_name(type_at(p->graph, p->graph->params.at[i])).text);
        for (int i = 0; i < r->graph->params.count; i++)
            text_printf(out, ", %sparam %d", i ? "" : "from ", r->sources[i]);
    }
    text_put(out, p->recipes.count ? "\n" : "");
}

static void tell_plan(explanation *e, const plan *p) {
    int kernels = 0;
    step_list all = steps_list(e->out.arena, &p->steps);
    vec_each (s, &all)
        kernels += (*s)->kernel != NULL;
    text_printf(&e->out, "%d kernel%s on %s, with %lld bytes of workspace\n", kernels,
                plural(kernels), device_label(e->device).text, (long long)p->workspace_bytes);
    if (e->copies)
        text_printf(&e->out,
                    "%lld bytes were copied from shared storage, in %d read%s: frit_seal or a "
                    "compiled function would avoid that\n",
                    (long long)e->copied_bytes, e->copies, plural(e->copies));
    tell_recipes(&e->out, p);
    steps_walk(p->steps.at, p->steps.count, &(step_visitor){tell_step, tell_loop}, e);
}

static void put_label(text *out, const char *label) {
    text_put(out, "label=\"");
    for (; *label; label++) {
        if (*label == '"' || *label == '\\')
            text_put(out, "\\");
        text_append(out, label, 1);
    }
    text_put(out, "\"");
}

static void draw_node(text *out, const graph *g, ref r, int box, const char *style) {
    const node *n = node_at(g, r);
    text_printf(out, "    n%d_%d [", box, r);
    put_label(out, arena_printf(out->arena, "%s %s", ops[n->op].name, type_name(&n->type).text));
    text_printf(out, "%s];\n", style);
}

// What is known of one graph: the plan's, or the body of a loop.
typedef struct sheet {
    const graph *graph;
    int outside;     // the box of the nodes that no step computes
    int *latest_box; // by node, or 0
    bool *is_read;
} sheet;

typedef struct drawing {
    text *out, edges;
    VEC(sheet) sheets; // from the outermost
    int boxes;
} drawing;

static void open_sheet(drawing *d, const graph *g) {
    arena *a = d->out->arena;
    sheet s = {g, d->boxes++, NEW_ARRAY(a, int, g->nodes.count),
               NEW_ARRAY(a, bool, g->nodes.count)};
    vec_push(a, &d->sheets, s);
}

static void close_sheet(drawing *d) {
    const sheet *s = &d->sheets.at[--d->sheets.count];
    for (ref r = 0; r < s->graph->nodes.count; r++)
        if (s->is_read[r])
            draw_node(d->out, s->graph, r, s->outside, ", shape=ellipse");
}

// A node that several kernels compute is drawn in each.
static void open_box(drawing *d, const step *s) {
    const sheet *in = &vec_last(&d->sheets);
    int box = d->boxes++;
    text_printf(d->out, "  subgraph cluster_%d {\n    ", box);
    put_label(d->out, step_name(s));
    text_put(d->out, ";\n");
    vec_each (r, &s->nodes)
        in->latest_box[*r] = box;
    vec_each (r, &s->nodes) {
        const node *n = node_at(in->graph, *r);
        draw_node(d->out, in->graph, *r, box, "");
        for (int i = 0; i < n->arity; i++) {
            int from = in->latest_box[n->in[i]];
            in->is_read[n->in[i]] |= !from;
            text_printf(&d->edges, "  n%d_%d -> n%d_%d;\n", from ? from : in->outside, n->in[i],
                        box, *r);
        }
    }
}

static frit_status draw_step(void *context, const step *s) {
    drawing *d = context;
    open_box(d, s);
    text_put(d->out, "  }\n");
    return FRIT_OK;
}

static frit_status draw_loop(void *context, const step *loop, int64_t done, bool *again) {
    drawing *d = context;
    *again = done == 0;
    if (*again) {
        open_box(d, loop);
        open_sheet(d, loop->body_graph);
    } else {
        close_sheet(d);
        text_put(d->out, "  }\n");
    }
    return FRIT_OK;
}

static void draw_plan(text *out, const plan *p) {
    drawing d = {out, {.arena = out->arena}};
    text_put(out, "digraph plan {\n  node [shape=box, style=rounded];\n");
    open_sheet(&d, p->graph);
    steps_walk(p->steps.at, p->steps.count, &(step_visitor){draw_step, draw_loop}, &d);
    close_sheet(&d);
    text_printf(out, "%s}\n", text_string(&d.edges));
}

static void write_explanation(arena *a, void *context) {
    explanation *e = context;
    const plan *p =
        program_plan_with_weights(a, e->graph, e->device, e->replaces, e->sizes, e->weights);
    if (e->format == FRIT_EXPLAIN_DOT)
        draw_plan(&e->out, p);
    else
        tell_plan(e, p);
}

// Tells what is noted of a value that the plan reads, such as the pattern of a sparse derivative.
static void tell_note(explanation *e, const value *v) {
    const char *note = v->memory ? v->memory->note : NULL;
    if (note && e->format != FRIT_EXPLAIN_DOT && !strstr(text_string(&e->out), note))
        text_printf(&e->out, "%s\n", note);
}

static explanation explanation_new(frit_explain_format format, char **string) {
    REQUIRE(string, "the result is NULL");
    *string = NULL;
    REQUIRE((unsigned)format <= FRIT_EXPLAIN_DOT, "%d is not a format", (int)format);
    return (explanation){.out = {.arena = operation_arena()}, .format = format};
}

frit_status frit_explain(frit_tensor handle, frit_explain_format format, char **string) {
    STATUS_OPERATION();
    explanation e = explanation_new(format, string);
    const tensor *t = tensor_of(handle);
    for (int i = 0; t->sparse && i < t->sparse->part_count; i++)
        tell_note(&e, t->sparse->parts[i].storage->value);
    const job *j = job_for(t);
    for (int i = 0; i < j->parameter_count; i++) {
        const value *v = j->parameters[i].value;
        tell_note(&e, v);
        e.copies += v->state == VALUE_COPIED;
        e.copied_bytes += v->state == VALUE_COPIED ? type_bytes(&v->type) : 0;
    }
    e.graph = job_graph(j);
    e.replaces = j->replaces;
    e.device = j->device;
    e.sizes = SIZES_ADAPT;
    unlocked(write_explanation, &e);
    *string = text_for_user(&e.out);
    return FRIT_OK;
}

frit_status frit_function_explain(const frit_function *f, frit_explain_format format,
                                  char **string) {
    STATUS_OPERATION();
    explanation e = explanation_new(format, string);
    REQUIRE(f, "the function is NULL");
    for (int p = 0; p < f->graph->params.count; p++)
        if (f->params[p].role == PARAM_CAPTURED)
            tell_note(&e, f->params[p].captured.storage->value);
    e.graph = f->graph;
    e.replaces = f->replaces;
    e.weights = weights_for_plan(&f->weights, false);
    e.device = f->device;
    e.sizes = SIZES_FIXED;
    unlocked(write_explanation, &e);
    *string = text_for_user(&e.out);
    return FRIT_OK;
}

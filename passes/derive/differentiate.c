// The two modes. Forward mode walks a function in order and applies each node's rule. Reverse mode
// walks it backwards and transposes each node; one that is not linear is first replaced by its
// forward rule, which is. So each factor of a derivative is added just before it is used, and both
// modes share one set of formulas.
#include "passes/derive/differentiate.h"

#include "ir/graph/build.h"
#include "passes/derive/absorb.h"
#include "passes/derive/rules.h"

// The tangents, or the gradients, of the nodes of one function.
typedef struct sweep {
    graph *g;
    absorber *absorber; // shared with the sweeps around and within it
    node_notes paths;
    node_notes derivatives;
    map of_results; // from a call to an array with the derivative of each of its results
} sweep;

static ref *forward_sweep(absorber *a, const subgraph *f, const ref *seeds);
static ref *reverse_sweep(absorber *a, const subgraph *f, const ref *seeds);

static bool has_derivative(const node *n) {
    return n->op == OP_CALL || (dtype_is_float(n->type.dtype) && type_count(&n->type) > 0);
}

static bool carries_derivative(const node *n) {
    return has_derivative(n) && n->op != OP_STOP_GRADIENT;
}

static sweep sweep_new(absorber *a, const subgraph *f) {
    return (sweep){f->g, a, subgraph_paths(f, carries_derivative), notes_new(f), {0}};
}

// Where the derivative of `r` is summed, or NULL if it has none.
static ref *sum_for(sweep *s, ref r) {
    if (note_of(&s->paths, r) == NO_REF || !has_derivative(node_at(s->g, r)))
        return NULL;
    return &s->derivatives.at[r - s->derivatives.first];
}

static void add_to(graph *g, ref *sum, ref term) {
    if (sum)
        *sum = tangent_add(g, *sum, term);
}

static ref *result_derivatives(sweep *s, ref call) {
    map_value *slot = map_slot(s->g->arena, &s->of_results, (uint64_t)call);
    if (!slot->pointer)
        slot->pointer = refs_new(s->g, node_at(s->g, call)->callee->body->outputs.count);
    return slot->pointer;
}

static ref *derivatives_of(const sweep *s, const ref *nodes, int count) {
    ref *found = refs_new(s->g, count);
    for (int i = 0; i < count; i++)
        found[i] = absorbed(s->absorber, note_of(&s->derivatives, nodes[i]));
    return found;
}

static bool any_present(const ref *refs, int count) {
    for (int i = 0; i < count; i++)
        if (refs[i] != NO_REF)
            return true;
    return false;
}

// The body of a call, run again so that it neither merges nor fuses with the first run. Its inputs
// are the operands on a path, and the others are left out so that they cost nothing.
static subgraph run_again(sweep *s, const node *call, int *operand_of_input) {
    if (call->callee->recurrence)
        arena_fail(s->g->arena, FRIT_ERROR_ARGUMENT, "loops and branches have no derivatives");
    graph *g = s->g;
    ref *barriers = refs_new(g, call->arity);
    ref *inputs = refs_new(g, call->arity);
    int count = 0;
    for (int i = 0; i < call->arity; i++) {
        barriers[i] = g_unary(g, OP_BARRIER, g_tagged(g, OP_DISTINCT, call->in[i]));
        if (sum_for(s, call->in[i])) {
            operand_of_input[count] = i;
            inputs[count++] = barriers[i];
        }
    }
    const graph *body = call->callee->body;
    return (subgraph){g, inputs, count, inline_graph(g, body, barriers), body->outputs.count};
}

// The custom rule of a call, applied to `seeds`, which are like `models`.
static ref *apply_rule(sweep *s, ref call, const ref *seeds, const ref *models, int count) {
    graph *g = s->g;
    const node *n = node_at(g, call);
    int result_count = n->callee->body->outputs.count;
    int known = n->arity + result_count;
    ref *arguments = refs_join(g, n->in, n->arity, call_results(g, call), result_count);
    arguments = refs_join(g, arguments, known, seeds, count);
    for (int i = 0; i < count; i++)
        if (seeds[i] == NO_REF)
            arguments[known + i] =
                absorber_seed(s->absorber, g_number(g, type_at(g, models[i]), 0));
    return inline_graph(g, n->callee->rule, arguments);
}

// The transpose of a custom rule that takes seeds like `models`. Reverse mode gives the transpose
// of any linear function, and of no other is the result free of the point where it is taken.
static ref *transpose_custom_rule(sweep *s, ref call, const ref *seeds, const ref *models,
                                  int count) {
    graph *g = s->g;
    int output_count = node_at(g, call)->callee->rule->outputs.count;
    ref *point = stand_ins(g, models, count);
    subgraph rule = {g, point, count, apply_rule(s, call, point, models, count), output_count};
    ref *results = reverse_sweep(s->absorber, &rule, seeds);
    node_notes paths = subgraph_paths(&(subgraph){g, point, count, results, count}, NULL);
    for (int i = 0; i < count; i++)
        if (note_of(&paths, results[i]) != NO_REF)
            arena_fail(g->arena, FRIT_ERROR_ARGUMENT,
                       "a custom derivative is not linear in its seeds, so it serves only the mode "
                       "that it was written for");
    return results;
}

static void forward_call(sweep *s, ref call, const ref *tangents) {
    graph *g = s->g;
    const node *n = node_at(g, call);
    int count = n->callee->body->outputs.count;
    ref *results;
    if (n->callee->derivative == DERIVE_FORWARD) {
        results = apply_rule(s, call, tangents, n->in, n->arity);
    } else if (n->callee->derivative == DERIVE_BACKWARD) {
        results = transpose_custom_rule(s, call, tangents, call_results(g, call), count);
    } else {
        int *operand = NEW_ARRAY(g->arena, int, n->arity);
        subgraph body = run_again(s, n, operand);
        ref *seeds = refs_new(g, body.input_count);
        for (int i = 0; i < body.input_count; i++)
            seeds[i] = tangents[operand[i]];
        results = forward_sweep(s->absorber, &body, seeds);
    }
    map_slot(g->arena, &s->of_results, (uint64_t)call)->pointer = results;
}

static ref *forward_sweep(absorber *a, const subgraph *f, const ref *seeds) {
    sweep s = sweep_new(a, f);
    for (int i = 0; i < f->input_count; i++)
        add_to(s.g, sum_for(&s, f->inputs[i]), seeds[i]);
    for (ref r = s.paths.first; r < s.paths.end; r++) {
        ref *sum = sum_for(&s, r);
        if (!sum)
            continue;
        const node *n = node_at(s.g, r);
        ref *tangents = derivatives_of(&s, n->in, n->arity);
        if (n->op == OP_RESULT)
            add_to(s.g, sum, result_derivatives(&s, n->in[0])[n->result]);
        else if (any_present(tangents, n->arity) && n->op == OP_CALL)
            forward_call(&s, r, tangents);
        else if (any_present(tangents, n->arity))
            add_to(s.g, sum, tangent_rule(s.g, r, tangents));
    }
    return derivatives_of(&s, f->outputs, f->output_count);
}

static void reverse_call(sweep *s, ref call, ref *const *sums) {
    graph *g = s->g;
    const node *n = node_at(g, call);
    int count = n->callee->body->outputs.count;
    const ref *seeds = result_derivatives(s, call);
    if (!any_present(seeds, count))
        return;
    if (!n->callee->rule) {
        int *operand = NEW_ARRAY(g->arena, int, n->arity);
        subgraph body = run_again(s, n, operand);
        ref *gradients = reverse_sweep(s->absorber, &body, seeds);
        for (int i = 0; i < body.input_count; i++)
            add_to(g, sums[operand[i]], gradients[i]);
        return;
    }
    ref *gradients = n->callee->derivative == DERIVE_BACKWARD
                         ? apply_rule(s, call, seeds, call_results(g, call), count)
                         : transpose_custom_rule(s, call, seeds, n->in, n->arity);
    for (int i = 0; i < n->arity; i++)
        add_to(g, sums[i], gradients[i]);
}

// Applies the forward rule of `y` to stand-ins for its operands' tangents, and transposes that.
static void reverse_nonlinear(sweep *s, ref y, ref gradient, ref *const *sums) {
    graph *g = s->g;
    const node *n = node_at(g, y);
    ref tangents[2] = {NO_REF, NO_REF};
    ref inputs[2];
    ref *targets[2];
    int count = 0;
    for (int i = 0; i < n->arity; i++) {
        if (i > 0 && sums[i] == sums[0]) {
            tangents[i] = tangents[0];
        } else if (sums[i]) {
            targets[count] = sums[i];
            inputs[count++] = tangents[i] = graph_param(g, type_at(g, n->in[i]), false);
        }
    }
    ref tangent = count ? tangent_rule(g, y, tangents) : NO_REF;
    if (tangent == NO_REF)
        return;
    ref *gradients =
        reverse_sweep(s->absorber, &(subgraph){g, inputs, count, &tangent, 1}, &gradient);
    for (int i = 0; i < count; i++)
        add_to(g, targets[i], gradients[i]);
}

static void reverse_node(sweep *s, ref r) {
    const node *n = node_at(s->g, r);
    ref gradient = absorbed(s->absorber, note_of(&s->derivatives, r));
    if (gradient == NO_REF && n->op != OP_CALL)
        return;
    ref **sums = NEW_ARRAY(s->g->arena, ref *, n->arity);
    for (int i = 0; i < n->arity; i++)
        sums[i] = sum_for(s, n->in[i]);
    if (n->op == OP_CALL)
        reverse_call(s, r, sums);
    else if (n->op == OP_RESULT)
        result_derivatives(s, n->in[0])[n->result] = gradient;
    else if (has_transpose(n, sums))
        transpose_rule(s->g, n, gradient, sums);
    else
        reverse_nonlinear(s, r, gradient, sums);
}

static ref *reverse_sweep(absorber *a, const subgraph *f, const ref *seeds) {
    sweep s = sweep_new(a, f);
    for (int i = 0; i < f->output_count; i++)
        add_to(s.g, sum_for(&s, f->outputs[i]), seeds[i]);
    for (ref r = s.paths.end - 1; r >= s.paths.first; r--)
        if (sum_for(&s, r))
            reverse_node(&s, r);
    return derivatives_of(&s, f->inputs, f->input_count);
}

typedef ref *mode(absorber *a, const subgraph *f, const ref *seeds);

static ref *differentiate(mode *sweep_over, const subgraph *f, const ref *given, int count) {
    absorber *a = absorber_new(f->g);
    ref *seeds = refs_new(f->g, count);
    for (int i = 0; i < count; i++)
        if (given[i] != NO_REF)
            seeds[i] = absorber_seed(a, given[i]);
    ref *results = sweep_over(a, f, seeds);
    graph_debug_verify(f->g);
    return results;
}

ref *forward_mode(const subgraph *f, const ref *seeds) {
    return differentiate(forward_sweep, f, seeds, f->input_count);
}

ref *reverse_mode(const subgraph *f, const ref *seeds) {
    return differentiate(reverse_sweep, f, seeds, f->output_count);
}

// The two modes. Forward mode walks a function in order and applies each node's rule. Reverse mode
// walks it backwards and transposes each node; one that is not linear is first replaced by its
// forward rule, which is. So each factor of a derivative is added just before it is used, and both
// modes share one set of formulas.
#include "passes/derive/differentiate.h"

#include "ir/graph/build.h"
#include "ir/graph/recurrence.h"
#include "passes/derive/recurrence.h"
#include "passes/derive/rules.h"
#include "passes/derive/tape_budget.h"

// The tangents, or the gradients, of the nodes of one function.
typedef struct derivation {
    graph *g;
    absorber *absorber; // shared with the derivations around and within it
    node_notes paths;
    node_notes derivatives;
    map of_results; // from a call to an array with the derivative of each of its results
} derivation;

static ref *forward_walk(absorber *a, const subgraph *f, const ref *seeds);
static ref *reverse_walk(absorber *a, const subgraph *f, const ref *seeds);

static derivation derivation_new(absorber *a, const subgraph *f) {
    return (derivation){f->g, a, subgraph_paths(f, carries_derivative), notes_new(f), {0}};
}

// Where the derivative of `r` is summed, or NULL if it has none.
static ref *sum_for(derivation *s, ref r) {
    if (note_of(&s->paths, r) == NO_REF || !has_derivative(node_at(s->g, r)))
        return NULL;
    return &s->derivatives.at[r - s->derivatives.first];
}

static void add_to(graph *g, ref *sum, ref term) {
    if (sum)
        *sum = tangent_add(g, *sum, term);
}

static ref *result_derivatives(derivation *s, ref call) {
    map_value *entry = map_slot(s->g->arena, &s->of_results, (uint64_t)call);
    if (!entry->pointer)
        entry->pointer = refs_new(s->g, node_at(s->g, call)->callee->body->outputs.count);
    return entry->pointer;
}

static ref *derivatives_of(const derivation *s, const ref *nodes, int count) {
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
static subgraph run_again(derivation *s, const node *call, const graph *body,
                          int *operand_of_input) {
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
    return (subgraph){g, inputs, count, inline_graph(g, body, barriers), body->outputs.count};
}

// The custom rule of a call, applied to `seeds`, which are like `models`.
static ref *apply_rule(derivation *s, ref call, const ref *seeds, const ref *models, int count) {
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
static ref *transpose_custom_rule(derivation *s, ref call, const ref *seeds, const ref *models,
                                  int count) {
    graph *g = s->g;
    int output_count = node_at(g, call)->callee->rule->outputs.count;
    ref *point = stand_ins(g, models, count);
    subgraph rule = {g, point, count, apply_rule(s, call, point, models, count), output_count};
    ref *results = reverse_walk(s->absorber, &rule, seeds);
    node_notes paths = subgraph_paths(&(subgraph){g, point, count, results, count}, NULL);
    for (int i = 0; i < count; i++)
        if (note_of(&paths, results[i]) != NO_REF)
            arena_fail(g->arena, FRIT_ERROR_ARGUMENT,
                       "a custom derivative is not linear in its seeds, so it serves only the mode "
                       "that it was written for");
    return results;
}

static void forward_call(derivation *s, ref call, const ref *tangents) {
    graph *g = s->g;
    const node *n = node_at(g, call);
    int count = n->callee->body->outputs.count;
    ref *results;
    if (recurrence_of(n)) {
        results = recurrence_tangents(s->absorber, g, n, tangents, forward_walk);
    } else if (n->callee->derivative == DERIVE_FORWARD) {
        results = apply_rule(s, call, tangents, n->in, n->arity);
    } else if (n->callee->derivative == DERIVE_BACKWARD) {
        results = transpose_custom_rule(s, call, tangents, call_results(g, call), count);
    } else {
        int *operand = NEW_ARRAY(g->arena, int, n->arity);
        subgraph body = run_again(s, n, n->callee->body, operand);
        ref *seeds = refs_new(g, body.input_count);
        for (int i = 0; i < body.input_count; i++)
            seeds[i] = tangents[operand[i]];
        results = forward_walk(s->absorber, &body, seeds);
    }
    map_slot(g->arena, &s->of_results, (uint64_t)call)->pointer = results;
}

static ref *forward_walk(absorber *a, const subgraph *f, const ref *seeds) {
    derivation s = derivation_new(a, f);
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

static void reverse_call(derivation *s, ref call, ref *const *sums) {
    graph *g = s->g;
    const node *n = node_at(g, call);
    int count = n->callee->body->outputs.count;
    const ref *seeds = result_derivatives(s, call);
    if (!any_present(seeds, count))
        return;
    const graph *again = recurrence_of(n) ? in_runs(g->arena, n->callee) : n->callee->body;
    if (again && !n->callee->rule) {
        int *operand = NEW_ARRAY(g->arena, int, n->arity);
        subgraph body = run_again(s, n, again, operand);
        ref *gradients = reverse_walk(s->absorber, &body, seeds);
        for (int i = 0; i < body.input_count; i++)
            add_to(g, sums[operand[i]], gradients[i]);
        return;
    }
    bool *wanted = NEW_ARRAY(g->arena, bool, n->arity);
    for (int i = 0; i < n->arity; i++)
        wanted[i] = sums[i] != NULL;
    ref *gradients = recurrence_of(n)
                         ? recurrence_gradients(s->absorber, g, n, wanted, seeds, reverse_walk)
                     : n->callee->derivative == DERIVE_BACKWARD
                         ? apply_rule(s, call, seeds, call_results(g, call), count)
                         : transpose_custom_rule(s, call, seeds, n->in, n->arity);
    for (int i = 0; i < n->arity; i++)
        add_to(g, sums[i], gradients[i]);
}

// Applies the forward rule of `y` to stand-ins for its operands' tangents, and transposes that.
static void reverse_nonlinear(derivation *s, ref y, ref gradient, ref *const *sums) {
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
        reverse_walk(s->absorber, &(subgraph){g, inputs, count, &tangent, 1}, &gradient);
    for (int i = 0; i < count; i++)
        add_to(g, targets[i], gradients[i]);
}

static void reverse_node(derivation *s, ref r) {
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

static ref *reverse_walk(absorber *a, const subgraph *f, const ref *seeds) {
    derivation s = derivation_new(a, f);
    for (int i = 0; i < f->output_count; i++)
        add_to(s.g, sum_for(&s, f->outputs[i]), seeds[i]);
    for (ref r = s.paths.end - 1; r >= s.paths.first; r--)
        if (sum_for(&s, r))
            reverse_node(&s, r);
    return derivatives_of(&s, f->inputs, f->input_count);
}

static ref *differentiate(derivative_mode *mode, const subgraph *f, const ref *given, int count) {
    absorber *a = absorber_new(f->g);
    ref *seeds = refs_new(f->g, count);
    for (int i = 0; i < count; i++)
        if (given[i] != NO_REF)
            seeds[i] = absorber_seed(a, given[i]);
    ref *results = mode(a, f, seeds);
    graph_debug_verify(f->g);
    return results;
}

ref *forward_mode(const subgraph *f, const ref *seeds) {
    return differentiate(forward_walk, f, seeds, f->input_count);
}

ref *reverse_mode(const subgraph *f, const ref *seeds) {
    return differentiate(reverse_walk, f, seeds, f->output_count);
}

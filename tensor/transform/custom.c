// Custom derivatives and checkpoints. Each folds what the user recorded into a callee and calls it:
// the values stay the same, and differentiation asks the callee what to do.
#include <frit/transform.h>

#include "tensor/transform/passes.h"
#include "tensor/transform/recorded.h"

static frit_status give_call(recorded *r, const subgraph *body, callee_derivative derivative,
                             const graph *rule, frit_tensor *results) {
    return recorded_results(r, fold_into_call(body, derivative, rule), r->output_types,
                            body->output_count, results);
}

frit_status frit_checkpoint(const frit_tensor *outputs, int output_count, const frit_tensor *inputs,
                            int input_count, frit_tensor *results) {
    OPERATION_OR(failure_in_each(results, output_count));
    recorded r = recorded_function(outputs, output_count, inputs, input_count);
    graph *g = r.f.g;
    subgraph body = {g, g->params.at, g->params.count, r.f.outputs, output_count};
    return give_call(&r, &body, DERIVE_BODY, NULL, results);
}

static frit_tensor *join_tensors(const frit_tensor *first, int first_count,
                                 const frit_tensor *second, int second_count, int *count) {
    frit_tensor *all =
        NEW_ARRAY(operation_arena(), frit_tensor, (size_t)first_count + second_count);
    for (*count = 0; *count < first_count; ++*count)
        all[*count] = first[*count];
    for (int i = 0; i < second_count; i++)
        if (is_given(second[i]))
            all[(*count)++] = second[i];
    return all;
}

// The operands of the call: the user's inputs, then whatever else the function or its rule reads.
static subgraph function_body(const recorded *r, int output_count, int input_count) {
    graph *g = r->f.g;
    REQUIRE(r->f.input_count == r->input_count, "an input was written between two reads of it");
    subgraph params = {g, g->params.at, g->params.count, r->f.outputs, output_count};
    node_notes read = subgraph_paths(&params, NULL);
    node_notes named = notes_new(&params);
    for (int j = 0; j < r->input_count; j++) {
        REQUIRE(j < input_count || note_of(&read, r->inputs[j]) == NO_REF,
                "the outputs depend on seed %d", j - input_count);
        note_set(&named, r->inputs[j], r->inputs[j]);
    }
    ref *operands = refs_new(g, g->params.count);
    int count = 0;
    for (; count < input_count; count++)
        operands[count] = r->inputs[count];
    for (int p = 0; p < g->params.count; p++) {
        ref param = g->params.at[p];
        if (note_of(&named, param) != NO_REF)
            continue;
        REQUIRE(note_of(&read, param) == NO_REF || !value_is_tracked(r->snapshot->params.at[p]),
                "the outputs depend on a %s that has history and that the rule does not cover: "
                "list it as an input, or detach it",
                type_name(type_at(g, param)).text);
        operands[count++] = param;
    }
    return (subgraph){g, operands, count, r->f.outputs, output_count};
}

static void require_like(const type *given, const type *model, const char *what, int index) {
    REQUIRE(type_equal(given, model), "%s %d is %s, but must be %s", what, index,
            type_name(given).text, type_name(model).text);
}

// The nodes that one side of a rule belongs to, of which the user named the first `named`.
typedef struct rule_side {
    const ref *nodes;
    const type *types; // of those that are named
    int count, named;
} rule_side;

// The graph of a rule from seeds for `from` to derivatives for `to`. In `r`, the seeds follow the
// user's inputs and the derivatives that are defined follow the outputs.
static graph *rule_graph(const recorded *r, const subgraph *body, rule_side from, rule_side to,
                         const frit_tensor *derivatives) {
    graph *g = body->g;
    ref *seeds = stand_ins(g, from.nodes, from.count);
    for (int i = 0; i < from.named; i++) {
        seeds[i] = r->inputs[r->input_count - from.named + i];
        require_like(&r->input_types[r->input_count - from.named + i], &from.types[i], "seed", i);
    }
    ref *outputs = refs_new(g, to.count);
    for (int i = 0, next = body->output_count; i < to.named; i++) {
        if (is_given(derivatives[i])) {
            require_like(&r->output_types[next], &to.types[i], "derivative", i);
            outputs[i] = r->f.outputs[next++];
        }
    }
    fill_zeros(g, outputs, to.nodes, to.count);
    int known = body->input_count + body->output_count;
    ref *inputs = refs_join(g, body->inputs, body->input_count, body->outputs, body->output_count);
    inputs = refs_join(g, inputs, known, seeds, from.count);
    return subgraph_extract(&(subgraph){g, inputs, known + from.count, outputs, to.count});
}

static frit_status give_custom(const frit_tensor *outputs, int output_count,
                               const frit_tensor *inputs, int input_count, const frit_tensor *seeds,
                               const frit_tensor *derivatives, callee_derivative mode,
                               frit_tensor *results) {
    bool forward = mode == DERIVE_FORWARD;
    int seed_count = forward ? input_count : output_count;
    int derivative_count = forward ? output_count : input_count;
    require_list(outputs, output_count, "outputs");
    require_list(inputs, input_count, "inputs");
    require_list(seeds, seed_count, "seeds");
    require_list(derivatives, derivative_count, "derivatives");
    for (int i = 0; i < seed_count; i++)
        REQUIRE(tensor_leaf(dense_of(seeds[i])), "seed %d is not from frit_input", i);

    int root_count, leaf_count;
    frit_tensor *roots =
        join_tensors(outputs, output_count, derivatives, derivative_count, &root_count);
    frit_tensor *leaves = join_tensors(inputs, input_count, seeds, seed_count, &leaf_count);
    recorded r = recorded_function(roots, root_count, leaves, leaf_count);
    subgraph body = function_body(&r, output_count, input_count);
    rule_side in = {body.inputs, r.input_types, body.input_count, input_count};
    rule_side out = {body.outputs, r.output_types, output_count, output_count};
    graph *rule = rule_graph(&r, &body, forward ? in : out, forward ? out : in, derivatives);
    return give_call(&r, &body, mode, rule, results);
}

frit_status frit_custom_jvp(const frit_tensor *outputs, int output_count, const frit_tensor *inputs,
                            int input_count, const frit_tensor *seeds, const frit_tensor *tangents,
                            frit_tensor *results) {
    OPERATION_OR(failure_in_each(results, output_count));
    return give_custom(outputs, output_count, inputs, input_count, seeds, tangents, DERIVE_FORWARD,
                       results);
}

frit_status frit_custom_vjp(const frit_tensor *outputs, int output_count, const frit_tensor *inputs,
                            int input_count, const frit_tensor *seeds, const frit_tensor *gradients,
                            frit_tensor *results) {
    OPERATION_OR(failure_in_each(results, output_count));
    return give_custom(outputs, output_count, inputs, input_count, seeds, gradients,
                       DERIVE_BACKWARD, results);
}

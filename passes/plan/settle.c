// A kernel cannot be interrupted, and does not stop at a failed check. So a conditional recurrence
// that might run for long in one is wrapped in another, which gives it a bounded number of steps at
// a time and is a loop of the plan.
#include "passes/plan/settle.h"

#include "base/integer.h"
#include "ir/graph/build.h"
#include "passes/derive/subgraph.h"
#include "passes/lower/point.h"
#include "passes/simplify/simplify.h"

// The steps that a kernel can take in good time, or 0 if `c` does not fit one.
static int64_t steps_at_a_time(arena *a, const callee *c, const target *t) {
    pool p = {.arena = a};
    array **operands = NEW_ARRAY(a, array *, c->body->params.count);
    array **results = NEW_ARRAY(a, array *, c->body->outputs.count);
    for (int i = 0; i < c->body->params.count + c->body->outputs.count; i++) {
        int result = i - c->body->params.count;
        type held = result < 0 ? callee_operand_type(c, i) : callee_result_type(c, result);
        *(result < 0 ? &operands[i] : &results[result]) =
            array_new(&p, SPACE_MEMORY, held.dtype, type_count(&held));
    }
    const char *why_not = NULL;
    const point_program *program = lower_points(&p, c, operands, results, t, &why_not);
    if (!program)
        return 0;
    return max64(FEWEST_STEPS,
                 (int64_t)(UNINTERRUPTED_WORK /
                           ((program->cost + 1) * (double)ceil_div(program->points, SHORT_AXIS))));
}

static ref any_of(graph *g, ref flag) {
    ref any = g_reduce(g, OP_AMAX, flag, type_long_axes(type_at(g, flag)));
    return g_reshape(g, any, &(type){.rank = 0});
}

// A recurrence of `steps` with a flag of one element. Its step is `c`'s if `inner` is 0, and
// otherwise that many of them.
static ref *wrapped(graph *g, const callee *c, int64_t steps, int64_t inner, const ref *operands) {
    recurrence form = *c->recurrence;
    form.steps = steps;
    recurrence_builder b = recurrence_begin(g, &form);
    ref *seen = refs_new(g, c->body->params.count);
    for (int i = 0; i < c->body->params.count; i++)
        seen[i] = recurrence_take(&b, role_of(&form, i), operands[i]);
    ref *results =
        inner ? call_for_steps(b.body, c, inner, seen) : inline_graph(b.body, c->body, seen);
    b.flag = seen[0];
    if (type_at(g, operands[0])->rank > 0) {
        b.flag = recurrence_take(&b, ROLE_CARRY, any_of(g, operands[0]));
        recurrence_find(&b, b.flag)->next = any_of(b.body, results[0]);
    }
    recurrence_end_with(&b, seen, form.carries, results, c->body->outputs.count);
    return results;
}

static ref *settled(graph *g, const node *n, void *t) {
    const callee *c = n->callee;
    const recurrence *form = c->recurrence;
    int64_t inner = form->conditional ? steps_at_a_time(g->arena, c, t) : 0;
    if (form->conditional && !inner && type_at(g, n->in[0])->rank > 0)
        return wrapped(g, c, form->steps, 0, n->in);
    bool has_positions = form->rows || c->body->outputs.count > form->carries;
    if (!inner || has_positions || form->steps / PATIENCE <= inner)
        return call_results(g, graph_add(g, n));
    if (form->steps == UNBOUNDED)
        return wrapped(g, c, UNBOUNDED, inner, n->in);
    ref *results = wrapped(g, c, form->steps / inner, inner, n->in);
    return call_for_steps(
        g, c, form->steps % inner,
        refs_join(g, results, form->carries, n->in + form->carries, n->arity - form->carries));
}

const graph *settle_recurrences(arena *a, const graph *g, const target *t) {
    return simplify(a, replace_calls(a, g, settled, (void *)t));
}

// Recurrences as kernels and as loops of the plan, judged by the reference evaluator.
#include "ir/graph/recurrence.h"
#include "ir/reference/evaluate.h"
#include "passes/derive/batch.h"
#include "runtime/program/program.h"
#include "tests/passes/formulas.h"

#include <frit/device.h>
#include <stdlib.h>
#include <string.h>

static device tested_device(void) {
    const char *name = getenv("FRIT_DEVICE");
    return (device){name && strncmp(name, "cuda", 4) == 0 ? DEVICE_CUDA : DEVICE_CPU};
}

static void *filled(arena *a, const type *t, unsigned *seed) {
    char *data = NEW_ARRAY(a, char, type_bytes(t));
    for (int64_t i = 0; i < type_count(t); i++) {
        *seed = *seed * 1664525 + 1013904223;
        double unit = (double)(*seed >> 8) / (1 << 24);
        if (t->dtype == FRIT_F32)
            ((float *)data)[i] = (float)unit;
        else if (t->dtype == FRIT_F64)
            ((double *)data)[i] = unit;
        else
            ((int64_t *)data)[i] = (int64_t)(unit * 6);
    }
    return data;
}

static double element(const type *t, const void *data, int64_t i) {
    return t->dtype == FRIT_F32   ? ((const float *)data)[i]
           : t->dtype == FRIT_F64 ? ((const double *)data)[i]
                                  : (double)((const int64_t *)data)[i];
}

static void release_buffer(void *b) { buffer_release(b); }

static void *on_device(arena *a, const type *t, const void *data) {
    buffer *b = NULL;
    arena_require(a, buffer_new(tested_device(), type_bytes(t), &b));
    arena_defer(a, release_buffer, b);
    arena_require(a, device_copy(b->device, b->data, (device){0}, data, type_bytes(t)));
    return b->data;
}

// Expects the compiled graph to give what the evaluator gives, and returns their status.
static frit_status run_both(const graph *g) {
    arena *a = g->arena;
    unsigned seed = 1;
    int params = g->params.count, count = params + g->outputs.count;
    void **host = NEW_ARRAY(a, void *, count), **placed = NEW_ARRAY(a, void *, count);
    for (int i = 0; i < count; i++) {
        const type *t = type_at(g, i < params ? g->params.at[i] : g->outputs.at[i - params]);
        placed[i] = on_device(a, t, host[i] = filled(a, t, &seed));
    }
    frit_status expected = evaluate_graph(g, (const void *const *)host, host + params);
    program *p = NULL;
    arena_require(a, program_new(g, tested_device(), NULL, SIZES_FIXED, &p));
    cr_expect_eq(program_run(p, placed, placed + params), expected, "%s", error_message());
    program_release(p);
    for (int i = params; expected == FRIT_OK && i < count; i++) {
        const type *t = type_at(g, g->outputs.at[i - params]);
        void *got = NEW_ARRAY(a, char, type_bytes(t));
        arena_require(a, device_copy((device){0}, got, tested_device(), placed[i], type_bytes(t)));
        for (int64_t k = 0; k < type_count(t); k++) {
            double right = element(t, host[i], k);
            cr_assert_leq(fabs(element(t, got, k) - right), 1e-4 * (1 + fabs(right)),
                          "output %d[%d] is %g, not %g", i - params, (int)k, element(t, got, k),
                          right);
        }
    }
    return expected;
}

static const plan *plan_of(const graph *g) {
    static const target cpu = {ISA_AVX2, 32, 16, .l1_bytes = 32 << 10, .l2_bytes = 512 << 10};
    return plan_graph(g->arena, g, &cpu, &(plan_options){.fixed_shapes = true});
}

static int count_steps(const graph *g, step_kind kind) {
    int count = 0;
    step_list all = steps_list(g->arena, &plan_of(g)->steps);
    vec_each (s, &all)
        count += (*s)->kind == kind;
    return count;
}

static ref by(graph *g, op o, ref x, double number) {
    return g_binary(g, o, x, g_number(g, type_at(g, x), number));
}

static void output_all(recurrence_builder *b) {
    recurrence_end(b);
    vec_each (o, &b->operands)
        if (o->role == ROLE_CARRY && o->inside != b->flag)
            graph_output(b->outer, o->last);
    vec_each (stack, &b->stacked)
        graph_output(b->outer, *stack);
}

// h = exp(-x) * h + x for each of 16 states of each channel, stacking the sum of the states.
static void state_space(graph *g, int64_t steps, int64_t channels, bool reverse) {
    recurrence_builder b = recurrence_begin(g, &(recurrence){steps, .reverse = reverse});
    ref h = recurrence_take(&b, ROLE_CARRY, INPUT(F32, channels, 16));
    ref x = recurrence_take(&b, ROLE_ROWS, INPUT(F32, steps, channels, 1));
    ref decay = g_unary(b.body, OP_EXP, g_unary(b.body, OP_NEG, x));
    ref next = apply(b.body, OP_ADD, apply(b.body, OP_MUL, h, decay), x);
    recurrence_find(&b, h)->next = next;
    recurrence_stack(&b, g_reduce(b.body, OP_SUM, next, BIT(1)));
    output_all(&b);
}

GRAPH_TEST(recurrence, independent_rows_take_their_steps_in_one_kernel) {
    state_space(g, 50, 203, false);
    cr_expect_eq(plan_of(g)->steps.count, 1);
    cr_expect_eq(count_steps(g, STEP_KERNEL), 1);
    cr_expect_eq(run_both(g), FRIT_OK);
}

GRAPH_TEST(recurrence, a_reversed_one_starts_at_the_last_row) {
    state_space(g, 9, 5, true);
    cr_expect_eq(run_both(g), FRIT_OK);
}

GRAPH_TEST(recurrence, one_of_no_steps_or_one_has_no_loop) {
    state_space(g, 0, 7, false);
    state_space(g, 1, 7, false);
    cr_expect_not(has_recurrence(plan_of(g)->graph));
    cr_expect_eq(run_both(g), FRIT_OK);
}

GRAPH_TEST(recurrence, carries_may_change_places) {
    recurrence_builder b = recurrence_begin(g, &(recurrence){7});
    ref x = recurrence_take(&b, ROLE_CARRY, INPUT(F64, 3));
    ref y = recurrence_take(&b, ROLE_CARRY, INPUT(F64, 3));
    recurrence_find(&b, x)->next = y;
    recurrence_find(&b, y)->next = x;
    recurrence_stack(&b, x);
    output_all(&b);
    cr_expect_eq(run_both(g), FRIT_OK);
}

// u = (u + u moved along by one) / 2 + x, which cannot be written over u.
static void smoothing(graph *g, int64_t steps, ref start) {
    int64_t length = type_at(g, start)->dims[0];
    recurrence_builder b = recurrence_begin(g, &(recurrence){steps});
    ref u = recurrence_take(&b, ROLE_CARRY, start);
    ref x = recurrence_take(&b, ROLE_ROWS, INPUT(F32, steps, length));
    ref mean =
        by(b.body, OP_MUL, g_binary(b.body, OP_ADD, u, g_slice(b.body, u, 0, 1, length)), 0.5);
    recurrence_find(&b, u)->next = g_binary(b.body, OP_ADD, mean, x);
    recurrence_stack(&b, mean);
    output_all(&b);
}

GRAPH_TEST(recurrence, a_stencil_takes_turns_between_two_arrays) {
    ref start = INPUT(F32, 1001);
    smoothing(g, 5, start);
    smoothing(g, 6, g_unary(g, OP_SIN, g->outputs.at[0]));
    const plan *p = plan_of(g);
    vec_each (s, &p->steps)
        vec_each (inner, &s->body)
            cr_expect_eq(inner->kind, STEP_KERNEL);
    cr_expect_eq(count_steps(g, STEP_LOOP), 2);
    cr_expect_eq(run_both(g), FRIT_OK);
}

// Adds each row of values at a row of positions in a table of `size`, below `limit`.
static void tally(graph *g, int64_t size, int64_t limit) {
    recurrence_builder b = recurrence_begin(g, &(recurrence){20});
    ref table = recurrence_take(&b, ROLE_CARRY, INPUT(F32, size));
    ref at = recurrence_take(&b, ROLE_ROWS, INPUT(I64, 20, 1));
    at = g_check(b.body, at, (check){CHECK_INDEX, 0, limit, "test"});
    ref old = g_gather(b.body, table, at, 0);
    recurrence_find(&b, table)->next =
        g_scatter(b.body, OP_SCATTER, table, at, g_unary(b.body, OP_COS, old), 0);
    recurrence_stack(&b, by(b.body, OP_MUL, old, 3));
    output_all(&b);
}

GRAPH_TEST(recurrence, a_small_carry_is_indexed_in_registers) {
    tally(g, 6, 6);
    cr_expect_eq(count_steps(g, STEP_LOOP), 0);
    cr_expect_eq(run_both(g), FRIT_OK);
}

GRAPH_TEST(recurrence, a_step_that_changes_one_element_moves_only_a_few) {
    tally(g, 100000, 6);
    const plan *p = plan_of(g);
    vec_each (s, &p->steps)
        cr_expect(s->kind != STEP_LOOP || s->bytes < 100, "%d bytes", (int)s->bytes);
    cr_expect_eq(run_both(g), FRIT_OK);
}

GRAPH_TEST(recurrence, a_bad_index_in_a_kernel_fails_the_run) {
    tally(g, 6, 3);
    cr_expect_eq(run_both(g), FRIT_ERROR_INDEX);
}

GRAPH_TEST(recurrence, a_bad_index_in_a_loop_fails_the_run) {
    tally(g, 100000, 3);
    cr_expect_eq(run_both(g), FRIT_ERROR_INDEX);
}

static ref below_ten(graph *g, ref x) {
    ref total = g_reduce(g, OP_SUM, x, type_long_axes(type_at(g, x)));
    return by(g, OP_LT, g_reshape(g, total, SCALAR_TYPE(F64)),
              10.0 * (double)type_count(type_at(g, x)));
}

// Grows `x` while its mean is below ten, and counts the steps.
static void growth(graph *g, ref x, int64_t steps, bool stacks) {
    recurrence_builder b = recurrence_begin(g, &(recurrence){steps});
    b.flag = recurrence_take(&b, ROLE_CARRY, below_ten(g, x));
    ref inside = recurrence_take(&b, ROLE_CARRY, x);
    ref count = recurrence_take(&b, ROLE_CARRY, g_number(g, SCALAR_TYPE(I64), 0));
    ref next = by(b.body, OP_MUL, inside, 1.01);
    recurrence_find(&b, b.flag)->next = below_ten(b.body, next);
    recurrence_find(&b, inside)->next = next;
    recurrence_find(&b, count)->next = by(b.body, OP_ADD, count, 1);
    if (stacks)
        recurrence_stack(&b, next);
    output_all(&b);
}

GRAPH_TEST(recurrence, a_conditional_one_stops_at_its_flag_or_its_bound) {
    ref small = INPUT(F64, 2), large = INPUT(F64, 3000);
    for (int i = 0; i < 2; i++) {
        growth(g, i ? small : large, UNBOUNDED, false);
        growth(g, i ? small : large, 40, false);
        growth(g, i ? small : large, 400, true);
    }
    growth(g, small, ((int64_t)1 << 50) + 1, false);
    cr_expect_eq(run_both(g), FRIT_OK);
}

static graph *batched_growth(graph *g, int64_t width, int64_t steps, bool stacks) {
    ref x = INPUT(F64, width), batch = INPUT(F64, 37, width);
    growth(g, x, steps, stacks);
    const ref *results =
        batch_function(&(subgraph){g, &x, 1, g->outputs.at, g->outputs.count}, &batch, 37);
    // Each example by itself, beside its part of the batch.
    graph *single = subgraph_extract(&(subgraph){g, &x, 1, g->outputs.at, g->outputs.count});
    int count = g->outputs.count;
    const ref *alone =
        inline_graph(g, single, (ref[]){g_reshape(g, g_slice(g, batch, 0, 36, 1), type_at(g, x))});
    for (int i = 0; i < count; i++) {
        ref part = g_reshape(g, g_slice(g, results[i], 0, 36, 1), type_at(g, alone[i]));
        ref same = g_cast(g, g_binary(g, OP_EQ, part, alone[i]), FRIT_I64);
        g->outputs.at[i] = results[i];
        graph_output(g, g_check(g, same, (check){CHECK_DIVISOR, .who = "an example alone"}));
    }
    return g;
}

GRAPH_TEST(recurrence, examples_of_a_batch_each_stop_in_their_own_time) {
    cr_expect_eq(run_both(batched_growth(g, 2, UNBOUNDED, false)), FRIT_OK);
    cr_expect_eq(run_both(batched_growth(graph_new(g->arena), 1, 300, true)), FRIT_OK);
    cr_expect_eq(run_both(batched_growth(graph_new(g->arena), 500, UNBOUNDED, false)), FRIT_OK);
}

// A branch that reads far past the end of a table of `size`, unless it is not taken.
static void reckless_branch(graph *g, int64_t size, double threshold) {
    ref table = INPUT(F32, size),
        flag = by(g, OP_LT, g_reshape(g, INPUT(F32, 1), SCALAR_TYPE(F32)), threshold);
    recurrence_builder b = recurrence_begin(g, &(recurrence){1});
    b.flag = recurrence_take(&b, ROLE_CARRY, flag);
    ref result = recurrence_take(&b, ROLE_CARRY, table);
    ref at = by(b.body, OP_ADD, recurrence_take(&b, ROLE_FIXED, INPUT(I64, size)), 1e6);
    at = g_check(b.body, at, (check){CHECK_INDEX, 0, size, "test"});
    recurrence_find(&b, result)->next = g_gather(b.body, result, at, 0);
    output_all(&b);
}

GRAPH_TEST(recurrence, a_branch_that_is_not_taken_cannot_fail) {
    reckless_branch(g, 8, -1);
    cr_expect_not(has_recurrence(plan_of(g)->graph));
    reckless_branch(g, 5000, -1);
    cr_expect_eq(count_steps(g, STEP_LOOP), 1);
    cr_expect_eq(run_both(g), FRIT_OK);
    reckless_branch(g, 8, 2);
    cr_expect_eq(run_both(g), FRIT_ERROR_INDEX);
}

GRAPH_TEST(recurrence, loops_nest) {
    recurrence_builder outer = recurrence_begin(g, &(recurrence){3});
    ref u = recurrence_take(&outer, ROLE_CARRY, INPUT(F32, 999));
    ref rows = recurrence_take(&outer, ROLE_ROWS, INPUT(F32, 3, 5, 999));
    recurrence_builder b = recurrence_begin(outer.body, &(recurrence){5, .reverse = true});
    ref v = recurrence_take(&b, ROLE_CARRY, u);
    ref moved = g_slice(b.body, v, 0, -1, 999);
    recurrence_find(&b, v)->next =
        g_binary(b.body, OP_ADD, moved, recurrence_take(&b, ROLE_ROWS, rows));
    recurrence_stack(&b, moved);
    recurrence_end(&b);
    recurrence_find(&outer, u)->next = g_unary(outer.body, OP_SIN, recurrence_find(&b, v)->last);
    recurrence_stack(&outer, b.stacked.at[0]);
    output_all(&outer);
    cr_expect_eq(count_steps(g, STEP_LOOP), 2);
    cr_expect_eq(run_both(g), FRIT_OK);
}

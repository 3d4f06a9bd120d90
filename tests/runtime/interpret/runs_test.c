// Loops go in runs only where that changes nothing. The workshop compares each with its compiled
// form.
#include "runtime/interpret/interpret.h"
#include "runtime/interpret/runs.h"
#include "tests/codegen/workshop.h"

#include <criterion/criterion.h>

enum { COUNT = 77, LANES = 4 };

typedef struct loop_case {
    workshop *w;
    trial *trial;
    const array *x;
    const expr *total, *i; // a local, and the position
    stmt *loop;
} loop_case;

static loop_case begin_case(workshop *w, int step) {
    loop_case c = {w, new_trial(w, LANES), .total = x_local(w->pool, 0, FRIT_F32, false)};
    c.x = add_array(w, c.trial, FRIT_F32, 3 * COUNT, true);
    for (int i = 0; i < 3 * COUNT; i++)
        set_element(c.trial, c.x, i, (scalar){.f = (float)(1.0 / (i + 1))});
    add_statement(w, c.trial->kernel.body,
                  (stmt){S_DECLARE, .target = c.total, .value = x_number(w->pool, FRIT_F32, 1)});
    c.loop = add_loop(w, c.trial->kernel.body, COUNT, step, &c.i);
    add_store(w, c.trial->kernel.body, c.x, i_const(w->pool, 3 * COUNT - 1), c.total);
    return c;
}

static const expr *read_at(const loop_case *c, int offset, const expr *guard) {
    pool *p = c->w->pool;
    return add_let(c->w, c->loop, x_load(p, c->x, i_offset(p, c->i, offset), guard));
}

static const expr *doubled(const loop_case *c, const expr *a) {
    return add_let(c->w, c->loop, x_binary(c->w->pool, OP_ADD, a, a));
}

static stmt *write_at(const loop_case *c, int offset, const expr *value) {
    return add_store(c->w, c->loop, c->x, i_offset(c->w->pool, c->i, offset), value);
}

static void add_to_total(const loop_case *c, const expr *term) {
    const expr *sum = add_let(c->w, c->loop, x_binary(c->w->pool, OP_ADD, c->total, term));
    add_statement(c->w, c->loop, (stmt){S_ASSIGN, .target = c->total, .value = sum});
}

#define EXPECT_RUNS(c, expected) cr_expect_eq(run_length((c).loop, LANES) > 1, (expected))

static void dependent_iterations_are_taken_one_at_a_time(workshop *w) {
    pool *p = w->pool;
    const expr *always = x_bool(p, true);
    for (int step = 1; step <= LANES; step += LANES - 1) {
        loop_case in_place = begin_case(w, step), shifted = begin_case(w, step);
        write_at(&in_place, 0, doubled(&in_place, read_at(&in_place, 0, always)));
        write_at(&shifted, 1, doubled(&shifted, read_at(&shifted, 0, always)));
        EXPECT_RUNS(in_place, true);
        EXPECT_RUNS(shifted, false);
    }

    loop_case sum = begin_case(w, 1), running = begin_case(w, 1), in_memory = begin_case(w, 1);
    const expr *early = add_let(w, sum.loop, x_binary(p, OP_LT, sum.i, i_const(p, 40)));
    add_to_total(&sum, read_at(&sum, 0, early));
    EXPECT_RUNS(sum, true);
    add_to_total(&running, read_at(&running, 0, always));
    write_at(&running, 0, running.total);
    EXPECT_RUNS(running, false);
    add_store(w, in_memory.loop, in_memory.x, i_const(p, 0), x_number(p, FRIT_F32, 3))->accumulate =
        true;
    EXPECT_RUNS(in_memory, false);
    run_trials(w);
}

ON_TOOLCHAIN(runs, dependent_iterations_are_taken_one_at_a_time, baseline, "gcc", BASELINE_TARGET,
             "")
ON_TOOLCHAIN(runs, dependent_iterations_are_taken_one_at_a_time, avx2, "gcc", AVX2_TARGET, "")

// The intervals of the inner loop's bounds span every tile, though it walks only one.
static void estimate_counts_each_tile_once(workshop *w) {
    pool *p = w->pool;
    loop_case whole = begin_case(w, 1), tiled = begin_case(w, 1);
    write_at(&whole, 0, whole.total);
    write_at(&tiled, 0, tiled.total);
    whole.loop->end = i_const(p, 1000 * COUNT);
    const expr *tile = i_var(p, 1, 1000);
    stmt *inner = arena_copy(w->arena, tiled.loop, 1, sizeof *inner);
    *tiled.loop =
        (stmt){S_FOR, .target = tile, .begin = i_const(p, 0), .end = i_const(p, 1000), .step = 1};
    inner->begin = add_let(w, tiled.loop, i_scale(p, tile, COUNT));
    inner->end = add_let(w, tiled.loop, i_offset(p, inner->begin, COUNT));
    add_statement(w, tiled.loop, *inner);
    double ratio = interpreter_estimate(w->arena, &tiled.trial->kernel) /
                   interpreter_estimate(w->arena, &whole.trial->kernel);
    cr_expect(ratio >= 1 && ratio < 1.2, "%g", ratio);
}

ON_TOOLCHAIN(runs, estimate_counts_each_tile_once, baseline, "gcc", BASELINE_TARGET, "")

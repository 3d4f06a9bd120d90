// Random index arithmetic, simplified as it is built, against the same arithmetic on plain numbers
// at every point of a small grid.
#include "base/integer.h"
#include "ir/loop/index.h"
#include "ir/loop/rewrite.h"
#include "ir/reference/evaluate.h"
#include "tests/support/graphs.h"

enum { FIRST = 6, SECOND = 12, LANES = 4, POINTS = FIRST * SECOND * LANES, STEPS = 12 };

typedef struct tracked {
    const expr *e;
    int64_t at[POINTS];
} tracked;

static int64_t below(int64_t n) {
    static uint64_t state = 1;
    state = state * 6364136223846793005U + 1442695040888963407U;
    return (int64_t)(state >> 33) % n;
}

// Position `which` of a point: the two variables, and then the lane.
static int64_t coordinate(int point, int64_t which) {
    return which == 0   ? point % FIRST
           : which == 1 ? point / FIRST % SECOND
                        : point / (FIRST * SECOND);
}

static int64_t value_at(const expr *e, const int64_t *by_id, int point) {
    int64_t sum = e->value.i;
    scalar operands[3];
    switch (e->kind) {
    case X_VAR: return coordinate(point, e->value.i);
    case X_LANE: return coordinate(point, 2);
    case X_DIV: return floor_div(by_id[e->in[0]->id], e->value.i);
    case X_MOD: return floor_mod(by_id[e->in[0]->id], e->value.i);
    case X_OP:
        for (int i = 0; i < e->arity; i++)
            operands[i].i = by_id[e->in[i]->id];
        return evaluate_scalar(e->op, e->in[e->arity - 1]->dtype, e->dtype, operands).i;
    default:
        for (int i = 0; i < e->arity; i++)
            sum += e->factor[i] * by_id[e->in[i]->id];
        return sum;
    }
}

// Counts wrong values, and values of any part that are outside its interval.
static int faults(pool *p, const tracked *t) {
    expr_vec parts = expr_list(p, &t->e, 1);
    int64_t *by_id = NEW_ARRAY(p->arena, int64_t, p->count);
    int count = 0;
    for (int point = 0; point < POINTS; point++) {
        vec_each (part, &parts) {
            int64_t value = by_id[(*part)->id] = value_at(*part, by_id, point);
            count += value < (*part)->low || value > (*part)->high;
        }
        count += by_id[t->e->id] != t->at[point];
    }
    return count;
}

static const expr *built(pool *p, int kind, const expr *a, const expr *b, int64_t k) {
    switch (kind) {
    case 0: return i_mix(p, a, k, b);
    case 1: return i_offset(p, i_mix(p, a, -k, b), k);
    case 2: return i_div(p, a, k);
    case 3: return i_mod(p, a, k);
    case 4: return i_mix(p, i_mod(p, a, k), k, i_digit(p, a, k, 3));
    case 5: return x_binary(p, OP_MIN, a, b);
    case 6: return x_where(p, i_below(p, a, k), a, b);
    default: return x_cast(p, FRIT_I64, x_cast(p, FRIT_I32, a));
    }
}

static int64_t plain(int kind, int64_t a, int64_t b, int64_t k) {
    const int64_t results[] = {
        a + k * b,           a - k * b + k, floor_div(a, k),         floor_mod(a, k),
        floor_mod(a, 3 * k), min64(a, b),   a >= 0 && a < k ? a : b, (int32_t)a};
    return results[kind];
}

GRAPH_TEST(index, simplifying_keeps_values_and_intervals_hold_them) {
    static const int64_t constants[] = {1, 2, 3, 4, 5, 6, 12, 24};
    static tracked values[3 + STEPS];
    for (int round = 0; round < 1500; round++) {
        pool p = {.arena = g->arena};
        const expr *leaves[] = {i_var(&p, 0, FIRST), i_var(&p, 1, SECOND), i_lane(&p, LANES)};
        for (int i = 0; i < COUNT_OF(values); i++) {
            const tracked *a = &values[i < 3 ? i : i - 1 - below(below(2) ? 1 : i)];
            const tracked *b = &values[i < 3 ? i : below(i)];
            int kind = (int)below(below(3) ? 5 : 8);
            int64_t k = constants[below(COUNT_OF(constants))];
            values[i].e = i < 3 ? leaves[i] : built(&p, kind, a->e, b->e, k);
            for (int point = 0; point < POINTS; point++)
                values[i].at[point] =
                    i < 3 ? coordinate(point, i) : plain(kind, a->at[point], b->at[point], k);
            cr_assert_eq(faults(&p, &values[i]), 0, "round %d, step %d, kind %d", round, i, kind);
        }
    }
}

GRAPH_TEST(index, flattening_and_unflattening_cancel) {
    pool *p = &(pool){.arena = g->arena};
    const expr *row = i_var(p, 0, 5), *column = i_var(p, 1, 7), *flat = i_var(p, 2, 60);
    const expr *address = i_mix(p, column, 7, row);
    cr_expect_eq(i_div(p, address, 7), row);
    cr_expect_eq(i_mod(p, address, 7), column);
    const expr *digits[] = {i_div(p, flat, 12), i_digit(p, flat, 4, 3), i_mod(p, flat, 4)};
    cr_expect_eq(i_affine(p, FRIT_I64, 0, 3, digits, (int64_t[]){12, 4, 1}), flat);
    cr_expect(x_is(i_below(p, address, 35), 1));
    cr_expect_eq(i_stride(address, 0), 7);
    cr_expect_eq(i_stride(digits[1], 2), IRREGULAR);
}

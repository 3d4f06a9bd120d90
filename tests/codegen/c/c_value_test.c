// Every exact primitive and every cast of the C emitter, as vectors and as scalars, against the
// reference evaluator.
#include "base/integer.h"
#include "ir/reference/evaluate.h"
#include "tests/codegen/workshop.h"

#include <criterion/criterion.h>
#include <math.h>

static const double special_floats[] = {
    0,         -0.0,      1,          -1,      0.5,      -0.5,       1.5,
    2.5,       -2.5,      0.49999997, 127.5,   -129,     255.9,      32768,
    65504,     65520,     0x1p-14,    0x1p-25, 0x3p-25,  1.00390625, 1.01171875,
    0x1.002p0, 8388607.5, 0x1p31,     -0x1p31, 0x1p63,   -0x1p63,    0x1p52 - 0.5,
    1e-42,     5e-324,    3.4e38,     1.7e308, INFINITY, -INFINITY,  NAN};
static const int64_t special_integers[] = {0,
                                           1,
                                           -1,
                                           2,
                                           -2,
                                           3,
                                           7,
                                           8,
                                           -11,
                                           15,
                                           16,
                                           31,
                                           32,
                                           63,
                                           64,
                                           127,
                                           -128,
                                           255,
                                           256,
                                           32767,
                                           -32768,
                                           65520,
                                           16777217,
                                           INT32_MAX,
                                           INT32_MIN,
                                           (int64_t)1 << 32,
                                           ((int64_t)1 << 53) + 1,
                                           INT64_MAX,
                                           INT64_MIN};

enum { SIDE = 48, COUNT = SIDE * SIDE }; // every pair of special values, and random ones

typedef struct result {
    const trial *trial;
    const array *out, *in[3];
    op op;
} result;

typedef struct table {
    workshop *w;
    trial *trial;
    stmt *loop;
    const expr *position, *in[3]; // two values and a condition
    const array *arrays[3];
    VEC(result) results;
} table;

static scalar sample(frit_dtype d, int i, uint64_t *seed) {
    uint64_t bits = next_random(seed);
    if (d == FRIT_BOOL)
        return (scalar){.i = (int64_t)(bits & 1)};
    if (dtype_is_float(d) && i < COUNT_OF(special_floats))
        return scalar_cast((scalar){.f = special_floats[i]}, FRIT_F64, d);
    if (!dtype_is_float(d) && i < COUNT_OF(special_integers))
        return scalar_cast((scalar){.i = special_integers[i]}, FRIT_I64, d);
    return scalar_load(d, &bits);
}

static void begin_kernel(table *t, frit_dtype d, int lanes, bool vectors) {
    workshop *w = t->w;
    t->trial = new_trial(w, lanes);
    t->loop = add_loop(w, t->trial->kernel.body, COUNT, vectors ? lanes : 1, &t->position);
    uint64_t seed = 1;
    for (int k = 0; k < 3; k++) {
        const array *a = t->arrays[k] = add_array(w, t->trial, k < 2 ? d : FRIT_BOOL, COUNT, false);
        for (int i = 0; i < COUNT; i++)
            set_element(t->trial, a, i, sample(a->dtype, k ? i / SIDE : i % SIDE, &seed));
        t->in[k] = x_load(w->pool, a, t->position, x_bool(w->pool, true));
    }
    add_let(w, t->loop, t->in[0]);
}

static void add_result(table *t, op o, const expr *value) {
    const array *out = add_array(t->w, t->trial, value->dtype, COUNT, true);
    add_store(t->w, t->loop, out, t->position, value);
    const array *const *a = t->arrays;
    result r = o == OP_WHERE ? (result){t->trial, out, {a[2], a[0], a[1]}, o}
                             : (result){t->trial, out, {a[0], a[1]}, o};
    vec_push(t->w->arena, &t->results, r);
}

static bool is_tested(op o, frit_dtype d) {
    unsigned kind = d == FRIT_BOOL ? ON_BOOL : dtype_is_float(d) ? ON_FLOAT : ON_INT;
    bool exact = ops[o].properties & EXACT || (o == OP_POW && kind == ON_INT);
    return exact && ops[o].properties & kind && !dtype_is_half(d) &&
           (ops[o].rule == RULE_SAME || ops[o].rule == RULE_COMPARE);
}

static void add_operations(table *t, frit_dtype d) {
    pool *p = t->w->pool;
    add_let(t->w, t->loop, t->in[1]);
    for (op o = 0; o < OP_COUNT; o++)
        if (is_tested(o, d))
            add_result(t, o,
                       ops[o].arity == 1 ? x_unary(p, o, t->in[0])
                                         : x_binary(p, o, t->in[0], t->in[1]));
    add_result(t, OP_WHERE, x_where(p, t->in[2], t->in[0], t->in[1]));
}

static void add_casts(table *t, frit_dtype d, int least_size, int most_size) {
    pool *p = t->w->pool;
    for (frit_dtype to = FRIT_BOOL; to <= FRIT_F64; to++) {
        if (to == d || dtype_size(to) < least_size || dtype_size(to) > most_size)
            continue;
        add_result(t, OP_CAST, x_cast(p, to, t->in[0]));
        if (dtype_is_integer(d) && dtype_size(to) == dtype_size(d) && to != FRIT_BOOL)
            add_result(t, OP_BITCAST, x_bitcast(p, to, t->in[0]));
    }
}

static void check_result(const result *r) {
    int arity = ops[r->op].arity;
    frit_dtype from = r->in[arity - 1]->dtype, to = r->out->dtype;
    for (int i = 0; i < COUNT; i++) {
        scalar in[3] = {0}, got = element_of(r->trial, r->out, i);
        for (int k = 0; k < arity; k++)
            in[k] = element_of(r->trial, r->in[k], i);
        scalar expected = evaluate_scalar(r->op, from, to, in);
        if (same_scalar(to, got, expected))
            continue;
        cr_expect_fail("%s from %s to %s in %d lanes, of %#lx and %#lx: %#lx, not %#lx",
                       ops[r->op].name, dtype_name(from), dtype_name(to), r->trial->kernel.lanes,
                       in[0].i, in[1].i, got.i, expected.i);
        return;
    }
}

// Kernels of at most `lanes` lanes.
static void check_table(workshop *w, int lanes, bool vectors) {
    table t = {.w = w};
    int wide_lanes = (int)min64(lanes, w->toolchain->target.vector_bytes / 8);
    for (frit_dtype d = FRIT_BOOL; d <= FRIT_F64; d++) {
        bool wide = dtype_size(d) == 8 || lanes == wide_lanes;
        begin_kernel(&t, d, wide ? wide_lanes : lanes, vectors);
        add_operations(&t, d);
        add_casts(&t, d, 1, wide ? 8 : 4);
        if (!wide) {
            begin_kernel(&t, d, wide_lanes, vectors);
            add_casts(&t, d, 8, 8);
        }
    }
    if (run_trials(w))
        for (int i = 0; i < t.results.count; i++)
            check_result(&t.results.at[i]);
}

static void vectors_match_the_evaluator(workshop *w) {
    check_table(w, w->toolchain->target.vector_bytes / 4, true);
}
static void short_vectors_match_the_evaluator(workshop *w) { check_table(w, 2, true); }
static void scalars_match_the_evaluator(workshop *w) { check_table(w, 2, false); }

ON_GCC(c_value, vectors_match_the_evaluator)
ON_CLANG(c_value, vectors_match_the_evaluator)
ON_TOOLCHAIN(c_value, short_vectors_match_the_evaluator, gcc_avx2, "gcc", AVX2_TARGET, "")
ON_TOOLCHAIN(c_value, short_vectors_match_the_evaluator, clang_avx512, "clang", AVX512_TARGET, "")
ON_TOOLCHAIN(c_value, scalars_match_the_evaluator, gcc_baseline, "gcc", BASELINE_TARGET, "")
ON_TOOLCHAIN(c_value, scalars_match_the_evaluator, clang_avx2, "clang", AVX2_TARGET, "")
ON_TOOLCHAIN(c_value, short_vectors_match_the_evaluator, gcc_avx512, "gcc", AVX512_TARGET, "")

// The math prelude against the C library in long double: within 4 ULP over the whole range, with
// C's special values, and with the same bits in a vector as in a scalar.
#include "base/integer.h"
#include "tests/codegen/workshop.h"

#include <criterion/criterion.h>
#include <float.h>
#include <math.h>
#include <stdlib.h>

static long double rsqrt_reference(long double x) { return 1 / sqrtl(x); }
static long double sigmoid_reference(long double x) { return 1 / (1 + expl(-x)); }

static const struct function {
    op op;
    long double (*unary)(long double), (*binary)(long double, long double);
} functions[] = {
    {OP_RSQRT, .unary = rsqrt_reference},
    {OP_EXP, .unary = expl},
    {OP_EXPM1, .unary = expm1l},
    {OP_LOG, .unary = logl},
    {OP_LOG1P, .unary = log1pl},
    {OP_SIN, .unary = sinl},
    {OP_COS, .unary = cosl},
    {OP_TAN, .unary = tanl},
    {OP_ASIN, .unary = asinl},
    {OP_ACOS, .unary = acosl},
    {OP_ATAN, .unary = atanl},
    {OP_TANH, .unary = tanhl},
    {OP_ERF, .unary = erfl},
    {OP_SIGMOID, .unary = sigmoid_reference},
    {OP_POW, .binary = powl},
    {OP_ATAN2, .binary = atan2l},
};

// With their negatives. The last two are the f32 and the f64 that lie nearest a multiple of pi/2.
static const double specials[] = {0,
                                  0.5,
                                  1,
                                  2,
                                  3,
                                  88.72,
                                  100,
                                  709.78,
                                  745,
                                  1e20,
                                  1e-42,
                                  5e-324,
                                  FLT_MIN,
                                  DBL_MIN,
                                  FLT_MAX,
                                  DBL_MAX,
                                  0x1p24 - 1,
                                  0x1p53 - 1,
                                  INFINITY,
                                  NAN,
                                  0x1.f37c8ap95,
                                  0x1.6ac5b262ca1ffp849};
enum { SPECIALS = 2 * COUNT_OF(specials) };

// FRIT_MATH_SAMPLES asks for a longer run, which also prints each function's largest error.
static const char *long_run(void) { return getenv("FRIT_MATH_SAMPLES"); }
static int sample_count(void) { return long_run() ? (int)round_up(atoi(long_run()), 16) : 16000; }

static double special(int i) { return i % 2 ? -specials[i / 2] : specials[i / 2]; }
static double uniform(uint64_t *seed) { return (double)(int64_t)next_random(seed) * 0x1p-63; }

static double sample(frit_dtype d, uint64_t *seed) {
    uint64_t bits = next_random(seed);
    switch (next_random(seed) % 8) {
    case 0: return scalar_load(d, &bits).f;
    case 1: return uniform(seed) * (d == FRIT_F32 ? 110 : 750);
    case 2: return ldexp(uniform(seed), (int)(bits % 64) - 40);
    case 3: return 1 + ldexp(uniform(seed), -(int)(bits % 30));
    case 4: return (double)(bits % BIT(bits >> 58 & 31)) * M_PI_2;
    case 5: return uniform(seed) * 8;
    case 6: return uniform(seed) * 2;
    default: return uniform(seed);
    }
}

// Most exponents put the power somewhere in range, where its error is greatest.
static double second_sample(op o, frit_dtype d, double first, uint64_t *seed) {
    if (o != OP_POW || next_random(seed) % 4 == 0)
        return sample(d, seed);
    double exponent = uniform(seed) * (d == FRIT_F32 ? 104 : 745) / log(fabs(first));
    return first < 0 ? round(exponent) : exponent;
}

// Results in vectors, in `out`, and in scalars, in `single`.
static trial *add_function(workshop *w, const struct function *f, frit_dtype d) {
    pool *p = w->pool;
    int lanes = w->toolchain->target.vector_bytes / dtype_size(d), count = sample_count();
    trial *t = new_trial(w, lanes);
    const array *x = add_array(w, t, d, count, false), *y = add_array(w, t, d, count, false);
    uint64_t seed = f->op;
    for (int i = 0; i < count; i++) {
        bool listed = i < SPECIALS * SPECIALS;
        double first = listed ? special(i % SPECIALS) : sample(d, &seed);
        double second = listed ? special(i / SPECIALS) : second_sample(f->op, d, first, &seed);
        set_element(t, x, i, scalar_cast((scalar){.f = first}, FRIT_F64, d));
        set_element(t, y, i, scalar_cast((scalar){.f = second}, FRIT_F64, d));
    }
    for (int step = lanes; step; step = step > 1) {
        const expr *at = NULL;
        stmt *loop = add_loop(w, t->kernel.body, count, step, &at);
        const expr *a = x_load(p, x, at, x_bool(p, true)), *b = x_load(p, y, at, x_bool(p, true));
        add_store(w, loop, add_array(w, t, d, count, true), at,
                  f->unary ? x_unary(p, f->op, a) : x_binary(p, f->op, a, b));
    }
    return t;
}

// Infinity counts as the next number after the largest, and an exact zero must have its sign.
static double ulp_error(frit_dtype d, double got, long double exact) {
    if (isnan(got) || isnan(exact))
        return isnan(got) && isnan(exact) ? 0 : INFINITY;
    if (!signbit(got) != !signbit(exact) || ((exact == 0 || isinf(exact)) && got != exact))
        return INFINITY;
    bool single = d == FRIT_F32;
    long double top = ldexpl(1, single ? FLT_MAX_EXP : DBL_MAX_EXP),
                size = fminl(fabsl(exact), top);
    int exponent = ilogbl(fmaxl(size, single ? FLT_MIN : DBL_MIN));
    long double ulp = ldexpl(1, exponent + 1 - (single ? FLT_MANT_DIG : DBL_MANT_DIG));
    return (double)(fabsl(fminl(fabs(got), top) - size) / ulp);
}

static void check_function(const trial *t, const struct function *f) {
    const kernel_argument *a = t->kernel.arguments.at;
    frit_dtype d = a[0].array->dtype;
    double worst = 0, worst_x = 0, worst_y = 0;
    int differing = 0;
    for (int i = 0; i < a[0].array->count; i++) {
        double x = element_of(t, a[0].array, i).f, y = element_of(t, a[1].array, i).f;
        scalar got = element_of(t, a[2].array, i);
        differing += !same_scalar(d, got, element_of(t, a[3].array, i));
        long double exact = f->unary ? f->unary(x) : f->binary(x, y);
        double error = ulp_error(d, got.f, exact);
        if ((x == 0 || isinf(x)) && fabsl(exact) == 1 && error > 0) // cos(0), erf(inf) and the like
            error = INFINITY;
        if (error > worst)
            worst = error, worst_x = x, worst_y = y;
    }
    const char *name = ops[f->op].name;
    cr_expect(worst <= 4, "%s %s is %g ULP off at %a, %a", dtype_name(d), name, worst, worst_x,
              worst_y);
    cr_expect(differing == 0, "%s %s: %d scalars differ from vectors", dtype_name(d), name,
              differing);
    if (long_run())
        cr_log_warn("%s %s: %.2f ULP at %a", dtype_name(d), name, worst, worst_x);
}

static void functions_are_within_4_ulp(workshop *w) {
    for (int i = 0; i < 2 * COUNT_OF(functions); i++)
        add_function(w, &functions[i / 2], i % 2 ? FRIT_F64 : FRIT_F32);
    if (run_trials(w))
        for (int i = 0; i < w->trials.count; i++)
            check_function(w->trials.at[i], &functions[i / 2]);
}

ON_GCC(c_math, functions_are_within_4_ulp)
ON_TOOLCHAIN(c_math, functions_are_within_4_ulp, clang_avx2, "clang", AVX2_TARGET, "")
ON_TOOLCHAIN(c_math, functions_are_within_4_ulp, clang_avx512, "clang", AVX512_TARGET, "")

// Special functions. Each is a series, a fit or an iteration, with as many terms as its dtype
// needs. Derivatives are those of the formulas, but for the inverse functions, which have rules.
#include "tensor/ops/polynomial.h"
#include "tensor/ops/promote.h"

#include <frit/special.h>
#include <math.h>

enum { MOST_COEFFICIENTS = 104, HIGHEST_POLYGAMMA = 100, HIGHEST_DIMENSION = 65536 };

static bool is_wide(const value *x) { return x->type.dtype == FRIT_F64; }

// -1 or 1. As a factor it gives |x| with a slope at 0.
static value *side_of(value *x) { return v_unless(v_is_negative(x), -1, v_const(x, 1)); }

// The error function's relatives.

// exp(sign x^2), which would magnify the rounding of the square. The leading bits of x have an
// exact square, and so tell what was lost.
static value *exp_of_square(value *x, double sign) {
    value *near = v_at_most(x, v_const(x, 30)), *square = v_square(near);
    value *high = v_times(v_floor(v_times(near, 128)), 1.0 / 128);
    value *lost = v_add(v_sub(v_square(high), square), v_mul(v_sub(near, high), v_add(near, high)));
    return v_mul(v_exp(v_times(square, sign)), v_plus(v_times(lost, sign), 1));
}

// (x + 3) erfcx(x), which is smooth all the way to infinity in q = x / (x + 3).
static long double flattened_erfcx(long double q) {
    long double x = 3 * q / (1 - q), fraction = x;
    if (x < 8)
        return (x + 3) * expl(x * x) * erfcl(x);
    for (int k = 40; k > 0; k--) // Laplace's continued fraction
        fraction = x + k / (2 * fraction);
    return (x + 3) * (M_2_SQRTPI / 2) / fraction;
}

static value *erfcx_of_positive(value *x) {
    static fit narrow = {flattened_erfcx, 1, 12}, wide = {flattened_erfcx, 1, 24};
    value *t = v_reciprocal(v_plus(x, 3)), *q = v_unless(v_above(x, 0x1p60), 1, v_mul(x, t));
    return v_mul(v_fitted(q, is_wide(x) ? &wide : &narrow), t);
}

static value *erfc_of_positive(value *x) {
    return v_mul(erfcx_of_positive(x), exp_of_square(x, -1));
}

static value *complementary_error(value *x) {
    value *tail = erfc_of_positive(v_mul(x, side_of(x)));
    return v_where(v_is_negative(x), v_plus(v_neg(tail), 2), tail);
}

static value *scaled_complementary_error(value *x) {
    value *size = v_mul(x, side_of(x)), *tail = erfcx_of_positive(size);
    return v_where(v_is_negative(x), v_sub(v_times(exp_of_square(size, 1), 2), tail), tail);
}

static value *normal_distribution(value *x) {
    return v_times(complementary_error(v_times(x, -M_SQRT1_2)), 0.5);
}

static value *log_normal_distribution(value *x) {
    value *size = v_times(v_mul(x, side_of(x)), M_SQRT1_2),
          *half = v_times(erfcx_of_positive(size), 0.5);
    return v_where(v_is_negative(x), v_sub(v_log(half), v_square(size)),
                   v_log1p(v_neg(v_mul(half, exp_of_square(size, -1)))));
}

// Halley's step toward the y >= 0 with erf(y) = `share` and erfc(y) = `rest`, of which the smaller
// is exact. It triples the digits.
static value *improved(value *y, value *share, value *rest) {
    value *near = v_mul(v_sub(record_unary(OP_ERF, y), share), v_exp(v_square(y)));
    value *far = v_sub(v_exp(v_add(v_square(y), v_log(rest))), erfcx_of_positive(y));
    value *newton = v_times(v_where(v_below(share, 0.5), near, far), 1 / M_2_SQRTPI);
    return v_unless(v_is_zero(rest), INFINITY,
                    v_sub(y, v_div(newton, v_plus(v_mul(y, newton), 1))));
}

// That y for any `rest`, from Winitzki's estimate, which is within 0.2%.
static value *inverse_error_of(value *share, value *rest) {
    const double a = 0.147;
    value *l = v_where(v_below(share, 0.5), v_log1p(v_neg(v_square(share))),
                       v_add(v_log(rest), v_log1p(share)));
    value *b = v_plus(v_times(l, 0.5), 2 / (M_PI * a));
    value *y = v_sqrt(v_sub(v_sqrt(v_sub(v_square(b), v_times(l, 1 / a))), b));
    y = v_where(v_below(share, 0.1), v_div(share, v_const(y, M_2_SQRTPI)), y);
    for (int step = 0; step < 2 + is_wide(y); step++)
        y = improved(y, share, rest);
    return y;
}

// erfinv(x) / x, which is smooth in q = w / (w + 8) for w = -log(1 - x^2).
static long double flattened_erfinv(long double q) {
    long double w = 8 * q / (1 - q), x = sqrtl(-expm1l(-w)), rest = expl(-w) / (1 + x), y = 0;
    for (int step = 0; step < 60; step++) // From below, Newton's steps never overshoot.
        y += (erfcl(y) - rest) * expl(y * y) / M_2_SQRTPI;
    return y / x;
}

// Below 1, an f32 has a w below 16 and an f64 one below 37. This is right to the digits of an f32.
static value *fitted_inverse_error(value *x) {
    static fit narrow = {flattened_erfinv, 16.0 / 24, 14}, wide = {flattened_erfinv, 37.0 / 45, 20};
    value *w = v_neg(v_log(v_mul(v_one_minus(x), v_plus(x, 1))));
    value *ratio = v_fitted(v_div(w, v_plus(w, 8)), is_wide(x) ? &wide : &narrow);
    return v_mul(v_where(v_is_infinite(w), w, ratio), x);
}

static ref steepness(graph *g, ref y, double narrowing, double at_zero) {
    const type t = *type_at(g, y);
    ref exponent = g_binary(g, OP_MUL, g_binary(g, OP_MUL, y, y), g_number(g, &t, narrowing));
    ref growth = g_unary(g, OP_EXP, exponent);
    return g_binary(g, OP_MUL, growth, g_number(g, &t, at_zero));
}

static ref erfinv_slope(graph *g, ref y) { return steepness(g, y, 1, 1 / M_2_SQRTPI); }
static ref ndtri_slope(graph *g, ref y) { return steepness(g, y, 0.5, sqrt(2 * M_PI)); }

static value *inverse_error(value *given) {
    value *x = record_stop_gradient(given), *size = v_mul(x, side_of(x));
    value *y = is_wide(x) ? v_mul(improved(fitted_inverse_error(size), size, v_one_minus(size)),
                                  side_of(x))
                          : fitted_inverse_error(x);
    return v_with_slope(y, given, erfinv_slope);
}

static value *inverse_normal_distribution(value *given) {
    value *p = record_stop_gradient(given);
    value *centred = v_plus(v_times(p, 2), -1), *side = side_of(centred);
    value *rest = v_times(v_where(v_is_negative(centred), p, v_one_minus(p)), 2);
    value *y = v_mul(inverse_error_of(v_mul(centred, side), rest), v_times(side, M_SQRT2));
    return v_with_slope(y, given, ndtri_slope);
}

FLOAT_FUNCTION(erfc, complementary_error)
FLOAT_FUNCTION(erfcx, scaled_complementary_error)
FLOAT_FUNCTION(erfinv, inverse_error)
FLOAT_FUNCTION(ndtr, normal_distribution)
FLOAT_FUNCTION(log_ndtr, log_normal_distribution)
FLOAT_FUNCTION(ndtri, inverse_normal_distribution)

// The gamma function's relatives, in f64 because their terms cancel. A recurrence moves x up to
// where Stirling's series is accurate, and a reflection takes care of negative x.

enum { STIRLING_FROM = 10, STIRLING_TERMS = 8 };
// The Bernoulli numbers B2, B4, B6...
static const double bernoulli[STIRLING_TERMS] = {1.0 / 6,  -1.0 / 30,     1.0 / 42, -1.0 / 30,
                                                 5.0 / 66, -691.0 / 2730, 7.0 / 6,  -3617.0 / 510};

// pi times the distance from the nearest integer, which is exact.
static value *angle_of(value *x) { return v_times(v_sub(x, record_unary(OP_ROUND, x)), M_PI); }

static value *log_gamma_of_positive(value *x) {
    value *small = v_below(x, STIRLING_FROM), *z = v_where(small, v_plus(x, STIRLING_FROM), x),
          *product = x;
    for (int k = 1; k < STIRLING_FROM; k++)
        product = v_mul(product, v_plus(x, k));
    double c[STIRLING_TERMS];
    for (int k = 1; k <= STIRLING_TERMS; k++)
        c[k - 1] = bernoulli[k - 1] / (2 * k * (2 * k - 1));
    value *inverse = v_reciprocal(z),
          *series = v_mul(v_polynomial(v_square(inverse), c, STIRLING_TERMS), inverse);
    value *y = v_add(v_mul(v_plus(z, -0.5), v_plus(v_log(z), -1)),
                     v_plus(series, (log(2 * M_PI) - 1) / 2));
    return v_sub(y, v_mask(small, v_log(product)));
}

static value *log_gamma(value *given) {
    value *x = record_cast(given, FRIT_F64), *negative = v_is_negative(x);
    value *y = log_gamma_of_positive(v_where(negative, v_one_minus(x), x));
    value *mirrored =
        v_neg(v_add(v_log(v_times(v_abs(record_unary(OP_SIN, angle_of(x))), M_1_PI)), y));
    y = v_unless(v_is_infinite(x), INFINITY, v_where(negative, mirrored, y));
    return v_sub(
        y, v_mask(v_or(v_equals(x, 1), v_equals(x, 2)), record_stop_gradient(y))); // exact zeros
}

static value *integer_power(value *x, int n) {
    if (n == 1)
        return x;
    value *half = v_square(integer_power(x, n / 2));
    return n % 2 ? v_mul(half, x) : half;
}

// (-1)^(n + 1) n! times the sum of (x + k)^-(n + 1), whose tail is Euler and Maclaurin's.
static value *polygamma_of_positive(int n, value *x) {
    int shift = STIRLING_FROM + n;
    value *z = v_plus(x, shift), *inverse = v_reciprocal(z), *power = integer_power(inverse, n + 1);
    double c[STIRLING_TERMS], factor = (n + 1) / 2.0;
    for (int k = 1; k <= STIRLING_TERMS; k++) {
        c[k - 1] = bernoulli[k - 1] * factor;
        factor *= (n + 2.0 * k) * (n + 2 * k + 1) / ((2 * k + 1) * (2 * k + 2));
    }
    value *sum = v_mul(
        v_plus(v_mul(v_polynomial(v_square(inverse), c, STIRLING_TERMS), inverse), 0.5), power);
    sum = v_add(sum, n ? v_times(integer_power(inverse, n), 1.0 / n) : v_neg(v_log(z)));
    for (int k = shift - 1; k >= 0; k--)
        sum = v_add(sum, integer_power(v_reciprocal(k ? v_plus(x, k) : x), n + 1));
    return v_times(sum, (n % 2 ? 1 : -1) * tgamma(n + 1));
}

// Derivative n of pi cot(pi x). That of c = cot is -(1 + c^2), so each is a polynomial in c.
static value *cotangent_derivative(int n, value *x) {
    double c[MOST_COEFFICIENTS] = {0, M_PI};
    for (int order = 1; order <= n; order++) {
        double before = 0;
        for (int k = 0; k <= order + 1; k++) {
            double own = c[k];
            c[k] = -M_PI * ((k + 1) * c[k + 1] + (k - 1) * before);
            before = own;
        }
    }
    return v_polynomial(v_reciprocal(record_unary(OP_TAN, angle_of(x))), c, n + 2);
}

static value *polygamma(int n, value *given) {
    value *x = record_cast(given, FRIT_F64), *negative = v_is_negative(x);
    value *y = polygamma_of_positive(n, v_where(negative, v_one_minus(x), x));
    value *mirrored = v_sub(n % 2 ? v_neg(y) : y, cotangent_derivative(n, x));
    if (n == 0) // Its poles have no sign.
        mirrored = v_add(mirrored, v_mask(v_eq(x, v_floor(x)), v_const(x, NAN)));
    return v_where(negative, mirrored, y);
}

static value *digamma(value *x) { return polygamma(0, x); }

FLOAT_FUNCTION(lgamma, log_gamma)
FLOAT_FUNCTION(digamma, digamma)

frit_tensor frit_polygamma(int n, frit_tensor x) {
    OPERATION();
    REQUIRE(n >= 0 && n <= HIGHEST_POLYGAMMA, "the order must be from 0 to %d, not %d",
            HIGHEST_POLYGAMMA, n);
    value *v = take_alone(x);
    return result(record_cast(polygamma(n, v), floating_dtype(v->type.dtype)));
}

frit_tensor frit_mvlgamma(frit_tensor x, int p) {
    OPERATION();
    REQUIRE(p >= 1 && p <= HIGHEST_DIMENSION, "the dimension must be from 1 to %d, not %d",
            HIGHEST_DIMENSION, p);
    value *v = take_alone(x),
          *steps = v_along(v_times(v_range(FRIT_F64, p), 0.5), 0, v->type.rank + 1);
    value *sums = record_reduce(OP_SUM, log_gamma(v_sub(record_cast(v, FRIT_F64), steps)), BIT(0));
    sums = v_shifted(v_squeeze(sums, BIT(0)), p * (p - 1.0) / 4 * log(M_PI));
    return result(record_cast(sums, floating_dtype(v->type.dtype)));
}

// Modified Bessel functions: the power series near 0, and the asymptotic one beyond.

static value *bessel(value *x, int order, bool scaled) {
    bool wide = is_wide(x);
    int edge = wide ? 19 : 9, near_terms = wide ? 36 : 17, far_terms = wide ? 32 : 12;
    value *side = side_of(x), *size = v_mul(x, side);
    double near[MOST_COEFFICIENTS] = {1}, far[MOST_COEFFICIENTS] = {1 / sqrt(2 * M_PI)};
    for (int k = 1; k < near_terms; k++) {
        near[k] = near[k - 1] * 4 / (k * (k + order));
        far[k] = far[k - 1] * ((2 * k - 1) * (2 * k - 1) - 4 * order) / (8 * k);
    }
    value *inner = v_polynomial(v_square(v_times(x, 0.25)), near, near_terms);
    inner = order ? v_mul(inner, v_times(size, 0.5)) : inner;
    value *outer =
        v_mul(v_polynomial(v_reciprocal(size), far, far_terms), record_unary(OP_RSQRT, size));
    value *root = v_exp(v_times(size, 0.5)); // in two halves, to overflow no sooner than the result
    value *y = v_where(v_below(size, edge), scaled ? v_mul(inner, v_exp(v_neg(v_abs(x)))) : inner,
                       scaled ? outer : v_mul(v_mul(outer, root), root));
    return order ? v_mul(y, side) : y;
}

static value *bessel_0(value *x) { return bessel(x, 0, false); }
static value *bessel_1(value *x) { return bessel(x, 1, false); }
static value *scaled_bessel_0(value *x) { return bessel(x, 0, true); }
static value *scaled_bessel_1(value *x) { return bessel(x, 1, true); }

FLOAT_FUNCTION(i0, bessel_0)
FLOAT_FUNCTION(i1, bessel_1)
FLOAT_FUNCTION(i0e, scaled_bessel_0)
FLOAT_FUNCTION(i1e, scaled_bessel_1)

// The rest.

// Near 0 the quotient's derivative would cancel, so the series stands in.
static value *cardinal_sine(value *x) {
    const double series[] = {1, -1.0 / 6, 1.0 / 120, -1.0 / 5040, 1.0 / 362880};
    value *angle = v_times(x, M_PI);
    return v_where(v_below(v_abs(angle), 0.1), v_polynomial(v_square(angle), series, 5),
                   v_div(record_unary(OP_SIN, angle), angle));
}

static value *entropy(value *x) {
    value *y = v_neg(v_mul(x, v_log(x)));
    return v_derived_as(v_unless(v_is_negative(x), -INFINITY, v_unless(v_is_zero(x), 0, y)), y);
}

FLOAT_FUNCTION(sinc, cardinal_sine)
FLOAT_FUNCTION(entr, entropy)

frit_tensor frit_logit(frit_tensor x, double eps) {
    OPERATION();
    value *given = take_alone(x);
    frit_dtype dtype = floating_dtype(given->type.dtype);
    value *p = operand_for(given, dtype), *least = v_number(p, eps);
    p = eps < 0 ? p : v_where(v_lt(p, least), least, v_at_most(p, v_one_minus(least)));
    return result(record_cast(v_log(v_div(p, v_one_minus(p))), dtype));
}

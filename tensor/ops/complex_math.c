// Each function is a formula in the two parts, so its derivative is that of the formula. A sign is
// therefore a factor, and never an absolute value, which would have no slope on the axes.
#include "tensor/ops/complex_math.h"

#include "tensor/ops/elementary.h"

#include <math.h>

static value *sine(value *x) { return record_unary(OP_SIN, x); }
static value *cosine(value *x) { return record_unary(OP_COS, x); }
static value *angle(value *y, value *x) { return v_binary(OP_ATAN2, y, x); }
static value *sign_factor(value *x) { return v_unless(v_sign_bit(x), -1, v_const(x, 1)); }

static complex_parts parts(value *re, value *im) { return (complex_parts){re, im}; }
static complex_parts times(complex_parts z, double c) {
    return parts(v_times(z.re, c), v_times(z.im, c));
}
static complex_parts plus(complex_parts z, double c) { return parts(v_plus(z.re, c), z.im); }
static complex_parts negated(complex_parts z) { return parts(v_neg(z.re), v_neg(z.im)); }
static complex_parts conjugate(complex_parts z) { return parts(z.re, v_neg(z.im)); }
// i conj(z), which turns an odd hyperbolic function into the circular one, and back.
static complex_parts swapped(complex_parts z) { return parts(z.im, z.re); }
static complex_parts one_like(complex_parts z) { return parts(v_const(z.re, 1), v_const(z.re, 0)); }

value *v_modulus(value *z) {
    if (!value_is_complex(z))
        return v_abs(z);
    complex_parts p = parts_of(z);
    return v_hypot(p.re, p.im);
}

value *v_conj(value *z) { return value_is_complex(z) ? v_complex(conjugate, z) : z; }

value *v_stretch(value *z, value *factor) {
    return as_complex(v_mul(pairs_of(z), v_unsqueeze(factor, factor->type.rank)));
}

// The larger part of the root needs no subtraction, and gives the other by a division.
complex_parts complex_sqrt(complex_parts z) {
    value *width = v_mul(z.re, sign_factor(z.re)), *up = sign_factor(z.im);
    value *large = v_sqrt(v_add(v_times(v_hypot(z.re, z.im), 0.5), v_times(width, 0.5)));
    value *steep = v_is_infinite(z.im), *left = v_sign_bit(z.re);
    value *small = v_where(v_or(steep, v_is_zero(large)), z.im, v_div(z.im, v_times(large, 2)));
    large = v_unless(steep, INFINITY, large);
    return parts(v_where(left, v_mul(small, up), large), v_where(left, v_mul(large, up), small));
}

complex_parts complex_rsqrt(complex_parts z) {
    return parts_quotient(one_like(z), complex_sqrt(z));
}

// `length sin(y)`, which on the real axis is zero even if the length has overflowed.
static value *height(value *length, value *y) {
    value *flat = v_and(v_is_zero(y), v_not(v_below(v_abs(length), INFINITY)));
    return v_where(flat, y, v_mul(length, sine(y)));
}

complex_parts complex_exp(complex_parts z) {
    value *length = v_exp(z.re);
    return parts(v_mul(length, cosine(z.im)), height(length, z.im));
}

complex_parts complex_exp2(complex_parts z) {
    value *length = v_binary(OP_POW, v_const(z.re, 2), z.re), *turn = v_times(z.im, M_LN2);
    return parts(v_mul(length, cosine(turn)), height(length, turn));
}

complex_parts complex_expm1(complex_parts z) {
    value *versine = v_times(v_square(sine(v_times(z.im, 0.5))), 2);
    return parts(v_sub(v_mul(record_unary(OP_EXPM1, z.re), cosine(z.im)), versine),
                 height(v_exp(z.re), z.im));
}

complex_parts complex_log(complex_parts z) {
    return parts(v_log(v_hypot(z.re, z.im)), angle(z.im, z.re));
}

complex_parts complex_log2(complex_parts z) { return times(complex_log(z), M_LOG2E); }
complex_parts complex_log10(complex_parts z) { return times(complex_log(z), M_LOG10E); }

complex_parts complex_log1p(complex_parts z) {
    complex_parts far = complex_log(plus(z, 1));
    value *is_near = v_below(v_max(v_abs(z.re), v_abs(z.im)), 0.5);
    value *near = v_log1p(v_add(v_mul(z.re, v_plus(z.re, 2)), v_square(z.im)));
    return parts(v_where(is_near, v_times(near, 0.5), far.re), far.im);
}

complex_parts complex_sinh(complex_parts z) {
    return parts(v_mul(v_sinh(z.re), cosine(z.im)), height(v_cosh(z.re), z.im));
}

complex_parts complex_cosh(complex_parts z) {
    return parts(v_mul(v_cosh(z.re), cosine(z.im)), height(v_sinh(z.re), z.im));
}

// By the addition formula, from tanh x and i tan y, of which neither overflows.
complex_parts complex_tanh(complex_parts z) {
    value *h = record_unary(OP_TANH, z.re), *t = record_unary(OP_TAN, z.im);
    value *scale = v_plus(v_square(v_mul(h, t)), 1), *twice = v_times(z.re, 2);
    value *sech_squared =
        v_times(v_mul(record_unary(OP_SIGMOID, twice), record_unary(OP_SIGMOID, v_neg(twice))), 4);
    return parts(v_div(v_mul(h, v_plus(v_square(t), 1)), scale),
                 v_div(v_mul(t, sech_squared), scale));
}

complex_parts complex_sin(complex_parts z) { return swapped(complex_sinh(swapped(z))); }
complex_parts complex_cos(complex_parts z) { return conjugate(complex_cosh(swapped(z))); }
complex_parts complex_tan(complex_parts z) { return swapped(complex_tanh(swapped(z))); }

// The inverses are Kahan's, from the roots of the distances to the two branch points.

complex_parts complex_asin(complex_parts z) {
    complex_parts a = complex_sqrt(plus(negated(z), 1)), b = complex_sqrt(plus(z, 1));
    return parts(angle(z.re, parts_product(a, b).re), v_asinh(parts_product(conjugate(a), b).im));
}

complex_parts complex_acos(complex_parts z) {
    complex_parts a = complex_sqrt(plus(negated(z), 1)), b = complex_sqrt(plus(z, 1));
    return parts(v_times(angle(a.re, b.re), 2), v_asinh(parts_product(conjugate(b), a).im));
}

complex_parts complex_acosh(complex_parts z) {
    complex_parts a = complex_sqrt(plus(z, -1)), b = complex_sqrt(plus(z, 1));
    return parts(v_asinh(parts_product(conjugate(a), b).re), v_times(angle(a.im, b.re), 2));
}

complex_parts complex_atanh(complex_parts z) {
    complex_parts a = complex_log1p(z), b = complex_log1p(negated(z));
    return times(parts(v_sub(a.re, b.re), v_sub(a.im, b.im)), 0.5);
}

complex_parts complex_asinh(complex_parts z) { return swapped(complex_asin(swapped(z))); }
complex_parts complex_atan(complex_parts z) { return swapped(complex_atanh(swapped(z))); }

// On the left it is e^z / (1 + e^z), so that the exponential is never large.
complex_parts complex_sigmoid(complex_parts z) {
    value *left = v_is_negative(z.re), *sign = v_unless(left, 1, v_const(z.re, -1));
    complex_parts e = complex_exp(parts(v_mul(z.re, sign), v_mul(z.im, sign)));
    return parts_quotient(parts(v_where(left, e.re, v_const(e.re, 1)), v_mask(left, e.im)),
                          plus(e, 1));
}

value *v_complex_power(value *z, value *w) {
    value *general = v_complex(complex_exp, v_mul(w, v_complex(complex_log, z)));
    value *vanishes = v_and(v_is_zero(z), v_above(parts_of(w).re, 0));
    return v_unless(v_and(v_is_zero(z), v_is_zero(w)), 1, v_unless(vanishes, 0, general));
}

value *v_complex_raised(value *z, double exponent) {
    if (fabs(exponent) == 0.5)
        return v_complex(exponent > 0 ? complex_sqrt : complex_rsqrt, z);
    if (exponent == 0)
        return v_where(record_scalar(FRIT_BOOL, (scalar){.i = 1}), v_const(z, 1), z);
    bool is_short_product = exponent == trunc(exponent) && exponent >= -2 && exponent <= 3;
    return is_short_product ? v_power(z, exponent) : v_complex_power(z, v_number(z, exponent));
}

// Conversions. A float that frit lacks is made by rounding to a multiple of its spacing there, and
// an integer by keeping its low bits.
#include "import/onnx/operators/operators.h"

#include <math.h>

frit_tensor wrapped(frit_tensor x, element type) {
    const element_form *f = &element_forms[type];
    if (!f->is_widened || f->bits == 64 || element_is_float(type) || frit_dtype_of(x) == FRIT_BOOL)
        return x;
    frit_tensor low = frit_bitwise_and(x, frit_scalar_int(((int64_t)1 << f->bits) - 1));
    frit_tensor sign = frit_scalar_int((int64_t)1 << (f->bits - 1));
    return f->is_signed ? frit_sub(frit_bitwise_xor(low, sign), sign) : low;
}

// floor(log2(x)), exactly, for x from 2^lowest to 2^highest. Others give the nearer of those.
static frit_tensor exponent_of(frit_tensor x, int lowest, int highest) {
    frit_tensor low = frit_scalar(lowest), high = frit_scalar(highest);
    frit_tensor guess = frit_clamp(frit_round(frit_log2(x)), low, high);
    return frit_clamp_min(frit_sub(guess, frit_cast(frit_lt(x, frit_exp2(guess)), FRIT_I32)), low);
}

static frit_tensor to_power_of_two(const onnx_step *s, frit_tensor x, bool saturates) {
    enum { UP, DOWN, NEAREST };
    int mode = choice_attribute(s, "round_mode", "up down nearest");
    x = frit_abs(frit_cast(x, FRIT_F64));
    frit_tensor below = frit_exp2(exponent_of(x, -127, 128));
    frit_tensor rises =
        mode == UP ? frit_gt(x, below) : frit_ge(x, scaled(below, mode == DOWN ? 2 : 1.5));
    frit_tensor y = frit_where(rises, scaled(below, 2), below), most = frit_scalar(0x1p127);
    return saturates ? frit_clamp_max(y, most) : frit_where(frit_gt(y, most), frit_scalar(NAN), y);
}

static frit_tensor to_small_float(const onnx_step *s, frit_tensor x, element to) {
    const element_form *f = &element_forms[to];
    bool saturates = int_attribute(s, "saturate", 1) || f->specials == SPECIALS_NONE;
    if (!f->fraction_bits)
        return to_power_of_two(s, x, saturates);
    frit_tensor exponent = exponent_of(frit_abs(x), 1 - f->bias, 1 << f->exponent_bits);
    frit_tensor spacing = frit_exp2(frit_sub(exponent, frit_scalar(f->fraction_bits)));
    frit_tensor y = frit_mul(frit_round(frit_div(x, spacing)), spacing);
    double largest = element_largest(to);
    if (f->specials == SPECIALS_MINUS_IS_NAN)
        y = frit_add(y, frit_scalar(0)); // It has no -0.
    if (f->specials == SPECIALS_NONE)
        y = frit_where(frit_isnan(y), frit_scalar(-0.0), y);
    if (saturates)
        return frit_clamp(y, frit_scalar(-largest), frit_scalar(largest));
    frit_tensor beyond = scaled(y, f->specials == SPECIALS_IEEE ? INFINITY : NAN);
    return frit_where(frit_gt(frit_abs(y), frit_scalar(largest)), beyond, y);
}

// The last bit is kept in the half, so that the one rounding is right.
static frit_tensor from_unsigned(frit_tensor x, frit_dtype dtype) {
    frit_tensor one = frit_scalar_int(1);
    frit_tensor half =
        frit_bitwise_and(frit_bitwise_right_shift(x, one), frit_scalar_int(INT64_MAX));
    half = frit_cast(frit_bitwise_or(half, frit_bitwise_and(x, one)), dtype);
    return frit_where(frit_lt(x, frit_scalar_int(0)), scaled(half, 2), frit_cast(x, dtype));
}

frit_tensor converted(const onnx_step *s, frit_tensor x, element from, element to) {
    frit_dtype dtype = element_forms[to].dtype;
    if (from == to)
        return x;
    if (from == ELEMENT_U64 && element_is_float(to))
        x = from_unsigned(x, dtype);
    if (!element_forms[to].is_widened)
        return frit_cast(x, dtype);
    if (element_is_float(to))
        return frit_cast(to_small_float(s, from == ELEMENT_F64 ? x : frit_cast(x, FRIT_F32), to),
                         dtype);
    if (element_forms[to].bits < 8 && element_is_float(from)) { // Out of range, ONNX's own gives 0.
        x = frit_cast(x, FRIT_I64);
        x = frit_where(frit_eq(wrapped(x, to), x), x, frit_scalar_int(0));
    }
    if (to == ELEMENT_U64 && element_is_float(from)) {
        x = frit_cast(x, FRIT_F64);
        x = frit_where(frit_ge(x, frit_scalar(0x1p63)), frit_sub(x, frit_scalar(0x1p64)), x);
    }
    return frit_cast(wrapped(frit_cast(x, FRIT_I64), to), dtype);
}

static void give_converted(onnx_step *s, element to) {
    const item *x = in_item(s, 0), *folded = x->type == to ? x : fold_cast(s, x, to);
    if (folded)
        give_item(s, 0, folded);
    else
        give_typed(s, 0, converted(s, item_tensor(s, x), x->type, to), to);
}

static void cast(onnx_step *s) { give_converted(s, element_attribute(s, "to", ELEMENT_NONE)); }
static void cast_like(onnx_step *s) { give_converted(s, in_item(s, 1)->type); }

// The bits of IEEE floats, by arithmetic in f64. Every NaN is the same one.

static frit_tensor field(frit_tensor code, int first, int count) {
    return frit_bitwise_and(frit_bitwise_right_shift(code, frit_scalar_int(first)),
                            frit_scalar_int(((int64_t)1 << count) - 1));
}

static frit_tensor decoded(frit_tensor code, const element_form *f) {
    frit_tensor zero = frit_scalar_int(0),
                exponent = field(code, f->fraction_bits, f->exponent_bits);
    frit_tensor fraction = frit_cast(field(code, 0, f->fraction_bits), FRIT_F64);
    frit_tensor digits =
        frit_add(scaled(fraction, ldexp(1, -f->fraction_bits)), frit_ne(exponent, zero));
    frit_tensor power =
        frit_sub(frit_clamp_min(exponent, frit_scalar_int(1)), frit_scalar_int(f->bias));
    frit_tensor y = frit_mul(digits, frit_exp2(frit_cast(power, FRIT_F64)));
    frit_tensor special =
        frit_masked_fill(frit_full_like(y, NAN), frit_eq(fraction, zero), frit_scalar(INFINITY));
    y = frit_where(frit_eq(exponent, frit_scalar_int((1 << f->exponent_bits) - 1)), special, y);
    return frit_where(frit_ne(field(code, f->bits - 1, 1), zero), frit_neg(y), y);
}

static frit_tensor encoded(frit_tensor x, const element_form *f) {
    x = frit_cast(x, FRIT_F64);
    frit_tensor size = frit_abs(x), exponent = exponent_of(size, 1 - f->bias, f->bias);
    frit_tensor digits = scaled(frit_div(size, frit_exp2(exponent)), ldexp(1, f->fraction_bits));
    frit_tensor above = frit_cast(frit_add(exponent, frit_scalar(f->bias - 1)), FRIT_I64);
    frit_tensor code = frit_add(frit_bitwise_left_shift(above, frit_scalar_int(f->fraction_bits)),
                                frit_cast(digits, FRIT_I64));
    int64_t infinite = (((int64_t)1 << f->exponent_bits) - 1) << f->fraction_bits;
    code = frit_where(frit_isinf(x), frit_scalar_int(infinite), code);
    code = frit_where(frit_isnan(x),
                      frit_scalar_int(infinite | (int64_t)1 << (f->fraction_bits - 1)), code);
    frit_tensor is_negative = frit_lt(frit_add(x, frit_reciprocal(x)), frit_scalar(0));
    return frit_bitwise_or(code, frit_bitwise_left_shift(frit_cast(is_negative, FRIT_I64),
                                                         frit_scalar_int(f->bits - 1)));
}

static void bit_cast(onnx_step *s) {
    element from = in_item(s, 0)->type, to = element_attribute(s, "to", ELEMENT_NONE);
    const element_form *before = &element_forms[from], *after = &element_forms[to];
    EXPECT(s, before->bits == after->bits && !before->specials && !after->specials,
           "frit does not read the bits of %s as %s", before->name, after->name);
    frit_tensor x = in_tensor(s, 0);
    frit_tensor code = element_is_float(from) ? encoded(x, before) : frit_cast(x, FRIT_I64);
    frit_tensor y = element_is_float(to) ? decoded(code, after) : wrapped(code, to);
    give_typed(s, 0, frit_cast(y, after->dtype), to);
}

const onnx_operator cast_operators[] = {
    {"Cast", cast, FOLDS | ANY_ELEMENT},
    {"CastLike", cast_like, FOLDS | ANY_ELEMENT},
    {"BitCast", bit_cast, ANY_ELEMENT},
    {0},
};

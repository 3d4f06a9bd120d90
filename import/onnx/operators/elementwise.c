// Arithmetic, comparisons and logic. They are right for the unsigned types that frit widens: those
// are wrapped after each step, and uint64 is ordered by flipping its top bit.
#include "import/onnx/operators/operators.h"

#include <math.h>

static void unary(onnx_step *s) {
    const item *x = in_item(s, 0), *folded = fold_elementwise(s, s->op->variant, x, x);
    if (folded)
        give_item(s, 0, folded);
    else
        give(s, 0, wrapped(s->op->unary(item_tensor(s, x)), x->type));
}

// frit_sign gives 0 for NaN.
static frit_tensor sign_or_nan(frit_tensor x) { return frit_where(frit_isnan(x), x, frit_sign(x)); }

static void is_infinite(onnx_step *s) {
    frit_tensor x = in_tensor(s, 0), found = frit_zeros(shape_of(s, x), FRIT_BOOL);
    if (int_attribute(s, "detect_positive", 1))
        found = frit_logical_or(found, frit_eq(x, frit_scalar(INFINITY)));
    if (int_attribute(s, "detect_negative", 1))
        found = frit_logical_or(found, frit_eq(x, frit_scalar(-INFINITY)));
    give(s, 0, found);
}

// uint64.

static frit_tensor top_bit(void) { return frit_scalar_int(INT64_MIN); }

static frit_tensor in_order(frit_tensor x, element type) {
    return type == ELEMENT_U64 ? frit_bitwise_xor(x, top_bit()) : x;
}

static frit_tensor unsigned_right_shift(frit_tensor x, frit_tensor count) {
    frit_tensor copies = frit_bitwise_right_shift(frit_bitwise_and(x, top_bit()), count);
    frit_tensor filled = frit_bitwise_left_shift(copies, frit_scalar_int(1));
    frit_tensor shifted = frit_bitwise_xor(frit_bitwise_right_shift(x, count), filled);
    frit_tensor past = frit_ne(frit_bitwise_and(count, frit_scalar_int(~63)), frit_scalar_int(0));
    return frit_where(past, frit_scalar_int(0), shifted);
}

// Half of x can be divided as signed. The quotient is then short by at most one.
static frit_tensor unsigned_quotient(frit_tensor x, frit_tensor y) {
    frit_tensor zero = frit_scalar_int(0), one = frit_scalar_int(1);
    frit_tensor half =
        frit_bitwise_and(frit_bitwise_right_shift(x, one), frit_scalar_int(INT64_MAX));
    frit_tensor q = frit_bitwise_left_shift(frit_trunc_divide(half, y), one);
    q = frit_where(frit_lt(y, zero), zero, q);
    frit_tensor rest = frit_sub(x, frit_mul(q, y));
    return frit_add(q, frit_ge(in_order(rest, ELEMENT_U64), in_order(y, ELEMENT_U64)));
}

// Two operands.

static frit_tensor combined(fold_op op, element type, frit_tensor x, frit_tensor y) {
    bool is_u64 = type == ELEMENT_U64;
    switch (op) {
    case FOLD_ADD: return wrapped(frit_add(x, y), type);
    case FOLD_SUB: return wrapped(frit_sub(x, y), type);
    case FOLD_MUL: return wrapped(frit_mul(x, y), type);
    case FOLD_DIV:
        return (element_is_float(type) ? frit_div
                : is_u64               ? unsigned_quotient
                                       : frit_trunc_divide)(x, y);
    case FOLD_REMAINDER:
        return is_u64 ? frit_sub(x, frit_mul(unsigned_quotient(x, y), y)) : frit_remainder(x, y);
    case FOLD_MIN: return in_order(frit_minimum(in_order(x, type), in_order(y, type)), type);
    case FOLD_MAX: return in_order(frit_maximum(in_order(x, type), in_order(y, type)), type);
    case FOLD_AND: return frit_bitwise_and(x, y);
    case FOLD_OR: return frit_bitwise_or(x, y);
    case FOLD_XOR: return frit_bitwise_xor(x, y);
    case FOLD_LESS: return frit_lt(in_order(x, type), in_order(y, type));
    case FOLD_AT_MOST: return frit_le(in_order(x, type), in_order(y, type));
    case FOLD_GREATER: return frit_gt(in_order(x, type), in_order(y, type));
    case FOLD_AT_LEAST: return frit_ge(in_order(x, type), in_order(y, type));
    default: return frit_eq(x, y);
    }
}

static const item *combine(const onnx_step *s, fold_op op, const item *x, const item *y) {
    EXPECT(s, x->type == y->type, "its operands are of %s and of %s", element_forms[x->type].name,
           element_forms[y->type].name);
    EXPECT(s, op >= FOLD_MIN || !element_forms[x->type].is_widened || !element_is_float(x->type),
           "frit does not compute it on %s", element_forms[x->type].name);
    const item *folded = fold_elementwise(s, op, x, y);
    return folded ? folded
                  : item_of(s, combined(op, x->type, item_tensor(s, x), item_tensor(s, y)),
                            op >= FOLD_EQUAL ? ELEMENT_BOOL : x->type);
}

static void binary(onnx_step *s) {
    EXPECT(s, !find_attribute(s, "axis"), "it broadcasts as before opset 7: convert the model");
    give_item(s, 0, combine(s, s->op->variant, in_item(s, 0), in_item(s, 1)));
}

static const item *combine_all(const onnx_step *s) {
    const item *total = in_item(s, 0);
    for (int i = 1; i < s->input_count; i++)
        total = combine(s, s->op->variant, total, in_item(s, i));
    return total;
}

static void variadic(onnx_step *s) { give_item(s, 0, combine_all(s)); }

static void mean(onnx_step *s) {
    give(s, 0, frit_div(item_tensor(s, combine_all(s)), frit_scalar(s->input_count)));
}

static void modulo(onnx_step *s) {
    if (int_attribute(s, "fmod", 0) && element_forms[in_item(s, 0)->type].is_signed)
        give(s, 0, frit_fmod(in_tensor(s, 0), in_tensor(s, 1)));
    else
        binary(s);
}

static void shift(onnx_step *s) {
    element type = in_item(s, 0)->type;
    frit_tensor x = in_tensor(s, 0), count = in_tensor(s, 1);
    if (choice_attribute(s, "direction", "RIGHT LEFT"))
        give(s, 0, wrapped(frit_bitwise_left_shift(x, count), type));
    else
        give(s, 0,
             (type == ELEMENT_U64 ? unsigned_right_shift : frit_bitwise_right_shift)(x, count));
}

// As a plain number, an exponent such as 2 needs no logarithm.
static void power(onnx_step *s) {
    const item *x = in_item(s, 0), *y = in_item(s, 1);
    frit_tensor base = item_tensor(s, x), exponent = item_tensor(s, y);
    EXPECT(s, !element_forms[x->type].is_widened, "frit does not compute it on %s",
           element_forms[x->type].name);
    if (element_is_float(x->type) && y->known && !y->known->is_size && count_in(s, y->shape) == 1 &&
        y->shape.count <= x->shape.count)
        exponent = frit_scalar(in_real(s, 1, 0));
    else if (element_is_float(x->type) != element_is_float(y->type))
        exponent =
            converted(s, exponent, y->type, element_is_float(x->type) ? x->type : ELEMENT_F64);
    give_rounded(s, 0, frit_pow(base, exponent));
}

static void choose(onnx_step *s) {
    const item *x = in_item(s, 1), *folded = fold_where(s, in_item(s, 0), x, in_item(s, 2));
    if (folded)
        give_item(s, 0, folded);
    else
        give_typed(s, 0, frit_where(in_tensor(s, 0), in_tensor(s, 1), in_tensor(s, 2)), x->type);
}

static void clip(onnx_step *s) {
    const item *x = in_item(s, 0), *y = x;
    frit_tensor bounds[2];
    for (int i = 0; i < 2; i++) {
        const char *name = i ? "max" : "min";
        bounds[i] = find_attribute(s, name) ? frit_scalar(real_attribute(s, name, 0))
                                            : in_optional(s, 1 + i);
        if (y && bounds[i].id)
            y = has_input(s, 1 + i)
                    ? fold_elementwise(s, i ? FOLD_MIN : FOLD_MAX, y, s->inputs[1 + i])
                    : NULL;
    }
    if (y)
        give_item(s, 0, y);
    else
        give(s, 0, frit_clamp(item_tensor(s, x), bounds[0], bounds[1]));
}

const onnx_operator elementwise_operators[] = {
    {"Abs", unary, FOLDS, FOLD_ABS, frit_abs},
    {"Neg", unary, FOLDS, FOLD_NEG, frit_neg},
    {"Floor", unary, FOLDS, FOLD_FLOOR, frit_floor},
    {"Ceil", unary, FOLDS, FOLD_CEIL, frit_ceil},
    {"Sqrt", unary, FOLDS, FOLD_SQRT, frit_sqrt},
    {"Reciprocal", unary, FOLDS, FOLD_RECIPROCAL, frit_reciprocal},
    {"Not", unary, FOLDS, FOLD_NOT, frit_logical_not},
    {"BitwiseNot", unary, ANY_ELEMENT, .unary = frit_bitwise_not},
    {"Round", unary, .unary = frit_round},
    {"Sign", unary, .unary = sign_or_nan},
    {"Exp", unary, .unary = frit_exp},
    {"Expm1", unary, .unary = frit_expm1},
    {"Log", unary, .unary = frit_log},
    {"Log1p", unary, .unary = frit_log1p},
    {"Sin", unary, .unary = frit_sin},
    {"Cos", unary, .unary = frit_cos},
    {"Tan", unary, .unary = frit_tan},
    {"Asin", unary, .unary = frit_asin},
    {"Acos", unary, .unary = frit_acos},
    {"Atan", unary, .unary = frit_atan},
    {"Sinh", unary, .unary = frit_sinh},
    {"Cosh", unary, .unary = frit_cosh},
    {"Tanh", unary, .unary = frit_tanh},
    {"Asinh", unary, .unary = frit_asinh},
    {"Acosh", unary, .unary = frit_acosh},
    {"Atanh", unary, .unary = frit_atanh},
    {"Erf", unary, .unary = frit_erf},
    {"Sigmoid", unary, .unary = frit_sigmoid},
    {"Relu", unary, .unary = frit_relu},
    {"Softsign", unary, .unary = frit_softsign},
    {"HardSwish", unary, .unary = frit_hardswish},
    {"Mish", unary, .unary = frit_mish},
    {"Det", unary, .unary = frit_det},
    {"IsNaN", unary, ANY_ELEMENT, .unary = frit_isnan},
    {"IsInf", is_infinite, ANY_ELEMENT},
    {"Add", binary, FOLDS | ANY_ELEMENT, FOLD_ADD},
    {"Sub", binary, FOLDS | ANY_ELEMENT, FOLD_SUB},
    {"Mul", binary, FOLDS | ANY_ELEMENT, FOLD_MUL},
    {"Div", binary, FOLDS | ANY_ELEMENT, FOLD_DIV},
    {"Mod", modulo, FOLDS | ANY_ELEMENT, FOLD_REMAINDER},
    {"And", binary, FOLDS, FOLD_AND},
    {"Or", binary, FOLDS, FOLD_OR},
    {"Xor", binary, FOLDS, FOLD_XOR},
    {"BitwiseAnd", binary, FOLDS | ANY_ELEMENT, FOLD_AND},
    {"BitwiseOr", binary, FOLDS | ANY_ELEMENT, FOLD_OR},
    {"BitwiseXor", binary, FOLDS | ANY_ELEMENT, FOLD_XOR},
    {"Equal", binary, FOLDS | ANY_ELEMENT, FOLD_EQUAL},
    {"Less", binary, FOLDS | ANY_ELEMENT, FOLD_LESS},
    {"LessOrEqual", binary, FOLDS | ANY_ELEMENT, FOLD_AT_MOST},
    {"Greater", binary, FOLDS | ANY_ELEMENT, FOLD_GREATER},
    {"GreaterOrEqual", binary, FOLDS | ANY_ELEMENT, FOLD_AT_LEAST},
    {"Min", variadic, FOLDS | ANY_ELEMENT, FOLD_MIN},
    {"Max", variadic, FOLDS | ANY_ELEMENT, FOLD_MAX},
    {"Sum", variadic, FOLDS, FOLD_ADD},
    {"Mean", mean, 0, FOLD_ADD},
    {"BitShift", shift, ANY_ELEMENT},
    {"Pow", power, ANY_ELEMENT},
    {"Where", choose, FOLDS | ANY_ELEMENT},
    {"Clip", clip, FOLDS},
    {0},
};

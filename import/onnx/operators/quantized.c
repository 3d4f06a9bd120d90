// Quantisation, with ONNX's rounding: halves go to the even integer, and then the result saturates.
// Products of integers are exact, in i32.
#include "import/onnx/operators/operators.h"

#include <math.h>

// The scale or zero point that is input `i`, shaped to be broadcast over a tensor of `shape`: one
// number, one for each position along `axis`, or one for each block of positions. It may be
// undefined.
static frit_tensor spread(const onnx_step *s, int i, frit_dims shape, int64_t axis, int64_t block) {
    if (!has_input(s, i))
        return FRIT_UNDEFINED;
    const item *given = in_item(s, i);
    if (count_in(s, given->shape) == 1)
        return item_tensor(s, item_reshaped(s, given, FRIT_NO_DIMS));
    int along = axis_in(s, axis, shape.count);
    if (block > 0)
        return frit_narrow(frit_repeat_interleave(in_tensor(s, i), block, along), along, 0,
                           shape.at[along]);
    return with_trailing_axes(s, in_tensor(s, i),
                              given->shape.count == 1 ? shape.count - 1 - along : 0);
}

static frit_tensor spread_as_told(const onnx_step *s, int i) {
    return spread(s, i, in_item(s, 0)->shape, int_attribute(s, "axis", 1),
                  int_attribute(s, "block_size", 0));
}

// `steps` is a float that counts quanta from the zero point.
static frit_tensor quantized(const onnx_step *s, frit_tensor steps, frit_tensor zero, element to) {
    const element_form *f = &element_forms[to];
    steps = f->bits > 16 ? frit_cast(steps, FRIT_F64) : in_full_precision(steps);
    if (element_is_float(to))
        return converted(s, plus_optional(steps, zero), element_of(frit_dtype_of(steps)), to);
    double count = ldexp(1, f->bits), lowest = f->is_signed ? -count / 2 : 0;
    steps = plus_optional(frit_round(steps), zero);
    return frit_cast(frit_clamp(steps, frit_scalar(lowest), frit_scalar(lowest + count - 1)),
                     f->dtype);
}

static frit_tensor centred(frit_tensor x, frit_tensor zero, frit_dtype dtype) {
    return zero.id ? frit_sub(frit_cast(x, dtype), frit_cast(zero, dtype)) : frit_cast(x, dtype);
}

static void quantize(onnx_step *s) {
    element to =
        has_input(s, 2) ? in_item(s, 2)->type : element_attribute(s, "output_dtype", ELEMENT_U8);
    element precision = element_attribute(s, "precision", in_item(s, 1)->type);
    frit_dtype dtype = element_is_float(precision) ? element_forms[precision].dtype : FRIT_F64;
    frit_tensor steps =
        frit_div(frit_cast(in_tensor(s, 0), dtype), frit_cast(spread_as_told(s, 1), dtype));
    give_typed(s, 0, quantized(s, steps, spread_as_told(s, 2), to), to);
}

static void dequantize(onnx_step *s) {
    element to = element_attribute(s, "output_dtype", in_item(s, 1)->type);
    bool is_wide =
        in_item(s, 0)->type == ELEMENT_I32; // Its difference is exact only as an integer.
    frit_tensor steps =
        centred(in_tensor(s, 0), spread_as_told(s, 2), is_wide ? FRIT_I32 : FRIT_F32);
    frit_tensor y = frit_mul(frit_cast(steps, FRIT_F32), frit_cast(spread_as_told(s, 1), FRIT_F32));
    give_typed(s, 0, frit_cast(y, element_forms[to].dtype), ELEMENT_NONE);
}

typedef struct dynamic_quanta {
    frit_tensor steps, scale, zero;
} dynamic_quanta;

// To u8, over a range that includes 0.
static dynamic_quanta quantized_by_range(const onnx_step *s, frit_tensor x) {
    frit_tensor none = frit_scalar(0);
    frit_tensor low = frit_clamp_max(frit_amin(x, FRIT_NO_DIMS, false), none);
    frit_tensor width = frit_sub(frit_clamp_min(frit_amax(x, FRIT_NO_DIMS, false), none), low);
    frit_tensor scale =
        frit_where(frit_eq(width, none), frit_scalar(1), frit_div(width, frit_scalar(255)));
    frit_tensor zero = quantized(s, frit_neg(frit_div(low, scale)), FRIT_UNDEFINED, ELEMENT_U8);
    return (dynamic_quanta){quantized(s, frit_div(x, scale), zero, ELEMENT_U8), scale, zero};
}

static void quantize_dynamically(onnx_step *s) {
    dynamic_quanta q = quantized_by_range(s, in_tensor(s, 0));
    give(s, 0, q.steps);
    give(s, 1, q.scale);
    give(s, 2, q.zero);
}

// Products.

// Input `i` less its zero point, which may have an entry for each position along `axis`.
static frit_tensor in_centred(const onnx_step *s, int i, int zero, int axis) {
    EXPECT(s, !element_is_float(in_item(s, i)->type), "frit does not compute it on floats");
    return centred(in_tensor(s, i), spread(s, zero, s->inputs[i]->shape, axis, 0), FRIT_I32);
}

static void integer_matmul(onnx_step *s) {
    give(s, 0, frit_matmul(in_centred(s, 0, 2, -2), in_centred(s, 1, 3, -1)));
}

static void integer_conv(onnx_step *s) {
    give(s, 0, convolved(s, in_centred(s, 0, 2, 1), in_centred(s, 1, 3, 0), FRIT_UNDEFINED));
}

// The inputs are each operand with its scale and zero point, and then those of the result.
static void give_requantized(onnx_step *s, frit_tensor sums, int first_axis, int second_axis) {
    frit_dims shape = shape_of(s, sums);
    frit_tensor scale = frit_mul(in_full_precision(spread(s, 1, shape, first_axis, 0)),
                                 spread(s, 4, shape, second_axis, 0));
    frit_tensor steps =
        frit_mul(frit_cast(sums, FRIT_F32), frit_div(scale, spread(s, 6, shape, first_axis, 0)));
    element to = in_item(s, 7)->type;
    give_typed(s, 0, quantized(s, steps, spread(s, 7, shape, first_axis, 0), to), to);
}

static void linear_matmul(onnx_step *s) {
    give_requantized(s, frit_matmul(in_centred(s, 0, 2, -2), in_centred(s, 3, 5, -1)), -2, -1);
}

static void linear_conv(onnx_step *s) {
    give_requantized(
        s, convolved(s, in_centred(s, 0, 2, 1), in_centred(s, 3, 5, 0), in_optional(s, 8)), 1, 1);
}

static void give_rescaled(onnx_step *s, frit_tensor sums, frit_tensor scale, int bias) {
    give(s, 0,
         plus_optional(frit_mul(frit_cast(sums, frit_dtype_of(scale)), scale),
                       in_optional(s, bias)));
}

static void integer_matmul_to_float(onnx_step *s) {
    frit_tensor scale = frit_mul(spread(s, 2, in_item(s, 0)->shape, -2, 0), in_tensor(s, 3));
    give_rescaled(s, frit_matmul(in_centred(s, 0, 4, -2), in_centred(s, 1, 5, -1)), scale, 6);
}

static void dynamic_matmul(onnx_step *s) {
    dynamic_quanta q = quantized_by_range(s, in_tensor(s, 0));
    frit_tensor sums = frit_matmul(centred(q.steps, q.zero, FRIT_I32), in_centred(s, 1, 3, -1));
    give_rescaled(s, sums, frit_mul(q.scale, in_tensor(s, 2)), 4);
}

// Packed codes.

// The last axis of the u8 tensor `bytes` as codes of `bits` bits, from the low ones up.
static frit_tensor codes_of(frit_tensor bytes, int64_t bits) {
    frit_tensor shifted =
        frit_bitwise_right_shift(frit_unsqueeze(bytes, -1), frit_arange_int(0, 8, bits, FRIT_U8));
    return frit_flatten(frit_bitwise_and(shifted, frit_scalar_int((1 << bits) - 1)), -2, -1);
}

// The weight [N, K] from its codes [N, blocks, codes of a block]. Where it can, it stays packed.
static frit_tensor weight_of_codes(const onnx_step *s, frit_tensor codes, int64_t bits,
                                   frit_tensor scales, frit_tensor zeros) {
    frit_tensor levels = frit_flatten(codes, 1, 2);
    if (bits > 1 && shape_of(s, levels).at[1] % 32 == 0)
        return frit_quantized_from_levels(levels, (int)bits, scales, zeros);
    zeros = zeros.id ? frit_unsqueeze(zeros, 2) : frit_scalar_int(1 << (bits - 1));
    return frit_flatten(frit_mul(centred(codes, zeros, FRIT_F32), frit_unsqueeze(scales, 2)), 1, 2);
}

// The weight is [N, blocks, bytes of a block], with a scale and a zero point for each block.
static void matmul_of_codes(onnx_step *s) {
    int64_t depth = positive_attribute(s, "K", 0), width = positive_attribute(s, "N", 0);
    int64_t bits = positive_attribute(s, "bits", 4),
            blocks = over_up(s, depth, positive_attribute(s, "block_size", 0));
    EXPECT(s, bits <= 8 && 8 % bits == 0, "frit does not take codes of %d bits", (int)bits);
    EXPECT(s, !has_input(s, 4), "frit does not take g_idx");
    frit_tensor zeros = FRIT_UNDEFINED;
    if (has_input(s, 3)) {
        zeros = frit_reshape(in_tensor(s, 3), FRIT_DIMS(width, -1));
        if (s->inputs[3]->type == ELEMENT_U8)
            zeros = frit_narrow(codes_of(zeros, bits), 1, 0, blocks);
    }
    frit_tensor codes = codes_of(frit_reshape(in_tensor(s, 1), FRIT_DIMS(width, blocks, -1)), bits);
    frit_tensor scales = frit_reshape(in_tensor(s, 2), FRIT_DIMS(width, blocks));
    frit_tensor weight = frit_narrow(weight_of_codes(s, codes, bits, scales, zeros), 1, 0, depth);
    give_rounded(s, 0,
                 frit_linear(in_full_precision(in_tensor(s, 0)), weight,
                             in_full_precision(in_optional(s, 5))));
}

// Pack and Unpack. Groups of digits are numbers, and the bits of those run on from word to word.
typedef struct packing {
    int64_t radix, group;
    int bits; // of a group
    int axis;
} packing;

static packing packing_of(const onnx_step *s) {
    int64_t bits = int_attribute(s, "bits", 0), codes = 1;
    EXPECT(s, bits >= 0 && bits <= 8, "a code has from 1 to 8 bits");
    packing p = {bits ? 1 << bits : positive_attribute(s, "radix", 0),
                 positive_attribute(s, "group_size", 1),
                 .axis = axis_attribute(s, "axis", -1, in_item(s, 0)->shape.count)};
    for (int i = 0; i < p.group; i++)
        EXPECT(s, p.radix > 1 && !__builtin_mul_overflow(codes, p.radix, &codes),
               "a group needs from 1 to 63 bits");
    p.bits = 64 - __builtin_clzll((uint64_t)codes - 1);
    return p;
}

static frit_tensor place_values(int64_t radix, int64_t count) {
    int64_t values[64] = {1};
    for (int i = 1; i < count; i++)
        values[i] = values[i - 1] * radix;
    return frit_from_data(values, FRIT_DIMS(count), FRIT_I64);
}

// Each element of the last axis as `count` digits, the lowest first, and the other way round.
static frit_tensor to_digits(frit_tensor x, int64_t radix, int64_t count) {
    x = frit_floor_divide(frit_unsqueeze(x, -1), place_values(radix, count));
    return frit_flatten(frit_remainder(x, frit_scalar_int(radix)), -2, -1);
}

static frit_tensor from_digits(const onnx_step *s, frit_tensor x, int64_t radix, int64_t count) {
    frit_dims shape = shape_of(s, x);
    int64_t length = shape.at[shape.count - 1],
            numbers = shape.at[shape.count - 1] = over_up(s, length, count);
    append(s, &shape, count);
    x = frit_pad(x, FRIT_DIMS(0, minus(s, times(s, numbers, count), length)), FRIT_PAD_CONSTANT,
                 FRIT_UNDEFINED);
    return frit_sum(frit_mul(frit_reshape(x, shape), place_values(radix, count)), FRIT_DIMS(-1),
                    false);
}

static void pack(onnx_step *s) {
    packing p = packing_of(s);
    element to = element_attribute(s, "output_type", ELEMENT_U8);
    EXPECT(s, to == ELEMENT_U8 || to == ELEMENT_U32, "its words must be uint8 or uint32");
    frit_tensor groups =
        from_digits(s, frit_transpose(in_tensor(s, 0), p.axis, -1), p.radix, p.group);
    frit_tensor words = from_digits(s, to_digits(groups, 2, p.bits), 2, element_forms[to].bits);
    give_typed(s, 0, frit_cast(frit_transpose(words, p.axis, -1), element_forms[to].dtype), to);
}

static void unpack(onnx_step *s) {
    packing p = packing_of(s);
    element from = s->inputs[0]->type;
    EXPECT(s, from == ELEMENT_U8 || from == ELEMENT_U32, "its words must be uint8 or uint32");
    frit_tensor bits =
        to_digits(frit_transpose(in_tensor(s, 0), p.axis, -1), 2, element_forms[from].bits);
    frit_tensor codes = frit_narrow(to_digits(from_digits(s, bits, 2, p.bits), p.radix, p.group),
                                    -1, 0, in_int(s, 1, -1));
    give_typed(s, 0, frit_cast(frit_transpose(codes, p.axis, -1), FRIT_U8), ELEMENT_U8);
}

const onnx_operator quantized_operators[] = {
    {"QuantizeLinear", quantize, ANY_ELEMENT},
    {"DequantizeLinear", dequantize, ANY_ELEMENT},
    {"DynamicQuantizeLinear", quantize_dynamically},
    {"MatMulInteger", integer_matmul},
    {"ConvInteger", integer_conv},
    {"QLinearMatMul", linear_matmul},
    {"QLinearConv", linear_conv},
    {"Pack", pack},
    {"Unpack", unpack, ANY_ELEMENT},
    {"com.microsoft.QuantizeLinear", quantize, ANY_ELEMENT},
    {"com.microsoft.DequantizeLinear", dequantize, ANY_ELEMENT},
    {"com.microsoft.MatMulIntegerToFloat", integer_matmul_to_float},
    {"com.microsoft.DynamicQuantizeMatMul", dynamic_matmul},
    {"com.microsoft.MatMulNBits", matmul_of_codes},
    {0},
};

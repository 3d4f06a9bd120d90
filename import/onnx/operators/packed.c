// Codes of a few bits each, packed into bytes or words.
#include "import/onnx/operators/operators.h"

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

// Rows are gathered first, so that only they are decoded. In a u8 table the codes are packed.
static void gather_of_codes(onnx_step *s) {
    const item *table = in_item(s, 0);
    int64_t bits = table->type == ELEMENT_U8 ? positive_attribute(s, "bits", 4) : 8;
    int rank = table->shape.count;
    EXPECT(s,
           bits <= 8 && 8 % bits == 0 && rank > 1 &&
               axis_attribute(s, "gather_axis", 0, rank) == 0 &&
               axis_attribute(s, "quantize_axis", 1, rank) == rank - 1,
           "frit gathers along the first axis, with blocks along the last");
    frit_subscript rows = {FRIT_SUBSCRIPT_TENSOR, .tensor = in_tensor(s, 1)};
    frit_tensor parts[3] = {0}; // codes, scales and zero points
    for (int i = 0; i < 2 + has_input(s, 3); i++) {
        parts[i] = frit_index(in_tensor(s, i ? i + 1 : 0), &rows, 1);
        parts[i] = i != 1 && bits < 8 ? codes_of(parts[i], bits) : parts[i];
        if (i)
            parts[i] = frit_narrow(
                frit_repeat_interleave(parts[i], positive_attribute(s, "block_size", 128), -1), -1,
                0, frit_size(parts[0], -1));
    }
    if (!has_input(s, 3) && table->type == ELEMENT_U8)
        parts[2] = frit_scalar_int(1 << (bits - 1));
    give_typed(s, 0, frit_mul(centred(parts[0], parts[2], frit_dtype_of(parts[1])), parts[1]),
               ELEMENT_NONE);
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

const onnx_operator packed_operators[] = {
    {"Pack", pack},
    {"Unpack", unpack, ANY_ELEMENT},
    {"com.microsoft.MatMulNBits", matmul_of_codes},
    {"com.microsoft.GatherBlockQuantized", gather_of_codes, ANY_ELEMENT},
    {0},
};

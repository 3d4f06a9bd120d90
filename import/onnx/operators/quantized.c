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

frit_tensor centred(frit_tensor x, frit_tensor zero, frit_dtype dtype) {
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

static void quantized_gemm(onnx_step *s) {
    frit_tensor a = in_centred(s, 0, 2, 0), b = in_centred(s, 3, 5, !int_attribute(s, "transB", 0));
    a = int_attribute(s, "transA", 0) ? frit_transpose(a, 0, 1) : a;
    b = int_attribute(s, "transB", 0) ? frit_transpose(b, 0, 1) : b;
    frit_tensor scale =
        scaled(frit_mul(in_tensor(s, 1), in_tensor(s, 4)), real_attribute(s, "alpha", 1));
    frit_tensor y = frit_mul(plus_optional(frit_matmul(a, b), in_optional(s, 6)),
                             has_input(s, 7) ? frit_div(scale, in_tensor(s, 7)) : scale);
    give(s, 0, has_input(s, 7) ? quantized(s, y, in_tensor(s, 8), in_item(s, 8)->type) : y);
}

// ONNX Runtime's operators on quantised tensors. Each operand comes with its scale and zero point,
// and those of the result come last.

static frit_tensor in_dequantized(const onnx_step *s, int i) {
    return frit_mul(centred(in_tensor(s, i), in_optional(s, i + 2), FRIT_F32), in_tensor(s, i + 1));
}

enum { SUM, PRODUCT, SIGMOID, LEAKY_RELU, MEAN };

static void on_dequantized(onnx_step *s) {
    frit_tensor y = in_dequantized(s, 0);
    int last = s->op->variant <= PRODUCT ? 6 : 3, rank = s->inputs[0]->shape.count;
    bool ends_in_channels = int_attribute(s, "channels_last", 0);
    if (s->op->variant <= PRODUCT)
        y = (s->op->variant == SUM ? frit_add : frit_mul)(y, in_dequantized(s, 3));
    else if (s->op->variant == MEAN)
        y = rank > 2 ? frit_mean(y, axes_from(2 - ends_in_channels, rank - ends_in_channels), true)
                     : y;
    else
        y = s->op->variant == SIGMOID ? frit_sigmoid(y)
                                      : frit_leaky_relu(y, real_attribute(s, "alpha", 0.01F));
    give(s, 0,
         quantized(s, frit_div(y, in_tensor(s, last)), in_optional(s, last + 1),
                   s->inputs[0]->type));
}

const onnx_operator quantized_operators[] = {
    {"QuantizeLinear", quantize, ANY_ELEMENT},
    {"DequantizeLinear", dequantize, ANY_ELEMENT},
    {"DynamicQuantizeLinear", quantize_dynamically},
    {"MatMulInteger", integer_matmul},
    {"ConvInteger", integer_conv},
    {"QLinearMatMul", linear_matmul},
    {"QLinearConv", linear_conv},
    {"com.microsoft.QuantizeLinear", quantize, ANY_ELEMENT},
    {"com.microsoft.DequantizeLinear", dequantize, ANY_ELEMENT},
    {"com.microsoft.MatMulIntegerToFloat", integer_matmul_to_float},
    {"com.microsoft.DynamicQuantizeMatMul", dynamic_matmul},
    {"com.microsoft.QGemm", quantized_gemm},
    {"com.microsoft.QLinearAdd", on_dequantized, 0, SUM},
    {"com.microsoft.QLinearMul", on_dequantized, 0, PRODUCT},
    {"com.microsoft.QLinearSigmoid", on_dequantized, 0, SIGMOID},
    {"com.microsoft.QLinearLeakyRelu", on_dequantized, 0, LEAKY_RELU},
    {"com.microsoft.QLinearGlobalAveragePool", on_dequantized, 0, MEAN},
    {0},
};

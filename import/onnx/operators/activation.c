// Activations that have settings, and the softmaxes. Each computes f16 and bf16 in f32.
#include "import/onnx/operators/operators.h"

static frit_tensor operand(const onnx_step *s) { return in_full_precision(in_tensor(s, 0)); }

static void leaky_relu(onnx_step *s) {
    give(s, 0, frit_leaky_relu(in_tensor(s, 0), real_attribute(s, "alpha", 0.01F)));
}

static void parametric_relu(onnx_step *s) {
    frit_tensor x = in_tensor(s, 0), slope = in_tensor(s, 1);
    if (s->opset < 7 && s->inputs[1]->shape.count == 1) // Then it is by channel.
        slope = with_trailing_axes(s, slope, s->inputs[0]->shape.count - 2);
    give(s, 0, frit_where(frit_lt(x, frit_scalar_int(0)), frit_mul(x, slope), x));
}

static void thresholded_relu(onnx_step *s) {
    frit_tensor x = in_tensor(s, 0), least = frit_scalar(real_attribute(s, "alpha", 1));
    give(s, 0, frit_where(frit_gt(x, least), x, frit_scalar_int(0)));
}

static void elu(onnx_step *s) {
    give(s, 0, frit_elu(in_tensor(s, 0), real_attribute(s, "alpha", 1)));
}

static void celu(onnx_step *s) {
    give(s, 0, frit_celu(in_tensor(s, 0), real_attribute(s, "alpha", 1)));
}

static void selu(onnx_step *s) {
    frit_tensor y = frit_elu(operand(s), real_attribute(s, "alpha", 1.67326319217681884765625));
    give_rounded(s, 0, scaled(y, real_attribute(s, "gamma", 1.05070102214813232421875)));
}

static void hard_sigmoid(onnx_step *s) {
    frit_tensor line = frit_add(scaled(operand(s), real_attribute(s, "alpha", 0.2F)),
                                frit_scalar(real_attribute(s, "beta", 0.5)));
    give_rounded(s, 0, frit_clamp(line, frit_scalar(0), frit_scalar(1)));
}

// Past 40, even an f64 cannot tell it from x.
static void softplus(onnx_step *s) { give(s, 0, frit_softplus(in_tensor(s, 0), 1, 40)); }

static void shrink(onnx_step *s) {
    frit_tensor x = operand(s), bias = frit_scalar(real_attribute(s, "bias", 0));
    double limit = real_attribute(s, "lambd", 0.5);
    frit_tensor high =
        frit_where(frit_gt(x, frit_scalar(limit)), frit_sub(x, bias), frit_scalar(0));
    give_rounded(s, 0, frit_where(frit_lt(x, frit_scalar(-limit)), frit_add(x, bias), high));
}

// What the second input is to Gelu and Swish, if there is one.
enum { GATED, BIASED, BIASED_AND_APPROXIMATE };

static frit_tensor gated(const onnx_step *s, frit_tensor y) {
    return s->op->variant == GATED && has_input(s, 1) ? frit_mul(y, in_tensor(s, 1)) : y;
}

static void gelu(onnx_step *s) {
    frit_tensor x =
        s->op->variant == GATED ? operand(s) : plus_optional(operand(s), in_optional(s, 1));
    bool is_approximate =
        s->op->variant == BIASED_AND_APPROXIMATE || choice_attribute(s, "approximate", "none tanh");
    give_rounded(s, 0, gated(s, (is_approximate ? frit_gelu_tanh : frit_gelu)(x)));
}

static frit_tensor swished(const onnx_step *s, double usual_alpha) {
    frit_tensor x = operand(s);
    double alpha = real_attribute(s, "alpha", usual_alpha);
    return alpha == 1 ? frit_silu(x) : frit_mul(x, frit_sigmoid(scaled(x, alpha)));
}

static void swish(onnx_step *s) { give_rounded(s, 0, gated(s, swished(s, 1))); }
static void quick_gelu(onnx_step *s) { give_rounded(s, 0, swished(s, 1.702F)); }

// The largest term of the sum is 1, and would swamp small ones. So it is left to log1p.
frit_tensor fine_log_softmax(frit_tensor x, int axis) {
    frit_dims along = FRIT_DIMS(axis);
    if (frit_numel(x) == 0)
        return x;
    x = in_full_precision(x);
    x = frit_sub(x, frit_detach(frit_amax(x, along, true)));
    frit_tensor peaks = frit_cast(frit_eq(x, frit_scalar(0)), frit_dtype_of(x));
    frit_tensor ties = frit_sub(frit_sum(peaks, along, true), frit_scalar(1));
    return frit_sub(
        x, frit_log1p(frit_add(frit_sum(frit_sub(frit_exp(x), peaks), along, true), ties)));
}

enum { SOFT, LOGARITHMIC, HARD };

// Before opset 13, all the axes from `axis` on count as one.
static void softmax(onnx_step *s) {
    frit_dims shape = in_item(s, 0)->shape;
    int axis = axis_attribute(s, "axis", s->opset < 13 ? 1 : -1, shape.count);
    frit_tensor x = in_tensor(s, 0), y;
    bool flattens = s->opset < 13 && axis < shape.count - 1;
    x = flattens ? frit_flatten(x, axis, -1) : x;
    if (s->op->variant == HARD) {
        frit_dims sizes = shape_of(s, x);
        y = frit_eq(frit_argmax(x, FRIT_DIMS(axis), true),
                    positions_along(s, sizes.at[axis], sizes.count - 1 - axis));
    } else {
        y = (s->op->variant == SOFT ? frit_softmax : fine_log_softmax)(x, axis);
    }
    give_rounded(s, 0, flattens ? frit_reshape(y, shape) : y);
}

const onnx_operator activation_operators[] = {
    {"LeakyRelu", leaky_relu},
    {"PRelu", parametric_relu},
    {"ThresholdedRelu", thresholded_relu},
    {"Elu", elu},
    {"Celu", celu},
    {"Selu", selu},
    {"HardSigmoid", hard_sigmoid},
    {"Softplus", softplus},
    {"Shrink", shrink},
    {"Gelu", gelu},
    {"GeGLU", gelu},
    {"Swish", swish},
    {"SwiGLU", swish},
    {"Softmax", softmax, 0, SOFT},
    {"LogSoftmax", softmax, 0, LOGARITHMIC},
    {"Hardmax", softmax, 0, HARD},
    {"com.microsoft.Gelu", gelu},
    {"com.microsoft.BiasGelu", gelu, 0, BIASED},
    {"com.microsoft.FastGelu", gelu, 0, BIASED_AND_APPROXIMATE},
    {"com.microsoft.QuickGelu", quick_gelu},
    {0},
};

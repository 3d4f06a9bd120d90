// Products, normalisations and losses.
#include "import/onnx/operators/operators.h"

static frit_tensor operand(const onnx_step *s, int i) { return in_full_precision(in_tensor(s, i)); }

static frit_tensor transposed_if(const onnx_step *s, int i, const char *flag) {
    frit_tensor x = in_tensor(s, i);
    return int_attribute(s, flag, 0) && frit_dim(x) > 1 ? frit_transpose(x, -1, -2) : x;
}

static void matmul(onnx_step *s) { give(s, 0, frit_matmul(in_tensor(s, 0), in_tensor(s, 1))); }

static void gemm(onnx_step *s) {
    EXPECT(s, !int_attribute(s, "transBatchA", 0) && !int_attribute(s, "transBatchB", 0),
           "frit does not transpose its batch axes");
    frit_tensor y = frit_matmul(transposed_if(s, 0, "transA"), transposed_if(s, 1, "transB"));
    double beta = real_attribute(s, "beta", 1);
    y = scaled(y, real_attribute(s, "alpha", 1));
    give_rounded(s, 0, has_input(s, 2) && beta ? frit_add(y, scaled(in_tensor(s, 2), beta)) : y);
}

static void grouped_matmul(onnx_step *s) {
    frit_dims tokens = in_shape(s, 0, 2), groups = in_shape(s, 2, 2);
    frit_subscript chosen = {FRIT_SUBSCRIPT_TENSOR, .tensor = in_tensor(s, 2)};
    frit_tensor weights = frit_index(in_full_precision(transposed_if(s, 1, "transB")), &chosen, 1);
    frit_tensor rows = frit_reshape(operand(s, 0), FRIT_DIMS(groups.at[0], 1, 1, tokens.at[1]));
    frit_tensor y = frit_select(frit_matmul(rows, weights), 2, 0);
    give_rounded(s, 0, has_input(s, 3) ? frit_add(y, frit_index(in_tensor(s, 3), &chosen, 1)) : y);
}

static void einsum(onnx_step *s) {
    const onnx_attribute *equation = required_attribute(s, "equation");
    frit_tensor *operands = NEW_ARRAY(s->arena, frit_tensor, s->input_count);
    for (int i = 0; i < s->input_count; i++)
        operands[i] = in_tensor(s, i);
    give_rounded(s, 0,
                 frit_einsum(equation->strings.count ? equation->strings.at[0] : "", operands,
                             s->input_count));
}

// Normalisations.

static double epsilon(const onnx_step *s) { return real_attribute(s, "epsilon", 1e-5F); }

static frit_tensor inverse_deviation(frit_tensor centred, frit_dims axes, double eps) {
    return frit_rsqrt(frit_add(frit_mean(frit_square(centred), axes, true), frit_scalar(eps)));
}

// The parameter that is input `i`, to be broadcast along the channels of the first input.
static frit_tensor by_channel(const onnx_step *s, int i) {
    const item *x = in_item(s, 0), *parameter = in_item(s, i);
    return with_trailing_axes(s, operand(s, i), x->shape.count - 1 - parameter->shape.count);
}

static frit_tensor like_operand(const onnx_step *s, int i) {
    return frit_cast(in_tensor(s, i), frit_dtype_of(operand(s, 0)));
}

static void give_moved(onnx_step *s, int i, frit_tensor toward) {
    frit_tensor old = in_tensor(s, 2 + i),
                rate = frit_scalar(1 - real_attribute(s, "momentum", 0.9F));
    give(s, i,
         frit_lerp(old, frit_cast(frit_reshape(toward, shape_of(s, old)), frit_dtype_of(old)),
                   rate));
}

static void batch_norm(onnx_step *s) {
    frit_tensor x = operand(s, 0), mean = by_channel(s, 3), variance = by_channel(s, 4);
    bool trains = s->opset >= 14 ? int_attribute(s, "training_mode", 0) : wants_output(s, 1);
    int rank = s->inputs[0]->shape.count;
    if (!trains && rank > 1 && s->inputs[3]->shape.count == 1) {
        give_rounded(s, 0,
                     frit_batch_norm(x, like_operand(s, 3), like_operand(s, 4), like_operand(s, 1),
                                     like_operand(s, 2), false, 0, epsilon(s)));
        return;
    }
    if (trains) {
        frit_dims axes = axes_from(2, rank);
        append(s, &axes, 0);
        give_moved(s, 1, mean = frit_mean(x, axes, true));
        give_moved(s, 2, variance = frit_var(x, axes, 0, true));
    }
    frit_tensor scale =
        frit_mul(by_channel(s, 1), frit_rsqrt(frit_add(variance, frit_scalar(epsilon(s)))));
    give_rounded(s, 0, frit_add(frit_mul(frit_sub(x, mean), scale), by_channel(s, 2)));
}

// An instance is a group of one channel. In opset 18 the scale and the bias are by group.
static void group_norm(onnx_step *s) {
    frit_dims shape = in_item(s, 0)->shape;
    int64_t channels = shape.at[axis_in(s, 1, shape.count)];
    int64_t groups =
        find_attribute(s, "num_groups") ? positive_attribute(s, "num_groups", 0) : channels;
    int64_t repeats = over(s, channels, in_shape(s, 1, 1).at[0]);
    give_rounded(s, 0,
                 frit_group_norm(
                     operand(s, 0), groups, frit_repeat_interleave(like_operand(s, 1), repeats, 0),
                     frit_repeat_interleave(like_operand(s, 2), repeats, 0), epsilon(s)));
}

enum { CENTRED = 1, SKIPS = 2 };

// With SKIPS, it first adds a second input and an optional bias, and also gives that sum.
static void layer_norm(onnx_step *s) {
    bool centres = s->op->variant & CENTRED, skips = s->op->variant & SKIPS;
    frit_tensor x = operand(s, 0);
    if (skips) {
        x = plus_optional(frit_add(x, in_tensor(s, 1)), in_optional(s, 3 + centres));
        give_rounded(s, 3, x);
    }
    frit_dims shape = shape_of(s, x), normalised = {0};
    int axis = axis_attribute(s, "axis", -1, shape.count);
    double eps = real_attribute(s, "epsilon", skips ? 1e-12F : 1e-5F);
    append_part(s, &normalised, shape, axis, shape.count);
    frit_tensor y = centres ? frit_layer_norm(x, normalised, FRIT_UNDEFINED, FRIT_UNDEFINED, eps)
                            : frit_rms_norm(x, normalised, FRIT_UNDEFINED, eps);
    y = frit_mul(y, in_tensor(s, 1 + skips));
    y = centres ? plus_optional(y, in_optional(s, 2 + skips)) : y;
    give(s, 0, frit_cast(y, element_forms[s->inputs[centres || skips ? 0 : 1]->type].dtype));
    if (!wants_output(s, 1) && !wants_output(s, 2))
        return;
    frit_dims axes = axes_from(axis, shape.count);
    frit_dtype stashed = element_forms[element_attribute(s, "stash_type", ELEMENT_F32)].dtype;
    frit_tensor mean =
        centres ? frit_mean(x, axes, true) : frit_zeros_like(frit_mean(x, axes, true));
    give(s, 1, frit_cast(mean, stashed));
    give(s, 1 + (centres || skips),
         frit_cast(inverse_deviation(frit_sub(x, mean), axes, eps), stashed));
}

// BERT's first layer. It also gives the lengths that its mask has, and the sum before normalising.
static void embedded_layer_norm(onnx_step *s) {
    frit_dims ids = in_shape(s, 0, 2);
    frit_tensor positions = has_input(s, 8) ? in_tensor(s, 8) : positions_along(s, ids.at[1], 0);
    frit_tensor x = frit_add(frit_embedding(in_tensor(s, 0), in_tensor(s, 2)),
                             frit_embedding(positions, in_tensor(s, 3)));
    x = has_input(s, 1) ? frit_add(x, frit_embedding(in_tensor(s, 1), in_tensor(s, 4))) : x;
    give(s, 0,
         frit_layer_norm(x, in_shape(s, 5, 1), in_tensor(s, 5), in_tensor(s, 6),
                         real_attribute(s, "epsilon", 1e-12F)));
    give(s, 1,
         has_input(s, 7)
             ? frit_cast(frit_count_nonzero(in_tensor(s, 7), FRIT_DIMS(1), false), FRIT_I32)
             : frit_zeros(FRIT_DIMS(ids.at[0]), FRIT_I32));
    give(s, 2, x);
}

static void mean_variance_norm(onnx_step *s) {
    frit_dims axes =
        find_attribute(s, "axes") ? dims_of(s, ints_attribute(s, "axes")) : FRIT_DIMS(0, 2, 3);
    frit_tensor x = operand(s, 0), eps = frit_scalar(real_attribute(s, "epsilon", 1e-9F));
    give_rounded(
        s, 0,
        frit_div(frit_sub(x, frit_mean(x, axes, true)), frit_add(frit_std(x, axes, 0, true), eps)));
}

static void lp_norm(onnx_step *s) {
    frit_tensor x = operand(s, 0), zero = frit_scalar(0);
    frit_dims axis = FRIT_DIMS(axis_attribute(s, "axis", -1, s->inputs[0]->shape.count));
    frit_tensor norm = frit_norm(x, (double)positive_attribute(s, "p", 2), axis, true);
    give_rounded(s, 0, frit_where(frit_eq(norm, zero), zero, frit_div(x, norm)));
}

// A window of even size leans the other way from PyTorch's.
static void local_response_norm(onnx_step *s) {
    int64_t size = positive_attribute(s, "size", 0);
    frit_tensor x = size % 2 ? in_tensor(s, 0) : frit_flip(in_tensor(s, 0), FRIT_DIMS(1));
    x = frit_local_response_norm(x, size, real_attribute(s, "alpha", 1e-4F),
                                 real_attribute(s, "beta", 0.75), real_attribute(s, "bias", 1));
    give(s, 0, size % 2 ? x : frit_flip(x, FRIT_DIMS(1)));
}

// Losses.

enum { OF_LOGARITHMS, OF_SCORES };

static void class_loss(onnx_step *s) {
    frit_tensor x =
        s->op->variant == OF_SCORES ? fine_log_softmax(operand(s, 0), 1) : operand(s, 0);
    frit_class_loss_options options = {
        .weight = in_full_precision(in_optional(s, 2)),
        .reduction = choice_attribute(s, "reduction", "mean sum none"),
        .has_ignore_index = true,
        .ignore_index = int_attribute(s, "ignore_index", INT64_MIN),
    };
    give_rounded(s, 0, frit_nll_loss(x, frit_cast(in_tensor(s, 1), FRIT_I64), &options));
    give_rounded(s, 1, x);
}

const onnx_operator layer_operators[] = {
    {"MatMul", matmul},
    {"Gemm", gemm},
    {"GroupedMatMul", grouped_matmul},
    {"Einsum", einsum},
    {"BatchNormalization", batch_norm},
    {"InstanceNormalization", group_norm},
    {"GroupNormalization", group_norm},
    {"LayerNormalization", layer_norm, 0, CENTRED},
    {"RMSNormalization", layer_norm},
    {"SimplifiedLayerNormalization", layer_norm},
    {"MeanVarianceNormalization", mean_variance_norm},
    {"LpNormalization", lp_norm},
    {"LRN", local_response_norm},
    {"NegativeLogLikelihoodLoss", class_loss, 0, OF_LOGARITHMS},
    {"SoftmaxCrossEntropyLoss", class_loss, 0, OF_SCORES},
    {"com.microsoft.FusedMatMul", gemm},
    {"com.microsoft.SkipLayerNormalization", layer_norm, 0, CENTRED | SKIPS},
    {"com.microsoft.SkipSimplifiedLayerNormalization", layer_norm, 0, SKIPS},
    {"com.microsoft.EmbedLayerNormalization", embedded_layer_norm},
    {0},
};

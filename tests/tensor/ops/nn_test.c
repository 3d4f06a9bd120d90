// The functions of neural networks, on examples small enough to work out directly.
#include "tests/tensor/ops/examples.h"

#define CONV(...) (&(frit_conv_options){__VA_ARGS__})
#define POOL(...) (&(frit_pool_options){__VA_ARGS__})
#define LOSS(...) (&(frit_class_loss_options){__VA_ARGS__})
#define ATTENTION(q, k, v, ...)                                                                    \
    frit_scaled_dot_product_attention((q), (k), (v), &(frit_attention_options){__VA_ARGS__})

LAZY_TEST(nn, activations_hold_far_from_zero) {
    frit_tensor x = F32S(-200, 1, 200);
    example table[] = {
        IS(frit_relu(F32S(-1, 2, NAN)), 0, 2, NAN),
        NEAR(frit_silu(x), 0, 1 / (1 + exp(-1)), 200),
        NEAR(frit_gelu(x), 0, (1 + erf(M_SQRT1_2)) / 2, 200),
        NEAR(frit_gelu_tanh(x), 0, (1 + tanh(sqrt(2 / M_PI) * 1.044715)) / 2, 200),
        NEAR(frit_logsigmoid(x), -200, -log1p(exp(-1)), 0),
        NEAR(frit_softplus(x, 2, 20), 0, log1p(exp(2)) / 2, 200),
        NEAR(frit_elu(x, 3), -3, 1, 200),
        NEAR(frit_leaky_relu(x, 0.1), -20, 1, 200),
    };
    EXPECT_ALL(table);
}

LAZY_TEST(nn, normalisations_standardise_their_axes) {
    frit_tensor x = SHAPED(F32S(1, 3, 5, 11), 2, 2), w = F32S(1, 2), b = F32S(10, 20);
    frit_tensor mean = F32S(0, 0), variance = F32S(2, 2);
    example table[] = {
        NEAR(frit_layer_norm(x, FRIT_DIMS(2), w, b, 0), 9, 22, 9, 22),
        NEAR(frit_rms_norm(F32S(1, 7), FRIT_DIMS(2), w, -1), 0.2, 2.8),
        NEAR(frit_group_norm(SHAPED(x, 1, 2, 2), 2, w, NONE, 0), -1, 1, -2, 2),
        NEAR(frit_batch_norm(x, F32S(1, 1), F32S(3, 15), NONE, b, false, 0.1, 1), 10, 20.5, 12,
             22.5),
        NEAR(frit_batch_norm(x, mean, variance, w, NONE, true, 0.5, 0), -1, -2, 1, 2),
        NEAR(mean, 1.5, 3.5),
        NEAR(variance, 5, 17),
    };
    EXPECT_ALL(table);
}

LAZY_TEST(nn, losses_weigh_ignore_and_smooth) {
    frit_tensor logits = SHAPED(F32S(0, log(3), 5, 5), 2, 2), labels = I64S(1, 0);
    double quarter = log(4), most = log(4.0 / 3);
    frit_reduction none = FRIT_REDUCTION_NONE;
    example table[] = {
        NEAR(frit_cross_entropy(logits, labels, NULL), (most + M_LN2) / 2),
        NEAR(frit_cross_entropy(logits, I64S(0, -100), NULL), quarter),
        NEAR(frit_cross_entropy(logits, labels, LOSS(.reduction = none, .has_ignore_index = true)),
             most, 0),
        NEAR(frit_cross_entropy(logits, labels, LOSS(.weight = F32S(1, 3))),
             (3 * most + M_LN2) / 4),
        NEAR(frit_cross_entropy(logits, labels, LOSS(.reduction = none, .label_smoothing = 0.2)),
             0.9 * most + 0.1 * quarter, M_LN2),
        NEAR(frit_cross_entropy(F32S(0, log(3)), F32S(0.5, 0.5), NULL), (most + quarter) / 2),
        NEAR(frit_cross_entropy(F32S(-INFINITY, 900), frit_scalar_int(1), NULL), 0),
        NEAR(frit_nll_loss(logits, labels, LOSS(.reduction = FRIT_REDUCTION_SUM)), -log(3) - 5),
        IS(frit_mse_loss(F32S(1, 5), F32S(2, 2), FRIT_REDUCTION_MEAN), 5),
        IS(frit_l1_loss(F32S(1, 5), F32S(2, 2), FRIT_REDUCTION_SUM), 4),
        NEAR(frit_binary_cross_entropy_with_logits(F32S(0, -500), F32S(1, 1), none), M_LN2, 500),
    };
    EXPECT_ALL(table);
}

LAZY_TEST(nn, convolutions_stride_pad_dilate_and_group) {
    frit_tensor line = COUNTING(1, 5), taps = SHAPED(F32S(1, 10), 1, 1, 2);
    frit_tensor image = COUNTING(1, 2, 2, 2), one = frit_ones(FRIT_DIMS(2, 1, 2, 1), FRIT_F32);
    example table[] = {
        IS(frit_conv1d(line, taps, F32S(100), NULL), 110, 121, 132, 143),
        IS(frit_conv1d(line, taps, NONE, CONV(.stride = FRIT_DIMS(2), .padding = FRIT_DIMS(1))), 0,
           21, 43),
        IS(frit_conv1d(line, taps, NONE, CONV(.dilation = FRIT_DIMS(3))), 30, 41),
        IS(frit_conv1d(line, taps, NONE, CONV(.same = true)), 10, 21, 32, 43, 4),
        IS(frit_conv2d(image, image, NONE, CONV(.padding = FRIT_DIMS(0, 1))), 68, 140, 68),
        IS(frit_conv2d(image, one, NONE, CONV(.groups = 2)), 2, 4, 10, 12),
        IS(frit_conv3d(image, SHAPED(taps, 1, 1, 2, 1, 1), NONE, NULL), 40, 51, 62, 73),
    };
    EXPECT_ALL(table);
}

LAZY_TEST(nn, pooling_treats_padding_and_overhang_as_pytorch_does) {
    frit_tensor line = SHAPED(F32S(-1, -2, -6, -4, -5), 1, 5), image = COUNTING(1, 1, 3, 3);
    frit_tensor ties = frit_variable(SHAPED(F32S(7, 1, 7), 1, 3));
    frit_dims one = FRIT_DIMS(1), two = FRIT_DIMS(2);
    example table[] = {
        IS(frit_max_pool1d(line, two, POOL(.padding = one)), -1, -2, -4),
        IS(frit_max_pool1d(line, two, POOL(.ceil_mode = true)), -1, -4, -5),
        IS(frit_max_pool2d(image, two, POOL(.stride = one)), 4, 5, 7, 8),
        IS(slope(frit_max_pool1d(ties, FRIT_DIMS(3), NULL), ties), 1, 0, 0),
        IS(frit_avg_pool1d(line, two, POOL(.padding = one)), -0.5, -4, -4.5),
        IS(frit_avg_pool1d(line, two, POOL(.padding = one, .exclude_padding = true)), -1, -4, -4.5),
        IS(frit_avg_pool2d(image, two, POOL(.ceil_mode = true)), 2, 3.5, 6.5, 8),
        IS(frit_adaptive_avg_pool2d(image, one), 4),
        IS(frit_adaptive_avg_pool2d(image, two), 2, 3, 5, 6),
        IS(frit_adaptive_avg_pool1d(line, FRIT_DIMS(3)), -1.5, -4, -4.5),
    };
    EXPECT_ALL(table);
}

LAZY_TEST(nn, attention_masks_scales_and_shares_heads) {
    frit_tensor q = SHAPED(F32S(1, 1), 2, 1), k = SHAPED(F32S(0, log(3)), 2, 1);
    frit_tensor v = SHAPED(F32S(4, 8), 2, 1), heads = COUNTING(2, 1, 1);
    example table[] = {
        NEAR(frit_scaled_dot_product_attention(q, k, v, NULL), 7, 7),
        NEAR(ATTENTION(q, k, v, .is_causal = true), 4, 7),
        NEAR(ATTENTION(q, k, v, .has_scale = true, .scale = -1), 5, 5),
        NEAR(ATTENTION(q, k, v, .attn_mask = SHAPED(BOOLS(0, 1, 0, 0), 2, 2)), 8, 0),
        NEAR(ATTENTION(q, k, v, .attn_mask = F32S(log(3), 0)), 6, 6),
        NEAR(ATTENTION(q, k, v, .dropout_p = 1), 0, 0),
        NEAR(ATTENTION(COUNTING(4, 1, 1), heads, heads, .enable_gqa = true), 0, 0, 1, 1),
    };
    EXPECT_ALL(table);
}

RECORDING_TEST(nn, shapes_that_do_not_fit_are_refused) {
    frit_tensor x = COUNTING(2, 3), image = COUNTING(1, 2, 2, 2);
    EXPECT_REFUSED(frit_layer_norm(x, FRIT_DIMS(2), NONE, NONE, 0), "does not end in the shape");
    EXPECT_REFUSED(frit_layer_norm(x, FRIT_DIMS(3), F32S(1), NONE, 0),
                   "the weight for f32[2, 3] must be f32[3], not f32[1]");
    EXPECT_REFUSED(frit_batch_norm(x, NONE, NONE, NONE, NONE, false, 0, 0), "running statistics");
    EXPECT_REFUSED(frit_group_norm(x, 2, NONE, NONE, 0), "do not divide into 2 groups");
    EXPECT_REFUSED(frit_cross_entropy(x, I64S(0, 1, 2), NULL), "the labels i64[3] must have");
    EXPECT_ERROR(frit_cross_entropy(x, I64S(0, 3), NULL), FRIT_ERROR_INDEX,
                 "frit_cross_entropy: index 3");
    EXPECT_REFUSED(frit_conv2d(image, COUNTING(1, 3, 1, 1), NONE, NULL), "f32[1, 3, 1, 1] is not");
    EXPECT_REFUSED(frit_conv2d(image, COUNTING(1, 2, 3, 1), NONE, NULL), "spans 3 does not fit");
    EXPECT_REFUSED(frit_conv2d(image, image, NONE, CONV(.stride = FRIT_DIMS(0))),
                   "the stride must");
    EXPECT_REFUSED(frit_max_pool2d(x, FRIT_DIMS(1), NULL), "it needs 3 dimensions");
    EXPECT_REFUSED(frit_scaled_dot_product_attention(x, COUNTING(2, 2), x, NULL), "[..., L, E]");
    EXPECT_REFUSED(frit_dropout(x, NAN, true), "from 0 to 1");
}

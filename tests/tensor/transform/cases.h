// Every differentiable operation, as a function of two f64 tensors `a` and `b`.
#pragma once

#include "fixture.h"

#define D FRIT_DIMS
#define S frit_scalar
#define INDEX(shape, ...) frit_from_data((const int64_t[]){__VA_ARGS__}, shape, FRIT_I64)
#define PICKS INDEX(D(2, 4), 2, 0, 2, 1, 1, 1, 1, 0)
#define ROWS INDEX(D(3), 1, 0, 1)
#define CONV(...) (&(frit_conv_options){__VA_ARGS__})
#define POOL(...) (&(frit_pool_options){__VA_ARGS__})
#define NONE FRIT_UNDEFINED

static inline frit_tensor written_through_views(frit_tensor a, frit_tensor b) {
    frit_tensor t = frit_clone(a);
    frit_tensor before = frit_sin(t);
    frit_mul_(frit_slice(t, 1, 0, 4, 2), frit_slice(b, 1, 1, 3, 1));
    frit_add_(frit_slice(t, 1, 1, 4, 1), frit_slice(t, 1, 0, 3, 1));
    frit_tanh_(frit_diagonal(t, 1, 0, 1));
    frit_fill_(frit_select(frit_select(t, 0, 2), 0, 1), 3);
    frit_copy_(frit_select(frit_transpose(t, 0, 1), 0, 0), frit_select(b, 1, 3));
    return frit_mul(t, before);
}

static inline frit_tensor coo(frit_tensor values) {
    return frit_sparse_coo_tensor(INDEX(D(2, 5), 2, 0, 2, 0, 2, 1, 3, 0, 3, 2), values, D(3, 4));
}

static inline frit_tensor csr(frit_tensor values) {
    return frit_sparse_csr_tensor(INDEX(D(5), 0, 2, 2, 5, 5), INDEX(D(5), 1, 3, 0, 2, 3), values,
                                  D(4, 4));
}

static inline frit_tensor seeded_dropout(frit_tensor a) {
    frit_manual_seed(3);
    return frit_dropout(a, 0.4, true);
}

static inline frit_tensor checkpointed(frit_tensor a, frit_tensor b) {
    frit_tensor x = frit_input(a);
    frit_tensor hidden = frit_tanh(frit_matmul(x, b));
    frit_tensor y[] = {frit_sin(hidden), total(hidden)};
    frit_checkpoint(y, 2, &x, 1, y);
    return frit_mul(y[0], y[1]);
}

// exp(a * b), with its derivative written out in either mode.
static inline frit_tensor with_custom_rule(frit_tensor a, frit_tensor b, bool forward) {
    frit_tensor x[] = {frit_input(a), frit_input(b)};
    frit_tensor y = frit_exp(frit_mul(x[0], x[1]));
    frit_tensor seeds[] = {frit_input(frit_ones_like(y)), frit_input(frit_ones_like(y))};
    frit_tensor tangent = frit_mul(y, frit_add(frit_mul(seeds[0], x[1]), frit_mul(x[0], seeds[1])));
    frit_tensor scaled = frit_mul(seeds[0], y);
    if (forward)
        frit_custom_jvp(&y, 1, x, 2, seeds, &tangent, &y);
    else
        frit_custom_vjp(&y, 1, x, 2, seeds, LIST(frit_mul(scaled, x[1]), frit_mul(scaled, x[0])),
                        &y);
    return y;
}

// X(name, shape of a, shape of b, lowest value, highest value, result)
// clang-format off
#define UNARY(X, f, low, high) X(f, D(3, 4), ALL, low, high, frit_##f(a))
#define BINARY(X, f, low, high) X(f, D(2, 1, 4), D(3, 1), low, high, frit_##f(a, b))
#define MATRIX(X, name, result) X(name, D(3, 4), D(3, 4), -2, 2, result)
#define SHAPED(X, name, a_shape, b_shape, result) X(name, a_shape, b_shape, -1, 1, result)
#define CASES(X)                                                                                   \
    UNARY(X, neg, -2, 2) UNARY(X, abs, -2, 2) UNARY(X, sign, -2, 2) UNARY(X, square, -2, 2)        \
    UNARY(X, floor, -2, 2) UNARY(X, ceil, -2, 2) UNARY(X, trunc, -2, 2) UNARY(X, round, -2, 2)     \
    UNARY(X, frac, -2, 2) UNARY(X, reciprocal, 0.5, 2) UNARY(X, sqrt, 0.5, 2)                      \
    UNARY(X, rsqrt, 0.5, 2) UNARY(X, exp, -2, 2) UNARY(X, exp2, -2, 2) UNARY(X, expm1, -2, 2)      \
    UNARY(X, log, 0.5, 2) UNARY(X, log2, 0.5, 2) UNARY(X, log10, 0.5, 2) UNARY(X, log1p, -0.5, 2)  \
    UNARY(X, sin, -4, 4) UNARY(X, cos, -4, 4) UNARY(X, tan, -1, 1) UNARY(X, asin, -0.9, 0.9)       \
    UNARY(X, acos, -0.9, 0.9) UNARY(X, atan, -3, 3) UNARY(X, sinh, -2, 2) UNARY(X, cosh, -2, 2)    \
    UNARY(X, tanh, -2, 2) UNARY(X, atanh, -0.9, 0.9) UNARY(X, erf, -2, 2) UNARY(X, sigmoid, -3, 3) \
    UNARY(X, relu, -2, 2) UNARY(X, silu, -2, 2) UNARY(X, gelu, -2, 2) UNARY(X, gelu_tanh, -2, 2)   \
    UNARY(X, logsigmoid, -3, 3) UNARY(X, trace, -2, 2) UNARY(X, clone, -2, 2)                      \
    BINARY(X, add, -2, 2) BINARY(X, sub, -2, 2) BINARY(X, mul, -2, 2) BINARY(X, div, 0.5, 2)       \
    BINARY(X, fmod, 0.5, 4) BINARY(X, remainder, 0.5, 4) BINARY(X, pow, 0.5, 2)                    \
    BINARY(X, atan2, -2, 2) BINARY(X, maximum, -2, 2) BINARY(X, minimum, -2, 2)                    \
    BINARY(X, logaddexp, -2, 2) BINARY(X, clamp_min, -2, 2) BINARY(X, clamp_max, -2, 2)            \
    MATRIX(X, self_product, frit_mul(a, a))                                                        \
    X(self_power, D(5), ALL, 0.5, 2, frit_div(frit_pow(a, a), frit_pow(a, S(2.5))))                \
    MATRIX(X, cube, frit_pow(a, S(3)))                                                             \
    MATRIX(X, where, frit_where(frit_gt(a, b), frit_sin(a), frit_mul(a, b)))                       \
    MATRIX(X, clamp, frit_clamp(a, S(-1), frit_abs(b)))                                            \
    MATRIX(X, lerp, frit_lerp(a, b, frit_sigmoid(a)))                                              \
    MATRIX(X, nan_to_num, frit_nan_to_num(a, NONE, NONE, NONE))                                    \
    MATRIX(X, through_integers, frit_mul(a, frit_cast(frit_cast(b, FRIT_I32), FRIT_F64)))          \
    MATRIX(X, leaky_relu, frit_leaky_relu(a, 0.2))                                                 \
    MATRIX(X, elu, frit_elu(a, 1.5))                                                               \
    MATRIX(X, softplus, frit_softplus(a, 2, 20))                                                   \
    MATRIX(X, dropout, seeded_dropout(a))                                                          \
    MATRIX(X, sum, frit_sum(a, D(0), false))                                                       \
    MATRIX(X, mean, frit_mean(a, D(-1), true))                                                     \
    MATRIX(X, prod, frit_prod(a, ALL, false))                                                      \
    SHAPED(X, odd_prod, D(2, 7), ALL, frit_prod(a, D(1), false))                                   \
    MATRIX(X, amax, frit_amax(a, D(1), false))                                                     \
    MATRIX(X, amin, frit_amin(a, ALL, false))                                                      \
    MATRIX(X, max, frit_add(frit_max(a, 0, false).values, frit_min(b, 0, true).values))            \
    MATRIX(X, logsumexp, frit_logsumexp(a, D(1), false))                                           \
    MATRIX(X, var, frit_add(frit_var(a, D(0), 1, false), frit_std(b, D(0), 0, false)))             \
    MATRIX(X, norm, frit_add(frit_norm(a, 2, D(1), false), frit_norm(b, 3, D(1), false)))          \
    MATRIX(X, softmax, frit_mul(frit_softmax(a, 1), frit_log_softmax(b, 0)))                       \
    MATRIX(X, cumsum, frit_mul(frit_cumsum(a, 0), frit_cumsum(b, 1)))                              \
    MATRIX(X, sort, frit_mul(frit_sort(a, 1, false).values, frit_sort(b, 0, true).values))         \
    MATRIX(X, topk, frit_topk(a, 2, 1, true).values)                                               \
    MATRIX(X, reshape, frit_reshape(frit_transpose(a, 0, 1), D(2, 6)))                             \
    SHAPED(X, permute, D(2, 3, 4), ALL, frit_permute(a, D(2, 0, 1)))                               \
    SHAPED(X, expand, D(3, 1), ALL, frit_expand(a, D(2, 3, 4)))                                    \
    MATRIX(X, slice, frit_mul(frit_slice(a, 1, 1, 4, 2), frit_narrow(b, 1, 2, 2)))                 \
    MATRIX(X, select, frit_mul(frit_select(a, 0, 1), frit_select(frit_flatten(b, 0, 1), 0, 7)))    \
    MATRIX(X, narrow_at, frit_narrow_at(a, 1, INDEX(ALL, 1), 2))                                   \
    MATRIX(X, diagonal, frit_diag(frit_diagonal(a, 1, 0, 1), -1))                                  \
    MATRIX(X, as_strided, frit_as_strided(frit_clone(a), D(3, 2, 2), D(2, 3, 1), 1))               \
    MATRIX(X, unfold, frit_unfold(a, 1, 2, 1))                                                     \
    MATRIX(X, flip, frit_mul(frit_flip(a, D(0, 1)), frit_roll(b, D(1), D(1))))                     \
    MATRIX(X, repeat, frit_mul(frit_repeat(a, D(2, 1)), frit_repeat_interleave(b, 2, 0)))          \
    MATRIX(X, cat, frit_cat(LIST(a, frit_ones_like(a), frit_narrow(b, 1, 0, 1), a), 4, 1))         \
    MATRIX(X, stack, frit_stack(LIST(a, b), 2, 1))                                                 \
    MATRIX(X, pad, frit_pad(a, D(1, -1, 0, 2), FRIT_PAD_CONSTANT, S(2)))                           \
    MATRIX(X, reflect, frit_pad(a, D(2, 1), FRIT_PAD_REFLECT, NONE))                               \
    MATRIX(X, replicate, frit_pad(a, D(2, 1), FRIT_PAD_REPLICATE, NONE))                           \
    MATRIX(X, circular, frit_pad(a, D(2, 1), FRIT_PAD_CIRCULAR, NONE))                             \
    MATRIX(X, triangles, frit_add(frit_tril(a, 0), frit_triu(b, -1)))                              \
    MATRIX(X, in_place, written_through_views(a, b))                                               \
    SHAPED(X, gather, D(2, 3), ALL, frit_gather(a, 1, PICKS))                                      \
    MATRIX(X, computed_index, frit_gather(a, 1, frit_argsort(b, 1, false)))                        \
    SHAPED(X, scatter, D(2, 3), D(2, 4), frit_scatter(a, 1, PICKS, b))                             \
    SHAPED(X, scatter_add, D(2, 3), D(2, 4), frit_scatter_add(a, 1, PICKS, b))                     \
    MATRIX(X, index_select, frit_mul(frit_index_select(a, 0, ROWS), frit_embedding(ROWS, b)))      \
    MATRIX(X, index_add, frit_index_add(a, 0, ROWS, b))                                            \
    MATRIX(X, index_copy, frit_index_copy(a, 0, ROWS, b))                                          \
    MATRIX(X, masked_fill, frit_masked_fill(a, frit_lt(b, S(0)), S(2)))                            \
    SHAPED(X, masked_select, D(3), ALL, frit_masked_select(a, frit_cast(ROWS, FRIT_BOOL)))         \
    SHAPED(X, matmul, D(2, 1, 3, 4), D(2, 4, 2), frit_matmul(a, b))                                \
    SHAPED(X, matrix_vector, D(3, 4), D(4), frit_outer(frit_mv(a, b), frit_mul(b, frit_dot(b, b))))\
    SHAPED(X, einsum, D(3, 3, 2), D(2, 4), frit_einsum("iij,jk->ki", LIST(a, b), 2))               \
    MATRIX(X, linear, frit_linear(a, b, frit_select(b, 1, 0)))                                     \
    SHAPED(X, layer_norm, D(3, 4), D(4), frit_layer_norm(a, D(4), b, frit_sin(b), 1e-5))           \
    SHAPED(X, rms_norm, D(3, 4), D(4), frit_rms_norm(a, D(4), b, 1e-5))                            \
    SHAPED(X, group_norm, D(2, 4, 3), D(4), frit_group_norm(a, 2, b, b, 1e-5))                     \
    SHAPED(X, batch_norm, D(4, 3, 2), D(3), frit_batch_norm(a, NONE, NONE, b, b, true, 0.1, 1e-5)) \
    SHAPED(X, attention, D(2, 3, 4), D(2, 3, 4), frit_scaled_dot_product_attention(               \
        a, b, frit_sin(b), &(frit_attention_options){.is_causal = true}))                          \
    SHAPED(X, conv1d, D(2, 2, 9), D(3, 2, 3), frit_conv1d(a, b, NONE, CONV(.dilation = D(2))))     \
    SHAPED(X, conv2d, D(1, 2, 4, 5), D(2, 2, 3, 3), frit_conv2d(a, b, NONE, CONV(.padding = D(1))))\
    SHAPED(X, strided_conv, D(1, 4, 5, 5), D(4, 2, 3, 2),                                          \
        frit_conv2d(a, b, NONE, CONV(.stride = D(2, 3), .padding = D(1, 0), .groups = 2)))         \
    SHAPED(X, depthwise_conv, D(2, 3, 5), D(3, 1, 2), frit_conv1d(a, b, NONE, CONV(.groups = 3)))  \
    SHAPED(X, max_pool, D(1, 2, 5, 5), ALL,                                                        \
        frit_max_pool2d(a, D(3), POOL(.stride = D(2), .padding = D(1))))                           \
    SHAPED(X, avg_pool, D(1, 2, 5, 4), ALL, frit_avg_pool2d(a, D(2), POOL(.ceil_mode = true)))     \
    SHAPED(X, adaptive_pool, D(1, 2, 5), ALL, frit_adaptive_avg_pool1d(a, D(3)))                   \
    MATRIX(X, mse_loss, frit_mse_loss(a, b, FRIT_REDUCTION_MEAN))                                  \
    MATRIX(X, l1_loss, frit_l1_loss(a, b, FRIT_REDUCTION_SUM))                                     \
    MATRIX(X, binary_loss, frit_binary_cross_entropy_with_logits(a, b, FRIT_REDUCTION_NONE))       \
    MATRIX(X, cross_entropy, frit_add(frit_cross_entropy(a, ROWS, NULL), frit_nll_loss(b, ROWS, NULL))) \
    SHAPED(X, coo_to_dense, D(5), ALL, frit_to_dense(coo(a)))                                      \
    SHAPED(X, coalesce, D(5), ALL, frit_values(frit_coalesce(coo(a))))                             \
    SHAPED(X, coo_product, D(5), D(4, 2), frit_matmul(coo(a), b))                                  \
    SHAPED(X, csr_product, D(5), D(4, 2), frit_matmul(csr(a), b))                                  \
    SHAPED(X, checkpoint, D(3, 4), D(4, 2), checkpointed(a, b))                                    \
    MATRIX(X, custom_jvp, with_custom_rule(a, b, true))                                            \
    MATRIX(X, custom_vjp, with_custom_rule(a, b, false))
// clang-format on

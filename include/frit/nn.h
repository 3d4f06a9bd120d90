// The functions of neural networks, as in torch.nn.functional. An optional tensor is left out by
// passing the undefined one, and a null pointer to options means the defaults, which are all zeros.
#ifndef FRIT_NN_H
#define FRIT_NN_H

#include <frit/tensor.h>

// Activations.

/// max(x, 0), with derivative 0 at 0.
FRIT_API frit_tensor frit_relu(frit_tensor x);
/// The in-place form of frit_relu().
FRIT_API frit_tensor frit_relu_(frit_tensor x);
/// x * sigmoid(x).
FRIT_API frit_tensor frit_silu(frit_tensor x);
/// x times the normal distribution function of x.
FRIT_API frit_tensor frit_gelu(frit_tensor x);
/// The approximation of frit_gelu() that PyTorch calls "tanh".
FRIT_API frit_tensor frit_gelu_tanh(frit_tensor x);
/// log(sigmoid(x)), without underflow.
FRIT_API frit_tensor frit_logsigmoid(frit_tensor x);
/// x where it is positive, else `negative_slope` * x.
FRIT_API frit_tensor frit_leaky_relu(frit_tensor x, double negative_slope);
/// x where it is positive, else `alpha` * (e^x - 1).
FRIT_API frit_tensor frit_elu(frit_tensor x, double alpha);
/// log(1 + exp(beta * x)) / beta, or x where beta * x exceeds `threshold`. PyTorch's defaults are 1
/// and 20.
FRIT_API frit_tensor frit_softplus(frit_tensor x, double beta, double threshold);

// Layers.

/// x times the transpose of `weight` [out, in], plus an optional `bias` [out].
FRIT_API frit_tensor frit_linear(frit_tensor x, frit_tensor weight, frit_tensor bias);
/// The rows of `weight` that `indices` names, of shape [indices' shape..., row length].
FRIT_API frit_tensor frit_embedding(frit_tensor indices, frit_tensor weight);
/// When `training`, zeroes each element with probability `p` and scales the others by 1 / (1 - p).
FRIT_API frit_tensor frit_dropout(frit_tensor x, double p, bool training);
/// Brings x to mean 0 and variance 1 over its last axes, whose sizes are `shape`, then applies the
/// optional `weight` and `bias`. PyTorch's default `eps` is 1e-5.
FRIT_API frit_tensor frit_layer_norm(frit_tensor x, frit_dims shape, frit_tensor weight,
                                     frit_tensor bias, double eps);
/// Divides x by its root mean square over its last axes, whose sizes are `shape`, then applies the
/// optional `weight`. A negative `eps` means the machine epsilon.
FRIT_API frit_tensor frit_rms_norm(frit_tensor x, frit_dims shape, frit_tensor weight, double eps);
/// Normalises each of `groups` groups of the channels of x [batch, channels, ...].
FRIT_API frit_tensor frit_group_norm(frit_tensor x, int64_t groups, frit_tensor weight,
                                     frit_tensor bias, double eps);
/// Normalises each channel of x [batch, channels, ...]. When `training` it uses the batch's
/// statistics, and moves the optional running ones toward them in place by `momentum`; otherwise it
/// uses the running ones.
FRIT_API frit_tensor frit_batch_norm(frit_tensor x, frit_tensor running_mean,
                                     frit_tensor running_var, frit_tensor weight, frit_tensor bias,
                                     bool training, double momentum, double eps);

/// Options of frit_scaled_dot_product_attention().
typedef struct frit_attention_options {
    frit_tensor attn_mask; ///< Bools that say which keys take part, or floats added to the scores.
    double dropout_p;      ///< The dropout of the attention weights.
    bool is_causal;        ///< Query i sees the keys up to i.
    bool enable_gqa;       ///< Groups of query heads share a key and value head.
    bool has_scale;        ///< Whether `scale` replaces 1 / sqrt(E).
    double scale;
} frit_attention_options;

/// softmax(scale * query key^T + mask) value, for query [..., L, E], key [..., S, E] and value
/// [..., S, V]. A query whose keys are all masked gives zeros.
FRIT_API frit_tensor frit_scaled_dot_product_attention(frit_tensor query, frit_tensor key,
                                                       frit_tensor value,
                                                       const frit_attention_options *options);

// Sliding windows over x [batch, channels, positions...], where the batch axis may be absent. A
// list has an entry for each axis of positions, or one for all of them, or none for the default.

/// Options of the convolutions.
typedef struct frit_conv_options {
    frit_dims stride;   ///< 1 by default.
    frit_dims padding;  ///< Zeros on each side.
    frit_dims dilation; ///< 1 by default.
    int64_t groups;     ///< 0 means 1.
    bool same;          ///< In place of `padding`, pad so that the positions keep their sizes.
} frit_conv_options;

/// The cross-correlation of x with `weight` [out, channels / groups, width], plus an optional
/// `bias` [out].
FRIT_API frit_tensor frit_conv1d(frit_tensor x, frit_tensor weight, frit_tensor bias,
                                 const frit_conv_options *options);
/// The same over two axes, with `weight` [out, channels / groups, height, width].
FRIT_API frit_tensor frit_conv2d(frit_tensor x, frit_tensor weight, frit_tensor bias,
                                 const frit_conv_options *options);
/// The same over three axes.
FRIT_API frit_tensor frit_conv3d(frit_tensor x, frit_tensor weight, frit_tensor bias,
                                 const frit_conv_options *options);

/// Options of pooling.
typedef struct frit_pool_options {
    frit_dims stride;     ///< The kernel size by default.
    frit_dims padding;    ///< On each side, at most half the kernel.
    frit_dims dilation;   ///< 1 by default. Only for max pooling.
    bool ceil_mode;       ///< Keep a last window that hangs over the end.
    bool exclude_padding; ///< An average does not count padding: `count_include_pad=False`.
} frit_pool_options;

/// The largest element of each window. The first of equals gets the derivative.
FRIT_API frit_tensor frit_max_pool1d(frit_tensor x, frit_dims kernel_size,
                                     const frit_pool_options *options);
/// The same over two axes.
FRIT_API frit_tensor frit_max_pool2d(frit_tensor x, frit_dims kernel_size,
                                     const frit_pool_options *options);
/// The mean of each window.
FRIT_API frit_tensor frit_avg_pool1d(frit_tensor x, frit_dims kernel_size,
                                     const frit_pool_options *options);
/// The same over two axes.
FRIT_API frit_tensor frit_avg_pool2d(frit_tensor x, frit_dims kernel_size,
                                     const frit_pool_options *options);

/// The means of windows chosen so that the result has `output_size` positions.
FRIT_API frit_tensor frit_adaptive_avg_pool1d(frit_tensor x, frit_dims output_size);
/// The same over two axes.
FRIT_API frit_tensor frit_adaptive_avg_pool2d(frit_tensor x, frit_dims output_size);

// Losses.

/// How a loss combines its terms.
typedef enum frit_reduction {
    FRIT_REDUCTION_MEAN = 0,
    FRIT_REDUCTION_SUM = 1,
    FRIT_REDUCTION_NONE = 2,
} frit_reduction;

/// (x - target)^2.
FRIT_API frit_tensor frit_mse_loss(frit_tensor x, frit_tensor target, frit_reduction reduction);
/// |x - target|.
FRIT_API frit_tensor frit_l1_loss(frit_tensor x, frit_tensor target, frit_reduction reduction);
/// The cross entropy of sigmoid(x) against the probabilities `target`.
FRIT_API frit_tensor frit_binary_cross_entropy_with_logits(frit_tensor x, frit_tensor target,
                                                           frit_reduction reduction);

/// Options of frit_cross_entropy() and frit_nll_loss().
typedef struct frit_class_loss_options {
    frit_tensor weight; ///< One for each class. The mean then divides by the labels' total weight.
    frit_reduction reduction;
    bool has_ignore_index;  ///< Whether `ignore_index` replaces -100.
    int64_t ignore_index;   ///< The label whose terms are left out.
    double label_smoothing; ///< From 0 to 1. Only for frit_cross_entropy().
} frit_class_loss_options;

/// The cross entropy of the logits x [classes] or [batch, classes, ...]. `target` holds integer
/// labels, of x's shape without the classes, or probabilities of x's shape.
FRIT_API frit_tensor frit_cross_entropy(frit_tensor x, frit_tensor target,
                                        const frit_class_loss_options *options);
/// The same of log-probabilities x and integer labels.
FRIT_API frit_tensor frit_nll_loss(frit_tensor x, frit_tensor target,
                                   const frit_class_loss_options *options);

#endif

// The functions of neural networks, as in torch.nn.functional. An optional tensor is left out by
// passing the undefined one, and a null pointer to options means the defaults, which are all zeros.
#ifndef FRIT_NN_H
#define FRIT_NN_H

#include <frit/index.h>
#include <frit/reduce.h>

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
/// x where it is positive, else `alpha` * (e^(x / alpha) - 1).
FRIT_API frit_tensor frit_celu(frit_tensor x, double alpha);
/// frit_elu() with the constants that keep a mean of 0 and a variance of 1.
FRIT_API frit_tensor frit_selu(frit_tensor x);
/// x * tanh(softplus(x)).
FRIT_API frit_tensor frit_mish(frit_tensor x);
/// x / 6 + 1 / 2, kept from 0 to 1.
FRIT_API frit_tensor frit_hardsigmoid(frit_tensor x);
/// x * hardsigmoid(x).
FRIT_API frit_tensor frit_hardswish(frit_tensor x);
/// x kept from `min` to `max`, with derivative 0 at both. ReLU6 has 0 and 6.
FRIT_API frit_tensor frit_hardtanh(frit_tensor x, double min, double max);
/// x / (1 + |x|).
FRIT_API frit_tensor frit_softsign(frit_tensor x);
/// x - tanh(x).
FRIT_API frit_tensor frit_tanhshrink(frit_tensor x);
/// 0 where |x| is at most `lambda`, and else x.
FRIT_API frit_tensor frit_hardshrink(frit_tensor x, double lambda);
/// 0 where |x| is at most `lambda`, and else x moved toward 0 by that much.
FRIT_API frit_tensor frit_softshrink(frit_tensor x, double lambda);
/// `fill` where x is at most `threshold`, and else x.
FRIT_API frit_tensor frit_threshold(frit_tensor x, double threshold, double fill);
/// frit_leaky_relu() with one slope in `weight`, or one for each position along axis 1.
FRIT_API frit_tensor frit_prelu(frit_tensor x, frit_tensor weight);
/// frit_leaky_relu() with slopes drawn from `lower` to `upper`, or unless `training` their mean.
FRIT_API frit_tensor frit_rrelu(frit_tensor x, double lower, double upper, bool training);
/// The first half of x along `dim`, times the sigmoid of the second.
FRIT_API frit_tensor frit_glu(frit_tensor x, int dim);

// Layers.

/// x times the transpose of `weight` [out, in], plus an optional `bias` [out].
FRIT_API frit_tensor frit_linear(frit_tensor x, frit_tensor weight, frit_tensor bias);
/// The rows of `weight` that `indices` names, of shape [indices' shape..., row length].
FRIT_API frit_tensor frit_embedding(frit_tensor indices, frit_tensor weight);

/// Options of frit_embedding_with() and frit_embedding_bag().
typedef struct frit_embedding_options {
    bool has_padding_idx;
    int64_t padding_idx;     ///< The row that gets no gradient, and that no bag holds.
    bool scale_grad_by_freq; ///< A row's gradient is divided by the number of its uses.
} frit_embedding_options;

/// frit_embedding() with options.
FRIT_API frit_tensor frit_embedding_with(frit_tensor indices, frit_tensor weight,
                                         const frit_embedding_options *options);
/// The rows that the vector `indices` names, times the optional `per_sample_weights`, combined in
/// bags. Bag i starts at `offsets[i]`, and gives zeros if it is empty.
FRIT_API frit_tensor frit_embedding_bag(frit_tensor indices, frit_tensor weight,
                                        frit_tensor offsets, frit_combination how,
                                        frit_tensor per_sample_weights,
                                        const frit_embedding_options *options);

/// The forms x^T weight[k] y over the last axes of x and y, plus an optional `bias`.
FRIT_API frit_tensor frit_bilinear(frit_tensor x, frit_tensor y, frit_tensor weight,
                                   frit_tensor bias);
/// When `training`, zeroes each element with probability `p` and scales the others by 1 / (1 - p).
FRIT_API frit_tensor frit_dropout(frit_tensor x, double p, bool training);
/// The same for whole channels of x [batch, channels, ...].
FRIT_API frit_tensor frit_feature_dropout(frit_tensor x, double p, bool training);
/// The dropout that goes with frit_selu(): it keeps a mean of 0 and a variance of 1.
FRIT_API frit_tensor frit_alpha_dropout(frit_tensor x, double p, bool training);
/// The same for whole channels.
FRIT_API frit_tensor frit_feature_alpha_dropout(frit_tensor x, double p, bool training);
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
/// frit_batch_norm() of each example by itself. With `use_input_stats`, the optional running
/// statistics move toward the means over the batch.
FRIT_API frit_tensor frit_instance_norm(frit_tensor x, frit_tensor running_mean,
                                        frit_tensor running_var, frit_tensor weight,
                                        frit_tensor bias, bool use_input_stats, double momentum,
                                        double eps);
/// x / (k + alpha * m)^beta, where m is the mean square over `size` neighbouring channels.
FRIT_API frit_tensor frit_local_response_norm(frit_tensor x, int64_t size, double alpha,
                                              double beta, double k);
/// x over its norm of order `p` along `dims`, or over `eps` if that is larger.
FRIT_API frit_tensor frit_normalize(frit_tensor x, double p, frit_dims dims, double eps);
/// The cosine of the angle between x and y along `dim`. A norm counts as at least `eps`.
FRIT_API frit_tensor frit_cosine_similarity(frit_tensor x, frit_tensor y, int dim, double eps);
/// The norm of order `p` of x - y + eps, along the last axis.
FRIT_API frit_tensor frit_pairwise_distance(frit_tensor x, frit_tensor y, double p, double eps,
                                            bool keepdim);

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
    frit_dims stride;        ///< 1 by default.
    frit_dims padding;       ///< Zeros on each side.
    frit_dims dilation;      ///< 1 by default.
    int64_t groups;          ///< 0 means 1.
    bool same;               ///< In place of `padding`, pad so that the positions keep their sizes.
    frit_dims padding_after; ///< If given, it replaces `padding` at the end of each axis.
    frit_dims output_padding; ///< More positions at the end of a transposed convolution's result.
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

/// The transpose of frit_conv1d(), with `weight` [channels, out / groups, width]. Padding crops the
/// result, and `same` is not for it.
FRIT_API frit_tensor frit_conv_transpose1d(frit_tensor x, frit_tensor weight, frit_tensor bias,
                                           const frit_conv_options *options);
/// The same over two axes.
FRIT_API frit_tensor frit_conv_transpose2d(frit_tensor x, frit_tensor weight, frit_tensor bias,
                                           const frit_conv_options *options);
/// The same over three axes.
FRIT_API frit_tensor frit_conv_transpose3d(frit_tensor x, frit_tensor weight, frit_tensor bias,
                                           const frit_conv_options *options);

/// Options of pooling.
typedef struct frit_pool_options {
    frit_dims stride;     ///< The kernel size by default.
    frit_dims padding;    ///< On each side, at most half the kernel.
    frit_dims dilation;   ///< 1 by default.
    bool ceil_mode;       ///< Keep a last window that hangs over the end.
    bool exclude_padding; ///< An average does not count padding: `count_include_pad=False`.
    /// If given, it replaces `padding` at the end of each axis, and both may be of any width.
    frit_dims padding_after;
    int64_t divisor_override; ///< Unless it is 0, an average divides by this.
} frit_pool_options;

/// The largest element of each window. The first of equals gets the derivative.
FRIT_API frit_tensor frit_max_pool1d(frit_tensor x, frit_dims kernel_size,
                                     const frit_pool_options *options);
/// The same over two axes.
FRIT_API frit_tensor frit_max_pool2d(frit_tensor x, frit_dims kernel_size,
                                     const frit_pool_options *options);
/// The same over three axes.
FRIT_API frit_tensor frit_max_pool3d(frit_tensor x, frit_dims kernel_size,
                                     const frit_pool_options *options);
/// frit_max_pool1d(), and the row-major position of each result in its channel.
FRIT_API frit_ranked frit_max_pool1d_with_indices(frit_tensor x, frit_dims kernel_size,
                                                  const frit_pool_options *options);
/// The same over two axes.
FRIT_API frit_ranked frit_max_pool2d_with_indices(frit_tensor x, frit_dims kernel_size,
                                                  const frit_pool_options *options);
/// The same over three axes.
FRIT_API frit_ranked frit_max_pool3d_with_indices(frit_tensor x, frit_dims kernel_size,
                                                  const frit_pool_options *options);
/// The mean of each window.
FRIT_API frit_tensor frit_avg_pool1d(frit_tensor x, frit_dims kernel_size,
                                     const frit_pool_options *options);
/// The same over two axes.
FRIT_API frit_tensor frit_avg_pool2d(frit_tensor x, frit_dims kernel_size,
                                     const frit_pool_options *options);
/// The same over three axes.
FRIT_API frit_tensor frit_avg_pool3d(frit_tensor x, frit_dims kernel_size,
                                     const frit_pool_options *options);
/// The `p`-th root of the sum of each window's `p`-th powers.
FRIT_API frit_tensor frit_lp_pool1d(frit_tensor x, double p, frit_dims kernel_size,
                                    const frit_pool_options *options);
/// The same over two axes.
FRIT_API frit_tensor frit_lp_pool2d(frit_tensor x, double p, frit_dims kernel_size,
                                    const frit_pool_options *options);
/// The same over three axes.
FRIT_API frit_tensor frit_lp_pool3d(frit_tensor x, double p, frit_dims kernel_size,
                                    const frit_pool_options *options);
/// Zeros with `output_size` positions, and x where `indices` from max pooling say.
FRIT_API frit_tensor frit_max_unpool1d(frit_tensor x, frit_tensor indices, frit_dims output_size);
/// The same over two axes.
FRIT_API frit_tensor frit_max_unpool2d(frit_tensor x, frit_tensor indices, frit_dims output_size);
/// The same over three axes.
FRIT_API frit_tensor frit_max_unpool3d(frit_tensor x, frit_tensor indices, frit_dims output_size);

/// The means of windows chosen so that the result has `output_size` positions.
FRIT_API frit_tensor frit_adaptive_avg_pool1d(frit_tensor x, frit_dims output_size);
/// The same over two axes.
FRIT_API frit_tensor frit_adaptive_avg_pool2d(frit_tensor x, frit_dims output_size);
/// The same over three axes.
FRIT_API frit_tensor frit_adaptive_avg_pool3d(frit_tensor x, frit_dims output_size);
/// The largest elements of such windows, and their row-major positions in their channels.
FRIT_API frit_ranked frit_adaptive_max_pool1d(frit_tensor x, frit_dims output_size);
/// The same over two axes.
FRIT_API frit_ranked frit_adaptive_max_pool2d(frit_tensor x, frit_dims output_size);
/// The same over three axes.
FRIT_API frit_ranked frit_adaptive_max_pool3d(frit_tensor x, frit_dims output_size);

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
/// The same, with each term times an optional `weight`, and the part of each that belongs to the
/// target 1 times an optional `pos_weight`.
FRIT_API frit_tensor frit_weighted_binary_cross_entropy_with_logits(frit_tensor x,
                                                                    frit_tensor target,
                                                                    frit_tensor weight,
                                                                    frit_tensor pos_weight,
                                                                    frit_reduction reduction);
/// The cross entropy of the probabilities x, times an optional `weight`. A logarithm counts as at
/// least -100.
FRIT_API frit_tensor frit_binary_cross_entropy(frit_tensor x, frit_tensor target,
                                               frit_tensor weight, frit_reduction reduction);
/// Half the square of x - target up to `delta`, and its tangent beyond.
FRIT_API frit_tensor frit_huber_loss(frit_tensor x, frit_tensor target, double delta,
                                     frit_reduction reduction);
/// frit_huber_loss() over `beta`, or with `beta` 0 frit_l1_loss().
FRIT_API frit_tensor frit_smooth_l1_loss(frit_tensor x, frit_tensor target, double beta,
                                         frit_reduction reduction);
/// target * (log(target) - x). With `log_target`, `target` is that logarithm.
FRIT_API frit_tensor frit_kl_div(frit_tensor x, frit_tensor target, bool log_target,
                                 frit_reduction reduction);
/// log(1 + exp(-target * x)).
FRIT_API frit_tensor frit_soft_margin_loss(frit_tensor x, frit_tensor target,
                                           frit_reduction reduction);
/// The mean along the last axis of frit_binary_cross_entropy_with_logits(), times an optional
/// `weight`.
FRIT_API frit_tensor frit_multilabel_soft_margin_loss(frit_tensor x, frit_tensor target,
                                                      frit_tensor weight, frit_reduction reduction);
/// max(0, margin - target * (x - y)).
FRIT_API frit_tensor frit_margin_ranking_loss(frit_tensor x, frit_tensor y, frit_tensor target,
                                              double margin, frit_reduction reduction);
/// x where the target is 1, and max(0, margin - x) where it is -1.
FRIT_API frit_tensor frit_hinge_embedding_loss(frit_tensor x, frit_tensor target, double margin,
                                               frit_reduction reduction);
/// For the cosine c of two rows: 1 - c where the target is 1, and max(0, c - margin) where it is
/// -1.
FRIT_API frit_tensor frit_cosine_embedding_loss(frit_tensor x, frit_tensor y, frit_tensor target,
                                                double margin, frit_reduction reduction);
/// max(0, margin + near - far), for the frit_pairwise_distance() from the anchor to the positive
/// and to the negative. With `swap`, `far` is from whichever of the first two is closer.
FRIT_API frit_tensor frit_triplet_margin_loss(frit_tensor anchor, frit_tensor positive,
                                              frit_tensor negative, double margin, double p,
                                              double eps, bool swap, frit_reduction reduction);
/// The negative log-likelihood of counts, for the rates x or with `log_input` their logarithms.
/// `full` adds Stirling's term for the count's factorial.
FRIT_API frit_tensor frit_poisson_nll_loss(frit_tensor x, frit_tensor target, bool log_input,
                                           bool full, double eps, frit_reduction reduction);
/// That of normal variables with means x and variances `var`, which count as at least `eps`. `full`
/// adds the constant.
FRIT_API frit_tensor frit_gaussian_nll_loss(frit_tensor x, frit_tensor target, frit_tensor var,
                                            bool full, double eps, frit_reduction reduction);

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

/// The mean over the wrong classes of max(0, margin - x[label] + x[class])^p, times the label's
/// optional `weight`.
FRIT_API frit_tensor frit_multi_margin_loss(frit_tensor x, frit_tensor target, int p, double margin,
                                            frit_tensor weight, frit_reduction reduction);
/// The same with margin and power 1, summed over the labels in a row of `target` before its first
/// -1.
FRIT_API frit_tensor frit_multilabel_margin_loss(frit_tensor x, frit_tensor target,
                                                 frit_reduction reduction);
/// Connectionist temporal classification: minus the log-probability of all alignments of
/// `log_probs` [time, batch, classes] with `targets`, which are [batch, length] or joined in one
/// vector. As in PyTorch, the gradient is right only for the results of a frit_log_softmax().
FRIT_API frit_tensor frit_ctc_loss(frit_tensor log_probs, frit_tensor targets,
                                   frit_tensor input_lengths, frit_tensor target_lengths,
                                   int64_t blank, bool zero_infinity, frit_reduction reduction);

#endif

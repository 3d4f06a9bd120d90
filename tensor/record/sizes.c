// To code that does not expect it, a dynamic size is just a huge number, and whatever that code
// concluded from it would be wrong. So only the operations listed here may meet one. An operation
// belongs in the list if all that it does with a size is to copy it, to test it against 0 or 1 for
// a shortcut, or to pass it to the functions of sizes.h and padded.h.
#include "tensor/record/sizes.h"

#include "tensor/context/arguments.h"
#include "tensor/record/value.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// Without "frit_". Each stands for its in-place form too.
static const char sized_operations[] =
    // Sizes, traces and creation.
    " size_add size_sub size_mul size_div size_equal size_less size_name size_from numel check "
    "retain assign"
    " input compile compile_general function_new"
    " scalar_int empty zeros ones full full_int empty_like zeros_like ones_like full_like fill zero"
    " arange_int eye rand rand_like randn randn_like randint uniform normal bernoulli dropout"
    " exponential cauchy log_normal geometric multinomial"
    // Views and rearrangements.
    " view reshape flatten permute transpose expand slice select narrow narrow_at squeeze unsqueeze"
    " diagonal unfold split split_with_sizes detach clone contiguous copy cat stack flip roll"
    " repeat repeat_interleave pad diag tril triu unflatten movedim tensor_split meshgrid"
    " repeat_interleave_by diag_embed block_diag"
    // Elementwise.
    " cast neg abs sign square floor ceil trunc round frac bitwise_not logical_not reciprocal sqrt"
    " rsqrt exp exp2 expm1 log log2 log10 log1p sin cos tan asin acos atan sinh cosh tanh atanh erf"
    " sigmoid isnan isinf isfinite add sub mul div floor_divide trunc_divide remainder fmod pow"
    " atan2 clamp_min clamp_max bitwise_and bitwise_or bitwise_xor bitwise_left_shift"
    " bitwise_right_shift eq ne lt le gt ge logical_and logical_or logical_xor maximum minimum"
    " logaddexp clamp lerp where isclose nan_to_num masked_fill relu silu gelu gelu_tanh logsigmoid"
    " leaky_relu elu softplus celu selu mish hardsigmoid hardswish hardtanh softsign tanhshrink"
    " hardshrink softshrink threshold prelu rrelu glu round_decimals asinh acosh deg2rad rad2deg"
    " isposinf isneginf signbit logaddexp2 fmax fmin hypot heaviside nextafter copysign ldexp"
    " addcmul addcdiv erfc erfcx erfinv ndtr log_ndtr ndtri lgamma digamma polygamma mvlgamma i0"
    " i0e i1 i1e sinc entr logit xlogy xlog1py"
    // Reductions, indexing and products.
    " sum prod mean amax amin argmax argmin any all count_nonzero logsumexp var std norm max min"
    " softmax log_softmax cumsum sort argsort topk gather index_select scatter scatter_add"
    " index_add index_copy index_fill one_hot index index_put matmul mm bmm mv dot outer trace"
    " einsum cumprod cummax cummin logcumsumexp solve solve_triangular cholesky_solve inv cholesky"
    " det slogdet lu_factor qr cholesky_unchecked lu_factor_unchecked"
    " eigh svd pinv matrix_rank lstsq matrix_exp matrix_norm nuclear_norm cross"
    " nansum nanmean kthvalue median nanmedian median_of_all mode quantile nanquantile cov corrcoef"
    " searchsorted bucketize isin histc diff trapezoids scatter_reduce index_reduce masked_scatter"
    " addmm addmv addr baddbmm addbmm tensordot kron matrix_power"
    // Complex numbers and Fourier transforms.
    " complex polar real imag conj angle sgn view_as_real view_as_complex fft ifft rfft irfft hfft"
    " ihfft fftn ifftn rfftn irfftn hfftn ihfftn fft2 ifft2 rfft2 irfft2 hfft2 ihfft2 fftshift"
    " ifftshift stft istft"
    // Layers.
    " linear embedding layer_norm rms_norm group_norm batch_norm scaled_dot_product_attention"
    " conv1d conv2d conv3d max_pool1d max_pool2d avg_pool1d avg_pool2d adaptive_avg_pool1d"
    " adaptive_avg_pool2d mse_loss l1_loss binary_cross_entropy_with_logits cross_entropy nll_loss"
    " conv_transpose1d conv_transpose2d conv_transpose3d max_pool3d avg_pool3d lp_pool1d lp_pool2d"
    " lp_pool3d max_pool1d_with_indices max_pool2d_with_indices max_pool3d_with_indices"
    " max_unpool1d max_unpool2d max_unpool3d adaptive_avg_pool3d adaptive_max_pool1d"
    " adaptive_max_pool2d adaptive_max_pool3d instance_norm local_response_norm normalize"
    " embedding_with embedding_bag bilinear feature_dropout alpha_dropout feature_alpha_dropout"
    " interpolate resample grid_sample affine_grid pixel_shuffle pixel_unshuffle channel_shuffle"
    " im2col col2im cosine_similarity pairwise_distance cdist pdist renorm binary_cross_entropy"
    " weighted_binary_cross_entropy_with_logits huber_loss smooth_l1_loss kl_div soft_margin_loss"
    " multilabel_soft_margin_loss margin_ranking_loss hinge_embedding_loss cosine_embedding_loss"
    " triplet_margin_loss poisson_nll_loss gaussian_nll_loss multi_margin_loss"
    " multilabel_margin_loss"
    // Transforms.
    " variable requires_grad is_variable backward gradients_get grad vjp jvp hvp jacfwd jacrev"
    " hessian checkpoint custom_jvp custom_vjp vmap_input vmap"
    " body_input body_row scan while_loop cond quantize_activations ";

bool sizes_in_use;

trace_sizes *current_sizes(void) {
    return lock_holder->modes.sizes ? *lock_holder->modes.sizes : NULL;
}

size_table *table_of(const int64_t *sizes, int count) {
    trace_sizes *s = current_sizes();
    for (int i = 0; i < count; i++)
        REQUIRE(!size_is_dynamic(sizes[i]) || (s && size_find(&s->table, sizes[i])),
                "a size known only at run time is used outside its own trace, or was computed on "
                "as a plain number");
    REQUIRE(s, "the trace has no size known only at run time");
    static const char *last_allowed;
    const char *operation = lock_holder->operation->name;
    REQUIRE(operation == last_allowed || operation_is_among(sized_operations),
            "it does not support sizes known only at run time");
    last_allowed = operation;
    return &s->table;
}

void require_dynamic_shape(const type *t) {
    table_of(t->dims, t->rank);
    each_bit (axis, type_dynamic_axes(t))
        REQUIRE(size_at_most(0, t->dims[axis]), "the size %s is negative",
                size_text(t->dims[axis]));
}

// Returns `answer`, unless the table has failed in finding it.
static int64_t checked(size_table *t, int64_t answer) {
    frit_status status = t->status;
    t->status = FRIT_OK;
    require_ok(status);
    return answer;
}

int64_t size_new(const char *name, size_range range, int64_t example) {
    trace_sizes **place = lock_holder->modes.sizes;
    REQUIRE(place, "no trace is open: call frit_trace_begin first");
    if (!*place && !(*place = calloc(1, sizeof **place)))
        require_ok(fail_memory());
    size_table *t = &(*place)->table;
    for (int i = 0; i < t->dim_count; i++)
        REQUIRE(strcmp(t->dims[i].name, name) != 0, "the name \"%s\" is used twice", name);
    t->id = (unsigned)lock_holder->modes.trace_id;
    value *given = value_new(&(node){.type = {.dtype = FRIT_I64}}, VALUE_UNKNOWN, NULL);
    if (!given)
        require_ok(fail_memory());
    sizes_in_use = true;
    int64_t size = size_table_dim(t, name, range, example);
    if (size)
        (*place)->dims[t->dim_count - 1] = given;
    else
        value_release(given);
    return checked(t, size);
}

void trace_sizes_free(trace_sizes *s) {
    if (!s)
        return;
    for (int i = 0; i < s->table.dim_count; i++)
        value_release(s->dims[i]);
    size_table_free(&s->table);
    free(s);
}

static size_table *table_of_both(int64_t a, int64_t b) { return table_of((int64_t[]){a, b}, 2); }

static int64_t within_limit(bool overflowed, int64_t size) {
    if (overflowed || size > MAX_ELEMENTS || size < -MAX_ELEMENTS)
        refuse(FRIT_ERROR_LIMIT, "a size is too large: the limit is 2^56 elements");
    return size;
}

static int64_t add_dynamic(int64_t a, int64_t times, int64_t b) {
    size_table *t = table_of_both(a, b);
    return checked(t, size_table_add(t, a, times, b));
}

int64_t size_sum(int64_t a, int64_t b) {
    if (either_is_dynamic(a, b))
        return add_dynamic(a, 1, b);
    int64_t sum;
    bool overflowed = __builtin_add_overflow(a, b, &sum);
    return within_limit(overflowed, sum);
}

int64_t size_difference(int64_t a, int64_t b) {
    if (either_is_dynamic(a, b))
        return add_dynamic(a, -1, b);
    int64_t difference;
    bool overflowed = __builtin_sub_overflow(a, b, &difference);
    return within_limit(overflowed, difference);
}

int64_t size_product(int64_t a, int64_t b) {
    if (either_is_dynamic(a, b)) {
        size_table *t = table_of_both(a, b);
        return checked(t, size_table_multiply(t, a, b));
    }
    int64_t product;
    bool overflowed = __builtin_mul_overflow(a, b, &product);
    return within_limit(overflowed, product);
}

int64_t size_quotient(int64_t a, int64_t b) {
    if (!size_less(0, b)) {
        if (size_equal(b, 0))
            refuse(FRIT_ERROR_ZERO_DIVISION, "a size is divided by zero");
        return size_quotient(size_difference(0, a), size_difference(0, b));
    }
    if (!either_is_dynamic(a, b))
        return floor_div(a, b);
    size_table *t = table_of_both(a, b);
    return checked(t, size_table_divide(t, a, b));
}

int64_t count_along(const type *t, uint64_t axes) {
    int64_t count = 1;
    each_bit (axis, axes)
        count = sizes_in_use ? size_product(count, t->dims[axis]) : count * t->dims[axis];
    return count;
}

bool decide_sizes(int64_t a, size_relation relation, int64_t b) {
    size_table *t = table_of_both(a, b);
    return checked(t, size_decide(t, (size_condition){a, b, relation, operation_name()}));
}

bool size_surely_less(int64_t a, int64_t b) {
    if (!either_is_dynamic(a, b))
        return a < b;
    return size_proves(table_of_both(a, b), (size_condition){a, b, SIZES_LESS, NULL});
}

bool shapes_agree(const type *a, const type *b) {
    for (int i = 0; i < a->rank && a->rank == b->rank; i++)
        if (!size_equal(a->dims[i], b->dims[i]))
            return false;
    return a->rank == b->rank;
}

int64_t fixed_size(int64_t size, const char *what) {
    REQUIRE(!either_is_dynamic(size, 0), "%s cannot be %s, which is known only at run time", what,
            size_text(size));
    return size;
}

const char *size_text(int64_t size) {
    if (!either_is_dynamic(size, 0))
        return arena_printf(operation_arena(), "%lld", (long long)size);
    text out = {.arena = operation_arena()};
    size_print(&out, table_of(&size, 1), size, NULL);
    return text_string(&out);
}

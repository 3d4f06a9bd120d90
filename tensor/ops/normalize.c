// Normalisations. All are one formula over different axes: centre, then multiply by the reciprocal
// root of the centred variance, so nothing cancels and no element is divided.
#include "tensor/ops/moments.h"

#include <float.h>
#include <frit/nn.h>
#include <inttypes.h>
#include <math.h>

// Nothing much smaller than the root of `eps` makes a difference.
static value *unit_beside(value *x, uint64_t axes, double eps) {
    return v_unit(x, axes, sqrt(fabs(eps)));
}

static value *inverse_root(value *variance, value *eps) {
    return record_unary(OP_RSQRT, v_add(variance, eps));
}

// What to multiply values in units by, given their sum of squares. In a huge unit `eps` underflows,
// which matters only if they are all zero.
static value *normaliser(value *squares, int64_t count, value *unit, double eps) {
    value *plain_eps = v_number(unit, eps), *variance = v_div(squares, v_size(unit, count));
    value *eps_in_units = v_in_units(v_in_units(plain_eps, unit), unit);
    return v_where(v_is_zero(squares), v_mul(record_unary(OP_RSQRT, plain_eps), unit),
                   inverse_root(variance, eps_in_units));
}

static value *standardised(value *x, uint64_t axes, double eps) {
    value *unit = unit_beside(x, axes, eps);
    moments m = moments_of(x, axes, unit);
    return v_mul(m.centred, normaliser(m.squares, count_along(&x->type, axes), unit, eps));
}

static value *affine(value *x, value *weight, value *bias) {
    x = weight ? v_mul(x, weight) : x;
    return bias ? v_add(x, bias) : x;
}

// An optional tensor of this shape, widened. Beside f16 or bf16 data it may be f32.
static value *take_parameter(frit_tensor t, const value *x, const type *shape, const char *role) {
    if (!is_given(t))
        return NULL;
    value *p = take(t);
    type expected = type_as(shape, x->type.dtype);
    bool dtype_fits =
        p->type.dtype == x->type.dtype || p->type.dtype == computing_dtype(x->type.dtype);
    REQUIRE(dtype_fits && shapes_agree(&p->type, shape), "the %s for %s must be %s, not %s", role,
            NAME_OF(x), type_name(&expected).text, NAME_OF(p));
    return widened(p);
}

// Over the last axes.

static uint64_t last_axes(const value *x, const type *shape) {
    int first = x->type.rank - shape->rank;
    bool fits = shape->rank > 0 && first >= 0;
    for (int i = 0; fits && i < shape->rank; i++)
        fits = size_equal(x->type.dims[first + i], shape->dims[i]);
    REQUIRE(fits, "%s does not end in the shape of %s", NAME_OF(x), type_name(shape).text);
    return all_axes(x) & ~(BIT(first) - 1);
}

frit_tensor frit_layer_norm(frit_tensor x, frit_dims shape, frit_tensor weight, frit_tensor bias,
                            double eps) {
    OPERATION();
    value *v = take_float(x);
    type row = checked_type(shape, v->type.dtype);
    value *y = standardised(widened(v), last_axes(v, &row), eps);
    value *w = take_parameter(weight, v, &row, "weight");
    return result_like(affine(y, w, take_parameter(bias, v, &row, "bias")), v);
}

frit_tensor frit_rms_norm(frit_tensor x, frit_dims shape, frit_tensor weight, double eps) {
    OPERATION();
    value *given = take_float(x), *v = widened(given);
    type row = checked_type(shape, given->type.dtype);
    if (eps < 0)
        eps = v->type.dtype == FRIT_F64 ? DBL_EPSILON : FLT_EPSILON;
    uint64_t axes = last_axes(given, &row);
    value *unit = unit_beside(v, axes, eps), *y = v_in_units(v, unit);
    y = v_mul(y, normaliser(v_sum_of_squares(y, axes), count_of(&row), unit, eps));
    return result_like(affine(y, take_parameter(weight, given, &row, "weight"), NULL), given);
}

// By channel, which is axis 1.

static value *take_channels(frit_tensor x) {
    value *v = take_float(x);
    REQUIRE(v->type.rank >= 2, "it needs [batch, channels, ...], not %s", NAME_OF(v));
    return v;
}

static value *take_per_channel(frit_tensor t, const value *x, const char *role) {
    value *p = take_parameter(t, x, &(type){.rank = 1, .dims = {x->type.dims[1]}}, role);
    return p ? v_along(p, 1, x->type.rank) : NULL;
}

frit_tensor frit_group_norm(frit_tensor x, int64_t groups, frit_tensor weight, frit_tensor bias,
                            double eps) {
    OPERATION();
    value *v = take_channels(x), *w = take_per_channel(weight, v, "weight");
    REQUIRE(fixed_size(groups, "the number of groups") > 0 &&
                fixed_size(v->type.dims[1], "the number of channels") % groups == 0,
            "the channels of %s do not divide into %" PRId64 " groups", NAME_OF(v), groups);
    int64_t group_size = size_quotient(count_along(&v->type, all_axes(v) & ~BIT(0)), groups);
    type grouped = {.rank = 3, .dims = {v->type.dims[0], groups, group_size}};
    value *y = v_reshape(standardised(v_reshape(widened(v), &grouped), BIT(2), eps), &v->type);
    return result_like(affine(y, w, take_per_channel(bias, v, "bias")), v);
}

// An operation of its own, because a write ends the operation that makes it.
static frit_status move_toward(frit_tensor running, value *old, value *seen, double momentum) {
    STATUS_OPERATION();
    value *moved = v_add(v_mul(old, v_number(old, 1 - momentum)),
                         v_mul(record_stop_gradient(seen), v_number(old, momentum)));
    overwrite(running, v_flatten(moved));
    return FRIT_OK;
}

// Statistics are over every axis but the channels, and if `by_example` but the batch.
static frit_tensor normalise_channels(bool by_example, frit_tensor x, frit_tensor running_mean,
                                      frit_tensor running_var, frit_tensor weight, frit_tensor bias,
                                      bool training, double momentum, double eps) {
    value *v = take_channels(x), *mean = take_per_channel(running_mean, v, "running mean");
    value *variance = take_per_channel(running_var, v, "running variance");
    value *w = take_per_channel(weight, v, "weight"), *b = take_per_channel(bias, v, "bias");
    REQUIRE(!mean == !variance && (training || mean),
            "it needs both running statistics, or when training neither");
    uint64_t batch = by_example ? BIT(0) : 0, axes = all_axes(v) & ~BIT(1) & ~batch;
    int64_t count = count_along(&v->type, axes);
    value *wide = widened(v);
    REQUIRE(!training || !size_equal(count, 1),
            "training needs more than one value a channel, not %s", NAME_OF(v));
    if (!training) {
        value *gain = affine(inverse_root(variance, v_number(variance, eps)), w, NULL);
        return result_like(affine(v_sub(wide, mean), gain, b), v);
    }
    value *unit = unit_beside(wide, axes, eps);
    moments m = moments_of(wide, axes, unit);
    value *y = affine(m.centred, affine(normaliser(m.squares, count, unit, eps), w, NULL), b);
    if (mean && size_less(0, count_along(&v->type, axes | batch))) {
        pass_on(
            move_toward(running_mean, mean, by_example ? v_mean(m.mean, batch) : m.mean, momentum));
        value *unbiased = v_div(m.squares, v_size(y, size_sum(count, -1)));
        unbiased = v_mul(v_mul(unbiased, unit), unit);
        pass_on(move_toward(running_var, variance, by_example ? v_mean(unbiased, batch) : unbiased,
                            momentum));
    }
    return result_like(y, v);
}

frit_tensor frit_batch_norm(frit_tensor x, frit_tensor running_mean, frit_tensor running_var,
                            frit_tensor weight, frit_tensor bias, bool training, double momentum,
                            double eps) {
    OPERATION();
    return normalise_channels(false, x, running_mean, running_var, weight, bias, training, momentum,
                              eps);
}

frit_tensor frit_instance_norm(frit_tensor x, frit_tensor running_mean, frit_tensor running_var,
                               frit_tensor weight, frit_tensor bias, bool use_input_stats,
                               double momentum, double eps) {
    OPERATION();
    return normalise_channels(true, x, running_mean, running_var, weight, bias, use_input_stats,
                              momentum, eps);
}

frit_tensor frit_local_response_norm(frit_tensor x, int64_t size, double alpha, double beta,
                                     double k) {
    OPERATION();
    value *given = take_channels(x), *v = widened(given);
    REQUIRE(fixed_size(size, "the size") > 0 && size <= INT32_MAX,
            "the size must be from 1 to 2^31 - 1");
    int within = v->type.rank;
    type windows = v->type;
    push_axis(&windows, size);
    view_axis *map = identity_map(within);
    map[1].offset = -(size / 2);
    map[1].step[within] = 1;
    value *sums = v_squeeze(v_sum(v_square(v_view(v, &windows, map)), BIT(within)), BIT(within));
    return result_like(v_mul(v, v_power(v_shifted(v_scaled(sums, alpha / (double)size), k), -beta)),
                       given);
}

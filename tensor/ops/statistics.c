// Order statistics, covariances, and reductions that skip NaN. An order statistic is a gather by
// the positions of a sort, which puts NaN last.
#include "tensor/ops/contract.h"
#include "tensor/ops/gather.h"
#include "tensor/ops/order.h"
#include "tensor/ops/reduce.h"
#include "tensor/ops/search.h"

#include <frit/statistics.h>
#include <math.h>

static value *count_of_numbers(value *x, uint64_t axes) {
    return v_sum(summable(v_eq(x, x)), axes);
}

frit_tensor frit_nansum(frit_tensor x, frit_dims dims, bool keepdim) {
    OPERATION();
    value *v = take_alone(x);
    uint64_t axes = reduced_axes(v, dims);
    value *sums = v_sum(summable(v_mask(v_eq(v, v), v)), axes);
    return reduced(dtype_is_float(v->type.dtype) ? record_cast(sums, v->type.dtype) : sums, axes,
                   keepdim);
}

frit_tensor frit_nanmean(frit_tensor x, frit_dims dims, bool keepdim) {
    OPERATION();
    value *given = take_float(x), *v = widened(given);
    uint64_t axes = reduced_axes(v, dims);
    value *means = v_div(v_sum(v_mask(v_eq(v, v), v), axes),
                         record_cast(count_of_numbers(v, axes), v->type.dtype));
    return reduced(record_cast(means, given->type.dtype), axes, keepdim);
}

typedef struct ranking {
    value *x, *order;
    int axis;
    int64_t size;
    uint64_t dropped; // from the results
} ranking;

static ranking rank_along(value *given, int dim, bool keepdim) {
    value *x = v_with_axis(given);
    int axis = checked_axis(dim, x->type.rank);
    REQUIRE(size_less(0, x->type.dims[axis]), "dimension %d of %s is empty", axis, NAME_OF(x));
    return (ranking){x, v_argsort(x, axis, false), axis, x->type.dims[axis],
                     keepdim && given->type.rank ? 0 : BIT(axis)};
}

static value *sorted(const ranking *r) { return v_gather(r->x, r->order, r->axis); }

// `place` is among the sorted elements.
static frit_ranked element_at(const ranking *r, value *place) {
    place = v_expand(place, (type[]){type_resized(&r->x->type, r->axis, 1)});
    value *index = v_gather(r->order, place, r->axis);
    return ranked(v_gather(r->x, index, r->axis), index, r->dropped);
}

frit_ranked frit_kthvalue(frit_tensor x, int64_t k, int dim, bool keepdim) {
    OPERATION_OR(ranked_failure());
    ranking r = rank_along(take_alone(x), dim, keepdim);
    REQUIRE(size_less(0, k) && size_at_most(k, r.size),
            "dimension %d of %s has no element number %s", r.axis, NAME_OF(r.x), size_text(k));
    return element_at(&r, v_integer(FRIT_I64, size_sum(k, -1)));
}

static value *middle(const ranking *r, bool skip_nan) {
    value *count = count_of_numbers(r->x, BIT(r->axis)), *size = v_integer(FRIT_I64, r->size);
    value *half =
        v_binary(OP_SHR, v_plus(v_where(v_is_zero(count), size, count), -1), v_const(size, 1));
    return skip_nan ? half : v_where(v_lt(count, size), count, half);
}

frit_ranked frit_median(frit_tensor x, int dim, bool keepdim) {
    OPERATION_OR(ranked_failure());
    ranking r = rank_along(take_alone(x), dim, keepdim);
    return element_at(&r, middle(&r, false));
}

frit_ranked frit_nanmedian(frit_tensor x, int dim, bool keepdim) {
    OPERATION_OR(ranked_failure());
    ranking r = rank_along(take_alone(x), dim, keepdim);
    return element_at(&r, middle(&r, true));
}

frit_tensor frit_median_of_all(frit_tensor x, bool skip_nan) {
    OPERATION();
    value *v = v_flatten(take_alone(x));
    bool is_float = dtype_is_float(v->type.dtype);
    if (is_float && size_equal(v->type.dims[0], 0))
        return result(v_number(v, NAN));
    ranking r = rank_along(v, 0, false);
    value *median = v_gather(v, v_gather(r.order, middle(&r, skip_nan), 0), 0);
    if (is_float) {
        value *equal = v_or(v_eq(v, median), v_and(v_is_nan(v), v_is_nan(median))),
              *terms = widened(v_mask(equal, v));
        value *mean = v_div(v_sum(terms, BIT(0)),
                            record_cast(v_sum(summable(equal), BIT(0)), terms->type.dtype));
        median = v_derived_as(median, record_cast(mean, v->type.dtype));
    }
    return result(v_squeeze(median, BIT(0)));
}

// The element that is furthest from the start of its run of equal ones ends the longest run.
frit_ranked frit_mode(frit_tensor x, int dim, bool keepdim) {
    OPERATION_OR(ranked_failure());
    ranking r = rank_along(take_alone(x), dim, keepdim);
    value *s = sorted(&r), *starts = v_search(s, s, r.axis, false);
    value *lengths = v_mask(v_eq(s, s), v_sub(record_iota(&starts->type, r.axis), starts));
    return element_at(&r, v_position_of_extreme(OP_AMAX, lengths, BIT(r.axis)));
}

// `shares` lies along the axis, and so do the results.
static value *quantiles(const ranking *r, value *shares, frit_quantile_method method,
                        bool skip_nan) {
    value *count = record_cast(count_of_numbers(r->x, BIT(r->axis)), shares->type.dtype),
          *size = v_size(shares, r->size);
    value *place = v_mul(shares, v_max(v_plus(count, -1), v_const(size, 0)));
    place = skip_nan ? place : v_where(v_lt(count, size), v_plus(size, -1), place);
    value *all = sorted(r), *low = v_floor(place), *high = record_unary(OP_CEIL, place);
    if (method == FRIT_QUANTILE_HIGHER || method == FRIT_QUANTILE_NEAREST)
        low = method == FRIT_QUANTILE_HIGHER ? high : record_unary(OP_ROUND, place);
    value *below = v_gather(all, record_cast(low, FRIT_I64), r->axis);
    if (method != FRIT_QUANTILE_LINEAR && method != FRIT_QUANTILE_MIDPOINT)
        return below;
    value *weight = method == FRIT_QUANTILE_LINEAR ? v_sub(place, low) : v_const(place, 0.5);
    return v_lerp(below, v_gather(all, record_cast(high, FRIT_I64), r->axis),
                  record_cast(weight, all->type.dtype));
}

static frit_tensor quantile(frit_tensor x, frit_tensor q, int dim, bool keepdim,
                            frit_quantile_method method, bool skip_nan) {
    value *given = take_float(x), *asked = take(q);
    asked = asked->weak ? asked : take_like(q, given, "quantile");
    REQUIRE(asked->type.rank <= 1, "the quantiles must be a scalar or a vector, not %s",
            NAME_OF(asked));
    REQUIRE((unsigned)method <= FRIT_QUANTILE_NEAREST, "there is no method %d", (int)method);
    ranking r = rank_along(widened(given), dim, keepdim);
    // Past 2^24 an f32 cannot name every position.
    value *shares =
        record_cast(asked, size_capacity(r.size) > 1 << 24 ? FRIT_F64 : r.x->type.dtype);
    value *y = quantiles(&r, v_along(v_checked_share(shares, IS_QUANTILE), r.axis, r.x->type.rank),
                         method, skip_nan);
    y = v_move_axis(y, r.axis, 0);
    y = r.dropped ? y : v_unsqueeze(y, r.axis + 1);
    return result_like(v_squeeze(y, asked->type.rank ? 0 : BIT(0)), given);
}

frit_tensor frit_quantile(frit_tensor x, frit_tensor q, int dim, bool keepdim,
                          frit_quantile_method method) {
    OPERATION();
    return quantile(x, q, dim, keepdim, method, false);
}

frit_tensor frit_nanquantile(frit_tensor x, frit_tensor q, int dim, bool keepdim,
                             frit_quantile_method method) {
    OPERATION();
    return quantile(x, q, dim, keepdim, method, true);
}

// Covariances.

static value *take_observations(frit_tensor x) {
    value *v = take(x);
    require_kind(v->type.dtype, ON_NUMBER);
    REQUIRE(v->type.rank <= 2, "it needs at most 2 dimensions, not %s", NAME_OF(v));
    v = record_cast(v, floating_dtype(v->type.dtype));
    return v->type.rank == 2 ? v : v_unsqueeze(v_flatten(v), 0);
}

static value *take_weights(frit_tensor weights, value *x) {
    type t = {x->type.dtype, 1, {x->type.dims[1]}};
    value *w = is_given(weights) ? take(weights) : v_plus(v_zeros(&t), 1);
    REQUIRE(w->type.rank <= 1 && size_equal(count_of(&w->type), t.dims[0]),
            "the weights %s need an element for each column of %s", NAME_OF(w), NAME_OF(x));
    return v_flatten(record_cast(w, t.dtype));
}

static value *covariances(value *x, double correction, frit_tensor fweights, frit_tensor aweights) {
    value *a = take_weights(aweights, x), *w = v_mul(take_weights(fweights, x), a),
          *total = v_sum(w, BIT(0));
    value *centred = v_sub(x, v_div(v_sum(v_mul(x, w), BIT(1)), total));
    value *lost = is_given(aweights) ? v_div(v_sum(v_mul(w, a), BIT(0)), total) : v_const(total, 1);
    value *freedom = v_at_least(v_sub(total, v_scaled(lost, correction)), v_const(total, 0));
    return v_div(v_matmul(centred, v_mul(centred, w), true), freedom);
}

static frit_tensor matrix_or_scalar(value *m, const value *like) {
    return result_like(v_squeeze(m, size_equal(m->type.dims[0], 1) ? all_axes(m) : 0), like);
}

frit_tensor frit_cov(frit_tensor x, double correction, frit_tensor fweights, frit_tensor aweights) {
    OPERATION();
    value *v = take_observations(x);
    return matrix_or_scalar(covariances(widened(v), correction, fweights, aweights), v);
}

frit_tensor frit_corrcoef(frit_tensor x) {
    OPERATION();
    value *v = take_observations(x),
          *c = covariances(widened(v), 1, FRIT_UNDEFINED, FRIT_UNDEFINED);
    const view_axis diagonal[] = {{0, 1, {1}}, {0, 1, {1}}};
    value *deviations = v_sqrt(record_view(c, 1, c->type.dims, diagonal));
    c = v_div(v_div(c, deviations), v_unsqueeze(deviations, 1));
    return matrix_or_scalar(v_at_most(v_at_least(c, v_const(c, -1)), v_const(c, 1)), v);
}

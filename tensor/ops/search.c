// Searching sorted data, and counting. A search is one gather for each bit of its answer, for all
// values at once. A count is a scatter of ones.
#include "tensor/ops/search.h"

#include "tensor/ops/gather.h"
#include "tensor/ops/order.h"
#include "tensor/ops/reduce.h"

#include <frit/statistics.h>
#include <math.h>

value *v_search(value *sorted, value *values, int axis, bool right) {
    sorted = record_stop_gradient(sorted);
    int64_t size = sorted->type.dims[axis], capacity = size_capacity(size);
    value *found = v_zeros((type[]){type_as(&values->type, FRIT_I64)});
    for (int bit = capacity ? 63 - __builtin_clzll((uint64_t)capacity) : -1; bit >= 0; bit--) {
        value *next = v_plus(found, ldexp(1, bit)),
              *last = v_gather(sorted, v_plus(next, -1), axis);
        value *before = right ? v_or(v_le(last, values), v_is_nan(values))
                              : v_and(v_not(v_le(values, last)), v_eq(last, last));
        found = v_where(v_and(before, v_le(next, v_integer(FRIT_I64, size))), next, found);
    }
    return found;
}

static frit_tensor search(value *sorted, value *values, bool right) {
    int axis = sorted->type.rank - 1;
    frit_dtype dtype = promoted_dtype((value *[]){sorted, values}, 2);
    REQUIRE(axis == 0 ||
                (axis > 0 && values->type.rank == axis + 1 &&
                 shapes_agree((type[]){type_resized(&values->type, axis, sorted->type.dims[axis])},
                              &sorted->type)),
            "the sorted %s must be a vector, or differ from the values %s only in its last size",
            NAME_OF(sorted), NAME_OF(values));
    value *wanted = record_cast(values, dtype);
    return result(v_reshape(
        v_search(record_cast(sorted, dtype), axis ? wanted : v_flatten(wanted), axis, right),
        &values->type));
}

frit_tensor frit_searchsorted(frit_tensor sorted, frit_tensor values, bool right,
                              frit_tensor sorter) {
    OPERATION();
    value *v = take(sorted);
    if (is_given(sorter) && v->type.rank) {
        value *order = take_index(sorter);
        int axis = v->type.rank - 1;
        REQUIRE(shapes_agree(&order->type, &v->type), "shapes differ: %s and the sorter %s",
                NAME_OF(v), NAME_OF(order));
        v = v_gather(v, checked_index(order, 0, v->type.dims[axis]), axis);
    }
    return search(v, take(values), right);
}

frit_tensor frit_bucketize(frit_tensor x, frit_tensor boundaries, bool right) {
    OPERATION();
    value *sorted = take(boundaries);
    REQUIRE(sorted->type.rank == 1, "the boundaries must be a vector, not %s", NAME_OF(sorted));
    return search(sorted, take(x), right);
}

frit_tensor frit_isin(frit_tensor elements, frit_tensor candidates) {
    OPERATION();
    enum { MOST_COMPARED = 32 }; // Comparing with each is faster than a search up to about here.
    value *given = take(elements), *others = take(candidates);
    frit_dtype dtype = promoted_dtype((value *[]){given, others}, 2);
    value *wanted = v_flatten(record_cast(given, dtype));
    others = v_flatten(record_cast(others, dtype));
    if (size_capacity(others->type.dims[0]) <= MOST_COMPARED)
        return result(v_reshape(v_reduce(OP_AMAX, v_eq(v_unsqueeze(others, 1), wanted), BIT(0)),
                                &given->type));
    value *sorted = v_gather(others, v_argsort(others, 0, false), 0),
          *at = v_search(sorted, wanted, 0, false);
    value *found = v_and(v_eq(v_gather(sorted, at, 0), wanted),
                         v_lt(at, v_integer(FRIT_I64, others->type.dims[0])));
    return result(v_reshape(found, &given->type));
}

static value *tally(value *index, value *amounts, int64_t bins) {
    return v_scatter(OP_SCATTER_ADD, v_zeros(&(type){amounts->type.dtype, 1, {bins}}), index,
                     amounts, 0);
}

frit_tensor frit_bincount(frit_tensor x, frit_tensor weights, int64_t minlength) {
    OPERATION();
    value *given = take(x), *at = record_cast(given, FRIT_I64), *amounts = v_const(at, 1);
    REQUIRE(given->type.rank == 1 && dtype_is_integer(given->type.dtype),
            "it needs a vector of integers, not %s", NAME_OF(given));
    REQUIRE(minlength >= 0, "the least length must not be negative");
    if (is_given(weights)) {
        amounts = take(weights);
        REQUIRE(shapes_agree(&amounts->type, &at->type), "shapes differ: %s and the weights %s",
                NAME_OF(given), NAME_OF(amounts));
        amounts = amounts->type.dtype == FRIT_F32 ? amounts : record_cast(amounts, FRIT_F64);
    }
    const int64_t *range = read_to_host(
        v_cat((value *[]){v_reduce(OP_AMIN, at, BIT(0)), v_reduce(OP_AMAX, at, BIT(0))}, 2, 0));
    REQUIRE(range[0] >= 0, "it cannot count the negative number %lld", (long long)range[0]);
    return result(tally(at, amounts, max64(minlength, size_sum(max64(range[1], -1), 1))));
}

frit_tensor frit_histc(frit_tensor x, int64_t bins, double min, double max) {
    OPERATION();
    value *given = take_float(x), *v = v_flatten(widened(record_stop_gradient(given)));
    REQUIRE(fixed_size(bins, "the number of bins") > 0, "there must be a bin");
    REQUIRE(min <= max && isfinite(max - min), "the range must be finite and not run backwards");
    value *low = min < max ? v_number(v, min) : v_reduce(OP_AMIN, v, BIT(0));
    value *high = min < max ? v_number(v, max) : v_reduce(OP_AMAX, v, BIT(0));
    value *largest = v_max(v_abs(low), v_abs(high)), *inside = v_and(v_le(low, v), v_le(v, high));
    // A power of two changes no rounding, and keeps the product below from overflowing.
    value *unit = v_unless(v_above(largest, 0x1p60), 0x1p-64, v_const(low, 1));
    value *start = v_mul(low, unit), *width = v_sub(v_mul(high, unit), start);
    value *place = v_div(v_scaled(v_sub(v_mul(v, unit), start), (double)bins), width);
    value *at = record_cast(place, FRIT_I64), *counts = record_cast(inside, FRIT_I64);
    at = v_where(v_is_zero(width), v_integer(FRIT_I64, bins / 2), at);
    value *usable = v_or(v_below(largest, INFINITY), v_lt(high, low)); // or there is no data
    counts = min < max ? counts : v_only_if(usable, RANGE_IS_FINITE, counts);
    return result_like(tally(at, counts, bins), given); // The scatter clamps `at` into range.
}

// Distinct slices.

static frit_distinct distinct_of(const frit_tensor *t) {
    return (frit_distinct){t[0], t[1], t[2], t[3]};
}

static frit_distinct distinct_failure(void) {
    frit_tensor all[4];
    failure_in_each(all, 4);
    return distinct_of(all);
}

// Stable sorts by each column, from the last, put the rows in dictionary order.
static value *order_of_rows(value *rows) {
    value *order = v_range(FRIT_I64, rows->type.dims[0]);
    for (int64_t column = rows->type.dims[1] - 1; column >= 0; column--) {
        value *keys = v_gather(v_flatten(v_slice(rows, 1, column, 1)), order, 0);
        order = v_gather(order, v_argsort(keys, 0, false), 0);
    }
    return order;
}

static frit_distinct distinct(value *given, frit_dims dim, bool sort) {
    REQUIRE(dim.count == 0 || dim.count == 1, "it takes one dimension or none, not %d", dim.count);
    value *x = dim.count ? v_with_axis(given) : v_flatten(given);
    int axis = dim.count ? checked_axis(dim.at[0], x->type.rank) : 0;
    int64_t size = x->type.dims[axis];
    value *rows = v_merge_axes(v_move_axis(record_stop_gradient(x), axis, 0), 1, x->type.rank - 1);
    value *positions = v_range(FRIT_I64, size), *order = sort ? order_of_rows(rows) : positions;
    rows = v_gather_slices(rows, order, 0);
    value *differs = v_reduce(OP_AMAX, v_ne(rows, v_slice(rows, 0, -1, size)), BIT(1));
    value *opens = v_or(v_flatten(differs), v_is_zero(positions)),
          *starts = v_flatten(v_nonzero(opens));
    int64_t count = starts->type.dims[0];
    value *first = v_gather(order, starts, 0), *group = v_plus(v_cumsum(summable(opens), 0), -1);
    value *inverse = v_scatter(OP_SCATTER, positions, order, group, 0);
    frit_tensor all[4];
    results((value *[]){v_gather_slices(x, first, axis),
                        dim.count ? inverse : v_reshape(inverse, &given->type),
                        tally(group, v_const(group, 1), count), first},
            4, all);
    return distinct_of(all);
}

frit_distinct frit_unique(frit_tensor x, frit_dims dim) {
    OPERATION_OR(distinct_failure());
    return distinct(take_alone(x), dim, true);
}

frit_distinct frit_unique_consecutive(frit_tensor x, frit_dims dim) {
    OPERATION_OR(distinct_failure());
    return distinct(take_alone(x), dim, false);
}

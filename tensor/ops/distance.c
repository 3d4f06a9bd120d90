// Distances, angles and rescaling by a norm.
#include "tensor/ops/distance.h"

#include "tensor/ops/gather.h"
#include "tensor/ops/spread.h"

#include <frit/linalg.h>
#include <frit/nn.h>

frit_dtype take_floats(const frit_tensor *tensors, int count, value **values) {
    for (int i = 0; i < count; i++)
        values[i] = take_alone(tensors[i]);
    frit_dtype dtype = promoted_dtype(values, count);
    require_kind(dtype, ON_FLOAT);
    for (int i = 0; i < count; i++)
        values[i] = operand_for(values[i], dtype);
    return dtype;
}

static uint64_t last_axis(const value *x) { return x->type.rank ? BIT(x->type.rank - 1) : 0; }

value *v_distance(value *x, value *y, double p, double eps, bool keepdim) {
    value *difference = v_sub(x, y);
    difference = eps != 0 ? v_shifted(difference, eps) : difference;
    return v_squeeze(v_norm(difference, last_axis(difference), p),
                     keepdim ? 0 : last_axis(difference));
}

frit_tensor frit_pairwise_distance(frit_tensor x, frit_tensor y, double p, double eps,
                                   bool keepdim) {
    OPERATION();
    value *in[2];
    frit_dtype dtype = take_floats((frit_tensor[]){x, y}, 2, in);
    return result(record_cast(v_distance(in[0], in[1], p, eps, keepdim), dtype));
}

// Between all pairs there are so many terms that guarding their range would double the time.
static value *between_pairs(value *x, value *y, double p) {
    int last = x->type.rank - 1;
    if (size_equal(x->type.dims[last], 0)) // Every order then gives 0.
        p = 1;
    if (p != 2)
        return v_distance(x, y, p, 0, false);
    value *difference = v_sub(x, y);
    return v_squeeze(v_plain_length(difference, last_axis(difference)), last_axis(difference));
}

frit_tensor frit_cdist(frit_tensor x, frit_tensor y, double p) {
    OPERATION();
    value *a = take_float(x), *b = take_like(y, a, "second operand");
    int m = a->type.rank, n = b->type.rank;
    REQUIRE(m >= 2 && n >= 2 && size_equal(a->type.dims[m - 1], b->type.dims[n - 1]),
            "%s and %s are not matrices with rows of one length", NAME_OF(a), NAME_OF(b));
    REQUIRE(p >= 0, "the order must not be negative");
    value *rows = v_unsqueeze(widened(a), m - 1), *columns = v_unsqueeze(widened(b), n - 2);
    return result_like(between_pairs(rows, columns, p), a);
}

// Row i pairs with the rows after it, so counted from the end its pairs start at a triangular
// number.
frit_tensor frit_pdist(frit_tensor x, double p) {
    OPERATION();
    value *given = take_float(x), *v = widened(given);
    REQUIRE(v->type.rank == 2 && p >= 0, "it needs a matrix and an order from 0 up, not %s and %g",
            NAME_OF(given), p);
    int64_t n = v->type.dims[0], pairs = size_quotient(size_product(n, size_sum(n, -1)), 2);
    value *back = v_flip(v_range(FRIT_F64, pairs), BIT(0)), *last = v_size(back, size_sum(n, -1));
    value *later = v_floor(v_times(v_plus(v_sqrt(v_plus(v_times(back, 8), 1)), 1), 0.5));
    value *skipped = v_sub(back, v_times(v_mul(later, v_plus(later, -1)), 0.5));
    value *first = v_gather_slices(v, record_cast(v_sub(last, later), FRIT_I64), 0);
    value *second = v_gather_slices(v, record_cast(v_sub(last, skipped), FRIT_I64), 0);
    return result_like(between_pairs(first, second, p), given);
}

static value *normalised(value *x, uint64_t axes, double p, double eps) {
    return v_div(x, v_at_least(v_norm(x, axes, p), v_number(x, eps)));
}

frit_tensor frit_normalize(frit_tensor x, double p, frit_dims dims, double eps) {
    OPERATION();
    value *v = take_float(x);
    return result_like(normalised(widened(v), reduced_axes(v, dims), p, eps), v);
}

frit_tensor frit_cosine_similarity(frit_tensor x, frit_tensor y, int dim, double eps) {
    OPERATION();
    value *in[2];
    frit_dtype dtype = take_floats((frit_tensor[]){x, y}, 2, in);
    type both = broadcast_type(&in[0]->type, &in[1]->type);
    uint64_t axes = checked_axes(FRIT_DIMS(dim), both.rank);
    for (int i = 0; i < 2; i++) { // Only along the axis need they be broadcast before the norm.
        value *v = in[i];
        while (v->type.rank < both.rank)
            v = v_unsqueeze(v, 0);
        each_bit (axis, axes)
            v = v_expand(v, (type[]){type_resized(&v->type, axis, both.dims[axis])});
        in[i] = normalised(v, axes, 2, eps);
    }
    return reduced(record_cast(v_sum(v_mul(in[0], in[1]), axes), dtype), axes, false);
}

frit_tensor frit_renorm(frit_tensor x, double p, int dim, double maxnorm) {
    OPERATION();
    value *given = take_float(x), *v = widened(given), *most = v_number(v, maxnorm);
    REQUIRE(v->type.rank >= 2, "it needs at least 2 dimensions, not %s", NAME_OF(given));
    REQUIRE(p > 0 && maxnorm >= 0, "the order must be positive, and the largest norm not negative");
    value *norms = v_norm(v, all_axes(v) & ~BIT(checked_axis(dim, v->type.rank)), p);
    return result_like(v_where(v_lt(most, norms), v_mul(v, v_div(most, v_plus(norms, 1e-7))), v),
                       given);
}

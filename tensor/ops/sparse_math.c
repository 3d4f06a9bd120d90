// Arithmetic with sparse tensors. A dense result is a term for each entry, added to where the
// entry's coordinates point; fusion computes the terms as they are added, so they are never stored.
#include "tensor/ops/sparse_math.h"

#include "tensor/ops/gather.h"
#include "tensor/ops/sparse_convert.h"
#include "tensor/ops/sparse_order.h"
#include "tensor/ops/sum.h"

#include <frit/math.h>
#include <frit/sparse.h>

frit_tensor sparse_scale(frit_tensor t, frit_tensor factor,
                         frit_tensor (*scale)(frit_tensor, frit_tensor)) {
    const type *by = &tensor_of(factor)->layout.type;
    REQUIRE(by->rank == 0, "a sparse tensor can be scaled only by a scalar, not by %s",
            type_name(by).text);
    return sparse_with_values(t, scale(sparse_values(t), factor));
}

static void require_same_shape(frit_tensor x, frit_tensor y) {
    const type *left = &tensor_of(x)->layout.type, *right = &tensor_of(y)->layout.type;
    REQUIRE(type_same_shape(left, right),
            "a sparse tensor does not broadcast, but the operands are %s and %s",
            type_name(left).text, type_name(right).text);
}

// The entries of two sparse tensors, in the dtype that they promote to.
static void take_both(frit_tensor x, frit_tensor y, entries both[2]) {
    require_same_shape(x, y);
    both[0] = take_entries(x);
    both[1] = take_entries(y);
    REQUIRE(both[0].sparse_rank == both[1].sparse_rank,
            "the operands have %d and %d sparse dimensions", both[0].sparse_rank,
            both[1].sparse_rank);
    frit_dtype dtype = promote_dtypes(both[0].type.dtype, both[1].type.dtype);
    both[0].index_dtype = promote_dtypes(both[0].index_dtype, both[1].index_dtype);
    for (int i = 0; i < 2; i++) {
        both[i].values = record_cast(both[i].values, dtype);
        both[i].type.dtype = dtype;
    }
}

frit_tensor sparse_add(frit_tensor x, frit_tensor y, bool subtracts) {
    if (!is_sparse(x) || !is_sparse(y)) {
        require_same_shape(x, y);
        return result(take((subtracts ? frit_sub : frit_add)(frit_to_dense(x), frit_to_dense(y))));
    }
    entries both[2];
    take_both(x, y, both);
    if (subtracts) {
        require_kind(both[1].type.dtype, ON_NUMBER);
        both[1].values = v_neg(both[1].values);
    }
    entries sum = entries_joined(&both[0], &both[1]);
    return sparse_in_layout(&sum, tensor_of(x)->sparse->encoding);
}

frit_tensor sparse_multiply(frit_tensor x, frit_tensor y) {
    entries both[2];
    take_both(x, y, both);
    entries product = entries_coalesced(both[0]), factor = entries_coalesced(both[1]);
    entries_intersect(&product, &factor);
    op times = product.type.dtype == FRIT_BOOL ? OP_AND : OP_MUL;
    product.values = v_binary(times, product.values, factor.values);
    return sparse_in_layout(&product, tensor_of(x)->sparse->encoding);
}

// Row i of the result is the sum of the terms whose position is i.
static value *added_up(value *terms, value *positions, int64_t rows) {
    type t = type_resized(&terms->type, 0, rows);
    return v_scatter_slices(OP_SCATTER_ADD, v_zeros(&t), positions, terms, 0);
}

// The dense tensor, summed along `axes`, which stay 1 long.
static value *dense_sum(const entries *e, uint64_t axes) {
    uint64_t kept = (BIT(e->sparse_rank) - 1) & ~axes;
    value *terms = v_sum(e->values, axes >> e->sparse_rank << 1), *sums;
    if (!kept)
        sums = v_sum(terms, 1);
    else if (kept == 1 && e->row_bounds)
        sums = v_segment_sum(terms, e->row_bounds);
    else
        sums = added_up(terms, entry_positions(e, kept), count_along(&e->type, kept));
    type t = e->type;
    each_bit (axis, axes)
        t.dims[axis] = 1;
    return v_reshape(sums, &t);
}

frit_tensor frit_to_dense(frit_tensor x) {
    OPERATION();
    if (!is_sparse(x))
        return publish(tensor_of(x));
    entries e = take_entries(x);
    return result(dense_sum(&e, 0));
}

frit_tensor sparse_sum(frit_tensor t, frit_dims dims, bool keepdim) {
    entries e = take_entries(t);
    uint64_t axes = dims.count ? checked_axes(dims, e.type.rank) : BIT(e.type.rank) - 1;
    e.values = summable(e.values);
    value *sums = v_squeeze(dense_sum(&e, axes), keepdim ? 0 : axes);
    return result(dtype_is_float(e.type.dtype) ? record_cast(sums, e.type.dtype) : sums);
}

// The product that sums over axis `inner` of the sparse matrix and the first axis of `dense`.
static value *product_along(const entries *e, int inner, value *dense) {
    value *rows = v_gather_slices(widened(dense), e->coordinates[inner], 0);
    value *terms = v_mul(v_along(widened(e->values), 0, dense->type.rank), rows);
    if (inner == 1 && e->row_bounds)
        return v_segment_sum(terms, e->row_bounds);
    return added_up(terms, e->coordinates[!inner], e->type.dims[!inner]);
}

static value *transposed(value *x) { return x->type.rank == 2 ? v_permute(x, (int[]){1, 0}) : x; }

frit_tensor sparse_matmul(frit_tensor x, frit_tensor y) {
    type left = tensor_of(x)->layout.type, right = tensor_of(y)->layout.type;
    bool on_left = is_sparse(x);
    REQUIRE(on_left != is_sparse(y), "only one operand may be sparse");
    entries e = take_entries(on_left ? x : y);
    value *dense = take_like(on_left ? y : x, e.values, "dense operand");
    require_kind(e.type.dtype, ON_NUMBER);
    REQUIRE(e.type.rank == 2 && e.sparse_rank == 2 && dense->type.rank >= 1 &&
                dense->type.rank <= 2,
            "it needs a sparse matrix and a dense vector or matrix, not %s and %s",
            type_name(&left).text, type_name(&right).text);
    REQUIRE(left.dims[left.rank - 1] == right.dims[0], "inner sizes differ: %s and %s",
            type_name(&left).text, type_name(&right).text);
    if (on_left)
        return result_like(product_along(&e, 1, dense), dense);
    return result_like(transposed(product_along(&e, 0, transposed(dense))), dense);
}

// Changing the layout of a sparse tensor, or its axes.
#include "tensor/ops/sparse_convert.h"

#include "tensor/ops/gather.h"
#include "tensor/ops/sparse_order.h"

#include <frit/sparse.h>

static entries entries_of_dense(value *x) {
    REQUIRE(x->type.rank > 0, "a sparse tensor needs a dimension, which %s lacks", NAME_OF(x));
    entries e = {.type = x->type, .sparse_rank = x->type.rank, .index_dtype = FRIT_I64};
    value *coordinates = v_nonzero(x);
    for (int axis = 0; axis < e.sparse_rank; axis++)
        e.coordinates[axis] = v_row(coordinates, axis);
    e.values = v_gather(v_flatten(x), entry_positions(&e, all_axes(x)), 0);
    return e;
}

static entries ordered_entries(frit_tensor t) {
    if (!is_sparse(t))
        return entries_of_dense(take_alone(t));
    return tensor_of(t)->sparse->coalesced ? take_entries(t) : entries_coalesced(take_entries(t));
}

// The indices are constants, so that no run computes them.
static frit_tensor csr_from_keys(const entries *e) {
    int64_t nnz = e->values->type.dims[0], height = e->type.dims[0], width = e->type.dims[1];
    int64_t *bounds = NEW_ARRAY(operation_arena(), int64_t, height + 1);
    int64_t *columns = NEW_ARRAY(operation_arena(), int64_t, nnz);
    for (int64_t row = 0, i = 0; row < height; bounds[++row] = i)
        for (; i < nnz && e->keys[i] < (row + 1) * width; i++)
            columns[i] = e->keys[i] - row * width;
    frit_dtype dtype = max64(nnz, width) > INT32_MAX ? FRIT_I64 : e->index_dtype;
    value *rows = index_vector(bounds, height + 1, dtype);
    return sparse_csr(&e->type, e->values, rows, index_vector(columns, nnz, dtype), true);
}

frit_tensor sparse_in_layout(const entries *ordered, frit_layout encoding) {
    if (encoding == FRIT_SPARSE_COO)
        return sparse_coo(ordered, true);
    REQUIRE(ordered->type.rank == 2 && ordered->sparse_rank == 2,
            "it needs a matrix with two sparse dimensions, not %s", type_name(&ordered->type).text);
    if (ordered->keys)
        return csr_from_keys(ordered);
    value *rows = running_count(v_plus(ordered->coordinates[0], 1), ordered->type.dims[0] + 1);
    return sparse_csr(&ordered->type, ordered->values, rows, ordered->coordinates[1], true);
}

static frit_tensor converted(frit_tensor x, frit_layout encoding) {
    entries e = ordered_entries(x);
    return sparse_in_layout(&e, encoding);
}

static bool has_encoding(frit_tensor t, frit_layout encoding) {
    return is_sparse(t) && tensor_of(t)->sparse->encoding == encoding;
}

frit_tensor frit_coalesce(frit_tensor t) {
    OPERATION();
    return sparse_in_encoding(t, FRIT_SPARSE_COO)->coalesced ? publish(tensor_of(t))
                                                             : converted(t, FRIT_SPARSE_COO);
}

frit_tensor frit_to_sparse(frit_tensor x) {
    OPERATION();
    return has_encoding(x, FRIT_SPARSE_COO) ? publish(tensor_of(x)) : converted(x, FRIT_SPARSE_COO);
}

frit_tensor frit_to_sparse_csr(frit_tensor x) {
    OPERATION();
    return has_encoding(x, FRIT_SPARSE_CSR) ? publish(tensor_of(x)) : converted(x, FRIT_SPARSE_CSR);
}

frit_tensor sparse_transpose(frit_tensor t, int dim0, int dim1) {
    entries e = take_entries(t), swapped = e;
    int a = checked_axis(dim0, e.type.rank), b = checked_axis(dim1, e.type.rank);
    REQUIRE(a < e.sparse_rank && b < e.sparse_rank, "only the first %d dimensions of %s are sparse",
            e.sparse_rank, type_name(&e.type).text);
    swapped.type.dims[a] = e.type.dims[b];
    swapped.type.dims[b] = e.type.dims[a];
    swapped.coordinates[a] = e.coordinates[b];
    swapped.coordinates[b] = e.coordinates[a];
    if (!e.row_bounds)
        return sparse_coo(&swapped, false);
    swapped = entries_coalesced(swapped);
    return sparse_in_layout(&swapped, FRIT_SPARSE_CSR);
}

frit_tensor sparse_stacked(frit_tensor example, value *values) {
    entries e = take_entries(example);
    type grid = {FRIT_I64, 2, {values->type.dims[0], values->type.dims[1]}};
    entries all = {.type = {e.type.dtype, 1, {grid.dims[0]}}, .sparse_rank = e.sparse_rank + 1};
    for (int axis = 0; axis < e.type.rank; axis++)
        push_axis(&all.type, e.type.dims[axis]);
    all.values = v_reshape(values, (type[]){type_resized(&e.values->type, 0, type_count(&grid))});
    all.coordinates[0] = v_flatten(record_iota(&grid, 0));
    for (int axis = 0; axis < e.sparse_rank; axis++)
        all.coordinates[axis + 1] = v_flatten(v_expand(e.coordinates[axis], &grid));
    return sparse_coo(&all, tensor_of(example)->sparse->coalesced);
}

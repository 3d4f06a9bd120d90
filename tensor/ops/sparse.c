// Building sparse tensors and taking them apart. A sparse tensor is dense values and dense indices.
#include "tensor/ops/sparse.h"

#include "tensor/ops/gather.h"
#include "tensor/ops/sum.h"
#include "tensor/record/open_body.h"

#include <frit/sparse.h>
#include <inttypes.h>

enum { VALUES = 0, INDICES = 1, ROWS = 1, COLUMNS = 2 };

static const sparse *sparse_of(frit_tensor t) {
    const sparse *s = tensor_of(t)->sparse;
    REQUIRE(s, "it needs a sparse tensor, but this one is strided");
    return s;
}

const sparse *sparse_in_encoding(frit_tensor t, frit_layout encoding) {
    const sparse *s = sparse_of(t);
    REQUIRE(s->encoding == encoding, "it needs the %s layout, not %s", frit_layout_name(encoding),
            frit_layout_name(s->encoding));
    return s;
}

static int sparse_rank(const sparse *s) {
    return s->encoding == FRIT_SPARSE_CSR ? 2 : (int)s->parts[INDICES].layout.type.dims[0];
}

static frit_tensor new_coo(const type *t, value *values, value *indices, bool coalesced) {
    sparse s = {.encoding = FRIT_SPARSE_COO, .part_count = 2};
    s.coalesced = coalesced || values->type.dims[0] < 2;
    s.parts[VALUES] = *tensor_new(values);
    s.parts[INDICES] = *tensor_new(indices);
    return publish(tensor_new_sparse(t, &s));
}

frit_tensor sparse_csr(const type *t, value *values, value *rows, value *columns, bool coalesced) {
    sparse s = {.encoding = FRIT_SPARSE_CSR, .coalesced = coalesced, .part_count = 3};
    s.parts[VALUES] = *tensor_new(values);
    s.parts[ROWS] = *tensor_new(rows);
    s.parts[COLUMNS] = *tensor_new(columns);
    return publish(tensor_new_sparse(t, &s));
}

// Construction. A trace cannot read indices, so there their checks are recorded instead.

// The least size that holds these coordinates, of which none may be negative.
static int64_t extent_of(const int64_t *coordinates, int64_t count) {
    int64_t extent = 0;
    for (int64_t i = 0; i < count; i++) {
        if (coordinates[i] < 0)
            refuse(FRIT_ERROR_INDEX, "index %" PRId64 " is negative", coordinates[i]);
        extent = max64(extent, size_sum(coordinates[i], 1));
    }
    return extent;
}

// Checks a vector of coordinates along `axis`, or with `fit` makes that axis just long enough.
static value *checked_coordinates(value *coordinates, type *t, int axis, bool fit) {
    if (is_describing() && !fit)
        return checked_index(coordinates, 0, t->dims[axis]);
    int64_t extent = extent_of(read_to_host(coordinates), coordinates->type.dims[0]);
    if (fit)
        t->dims[axis] = extent;
    if (extent > t->dims[axis])
        refuse(FRIT_ERROR_INDEX, "index %" PRId64 " is out of range for dimension %d of %s",
               extent - 1, axis, type_name(t).text);
    return coordinates;
}

static value *stacked(value *const *coordinates, int count) {
    value *rows[MAX_RANK];
    for (int axis = 0; axis < count; axis++)
        rows[axis] = v_unsqueeze(coordinates[axis], 0);
    return v_cat(rows, count, 0);
}

static type checked_size(const type *t) {
    frit_dims size = {.count = t->rank};
    for (int axis = 0; axis < t->rank; axis++)
        size.at[axis] = t->dims[axis];
    return checked_type(size, t->dtype);
}

frit_tensor frit_sparse_coo_tensor(frit_tensor indices, frit_tensor values, frit_dims size) {
    OPERATION();
    value *at = take_index(indices), *v = take_alone(values);
    REQUIRE(at->type.rank == 2 && at->type.dims[0] > 0 && v->type.rank > 0 &&
                at->type.dims[1] == v->type.dims[0],
            "it needs indices [sparse dims, nnz] and values [nnz, ...], not %s and %s", NAME_OF(at),
            NAME_OF(v));
    type t = {.dtype = v->type.dtype}, given = checked_type(size, t.dtype);
    for (int axis = 0; axis < at->type.dims[0]; axis++)
        push_axis(&t, axis < given.rank ? given.dims[axis] : 0);
    int rank = t.rank;
    for (int axis = 1; axis < v->type.rank; axis++)
        push_axis(&t, v->type.dims[axis]);
    REQUIRE(!size.count || type_equal(&t, &given), "indices %s and values %s do not make %s",
            NAME_OF(at), NAME_OF(v), type_name(&given).text);
    value *coordinates[MAX_RANK];
    for (int axis = 0; axis < rank; axis++)
        coordinates[axis] = checked_coordinates(v_row(at, axis), &t, axis, !size.count);
    t = checked_size(&t);
    return new_coo(&t, v, is_describing() ? stacked(coordinates, rank) : at, false);
}

static value *checked_row_bounds(value *bounds, int64_t nnz) {
    int64_t count = bounds->type.dims[0];
    if (is_describing()) {
        value *before = v_slice(bounds, 0, -1, count);
        value *rising = v_add(before, checked_index(v_sub(bounds, before), 0, nnz + 1));
        return checked_index(rising, 0, nnz + 1);
    }
    const int64_t *at = read_to_host(bounds);
    for (int64_t row = 1; row < count; row++)
        REQUIRE(at[row] >= at[row - 1],
                "row pointer %" PRId64 " decreases from %" PRId64 " to %" PRId64, row, at[row - 1],
                at[row]);
    REQUIRE(at[0] == 0 && at[count - 1] == nnz,
            "the row pointers must run from 0 to nnz, %" PRId64 ", not from %" PRId64
            " to %" PRId64,
            nnz, at[0], at[count - 1]);
    return bounds;
}

frit_tensor frit_sparse_csr_tensor(frit_tensor crow_indices, frit_tensor col_indices,
                                   frit_tensor values, frit_dims size) {
    OPERATION();
    value *rows = take(crow_indices), *columns = take_like(col_indices, rows, "columns");
    value *v = take_alone(values);
    REQUIRE(rows->type.rank == 1 && rows->type.dims[0] > 0 && v->type.rank == 1 &&
                type_same_shape(&columns->type, &v->type),
            "it needs row pointers [rows + 1], columns [nnz] and values [nnz], not %s, %s and %s",
            NAME_OF(rows), NAME_OF(columns), NAME_OF(v));
    int64_t row_count = rows->type.dims[0] - 1;
    type t = checked_type(size.count ? size : FRIT_DIMS(row_count, 0), v->type.dtype);
    REQUIRE(t.rank == 2 && t.dims[0] == row_count, "row pointers %s do not make the matrix %s",
            NAME_OF(rows), type_name(&t).text);
    value *bounds = checked_row_bounds(take_index(crow_indices), v->type.dims[0]);
    value *across = checked_coordinates(take_index(col_indices), &t, 1, !size.count);
    t = checked_size(&t);
    if (!is_describing())
        return sparse_csr(&t, v, rows, columns, false);
    frit_dtype width = rows->type.dtype;
    return sparse_csr(&t, v, record_cast(bounds, width), record_cast(across, width), false);
}

// Accessors.

int64_t frit_nnz(frit_tensor t) {
    OPERATION_OR((failure_status(), -1));
    return sparse_of(t)->parts[VALUES].layout.type.dims[0];
}

int frit_sparse_dim(frit_tensor t) {
    OPERATION_OR((failure_status(), -1));
    return sparse_rank(sparse_of(t));
}

bool frit_is_coalesced(frit_tensor t) {
    OPERATION_OR((failure_status(), false));
    return sparse_in_encoding(t, FRIT_SPARSE_COO)->coalesced;
}

static const sparse *in_order(const sparse *s) {
    REQUIRE(s->encoding == FRIT_SPARSE_CSR || s->coalesced,
            "the tensor is not coalesced: call frit_coalesce first");
    return s;
}

#define ACCESSOR(name, checked, part)                                                              \
    frit_tensor frit_##name(frit_tensor t) {                                                       \
        OPERATION();                                                                               \
        return publish(&(checked)->parts[part]);                                                   \
    }

ACCESSOR(raw_values, sparse_in_encoding(t, FRIT_SPARSE_COO), VALUES)
ACCESSOR(raw_indices, sparse_in_encoding(t, FRIT_SPARSE_COO), INDICES)
ACCESSOR(values, in_order(sparse_of(t)), VALUES)
ACCESSOR(indices, in_order(sparse_in_encoding(t, FRIT_SPARSE_COO)), INDICES)
ACCESSOR(crow_indices, sparse_in_encoding(t, FRIT_SPARSE_CSR), ROWS)
ACCESSOR(col_indices, sparse_in_encoding(t, FRIT_SPARSE_CSR), COLUMNS)

frit_tensor sparse_values(frit_tensor t) { return publish(&sparse_of(t)->parts[VALUES]); }

frit_tensor sparse_with_values(frit_tensor t, frit_tensor values) {
    sparse s = *sparse_of(t);
    s.parts[VALUES] = *dense_of(values);
    type whole = type_as(&tensor_of(t)->layout.type, s.parts[VALUES].layout.type.dtype);
    return publish(tensor_new_sparse(&whole, &s));
}

frit_tensor frit_sparse_like(frit_tensor model, frit_tensor values) {
    OPERATION();
    sparse s = *sparse_of(model);
    value *v = take_alone(values);
    const type *own = &s.parts[VALUES].layout.type;
    REQUIRE(type_same_shape(&v->type, own), "the values are %s, but must have the shape of %s",
            NAME_OF(v), type_name(own).text);
    for (int i = 0; i < s.part_count; i++)
        s.parts[i] = *tensor_new(i == VALUES ? v : tensor_read(&s.parts[i]));
    type whole = type_as(&tensor_of(model)->layout.type, v->type.dtype);
    return publish(tensor_new_sparse(&whole, &s));
}

// Entries.

value *running_count(value *marks, int64_t length) {
    value *counts = v_zeros(&(type){FRIT_I64, 1, {length + 1}});
    counts = v_scatter(OP_SCATTER_ADD, counts, marks, v_const(marks, 1), 0);
    return v_slice(v_cumsum(counts, 0), 0, 0, length);
}

entries take_entries(frit_tensor t) {
    const sparse *s = sparse_of(t);
    entries e = {.type = tensor_of(t)->layout.type, .sparse_rank = sparse_rank(s)};
    e.values = tensor_read(&s->parts[VALUES]);
    e.index_dtype = s->parts[INDICES].layout.type.dtype;
    value *first = record_cast(tensor_read(&s->parts[INDICES]), FRIT_I64);
    if (s->encoding == FRIT_SPARSE_COO) {
        for (int axis = 0; axis < e.sparse_rank; axis++)
            e.coordinates[axis] = v_row(first, axis);
        return e;
    }
    e.row_bounds = first;
    e.coordinates[0] = running_count(v_slice(first, 0, 1, e.type.dims[0]), e.values->type.dims[0]);
    e.coordinates[1] = record_cast(tensor_read(&s->parts[COLUMNS]), FRIT_I64);
    return e;
}

value *entry_positions(const entries *e, uint64_t axes) {
    value *position = v_const(e->coordinates[0], 0);
    each_bit (axis, axes & (BIT(e->sparse_rank) - 1)) {
        value *outer = v_mul(position, v_integer(FRIT_I64, e->type.dims[axis]));
        position = v_add(outer, e->coordinates[axis]);
    }
    return position;
}

frit_tensor sparse_coo(const entries *e, bool coalesced) {
    return new_coo(&e->type, e->values, stacked(e->coordinates, e->sparse_rank), coalesced);
}

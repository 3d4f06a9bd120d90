// Rearrangements into a new tensor. Nearly all are one view of their operand, or a few joined.
#include "tensor/ops/gather.h"
#include "tensor/ops/search.h"
#include "tensor/ops/sum.h"

#include <frit/shape.h>
#include <frit/view.h>

static value **take_promoted(const frit_tensor *tensors, int count) {
    REQUIRE(tensors && count > 0, "it needs at least one tensor");
    value **parts = NEW_ARRAY(operation_arena(), value *, count);
    frit_dtype dtype = FRIT_BOOL;
    for (int i = 0; i < count; i++) {
        parts[i] = take_alone(tensors[i]);
        dtype = promote_dtypes(dtype, parts[i]->type.dtype);
    }
    for (int i = 0; i < count; i++)
        parts[i] = record_cast(parts[i], dtype);
    return parts;
}

// As in PyTorch, an empty vector may be joined to anything.
static bool is_placeholder(const value *x) { return x->type.rank == 1 && x->type.dims[0] == 0; }

frit_tensor frit_cat(const frit_tensor *tensors, int count, int dim) {
    OPERATION();
    value **parts = take_promoted(tensors, count);
    int kept = 0;
    for (int i = 0; i < count; i++) {
        value *part = parts[i];
        REQUIRE(part->type.rank, "tensor %d has no dimension to be joined along", i);
        if (is_placeholder(part))
            continue;
        parts[kept++] = part;
        int axis = checked_axis(dim, parts[0]->type.rank);
        type expected = type_resized(&parts[0]->type, axis, part->type.dims[axis]);
        REQUIRE(shapes_agree(&part->type, &expected),
                "sizes differ outside dimension %d: %s and tensor %d, %s", axis, NAME_OF(parts[0]),
                i, NAME_OF(part));
    }
    return result(kept ? v_cat(parts, kept, checked_axis(dim, parts[0]->type.rank)) : parts[0]);
}

frit_tensor frit_stack(const frit_tensor *tensors, int count, int dim) {
    OPERATION();
    value **parts = take_promoted(tensors, count);
    const value *first = parts[0];
    int axis = checked_axis(dim, first->type.rank + 1);
    for (int i = 0; i < count; i++) {
        REQUIRE(shapes_agree(&parts[i]->type, &first->type), "shapes differ: %s and tensor %d, %s",
                NAME_OF(first), i, NAME_OF(parts[i]));
        parts[i] = v_unsqueeze(parts[i], axis);
    }
    return result(v_cat(parts, count, axis));
}

frit_tensor frit_flip(frit_tensor x, frit_dims dims) {
    OPERATION();
    value *v = take_alone(x);
    return result(v_flip(v, checked_axes(dims, v->type.rank)));
}

static value *rolled(value *x, int axis, int64_t shift) {
    if (either_is_dynamic(x->type.dims[axis], shift)) {
        value *from = v_sub(record_iota((type[]){type_as(&x->type, FRIT_I64)}, axis),
                            v_integer(FRIT_I64, shift));
        return v_gather(x, v_binary(OP_FLOOR_MOD, from, v_integer(FRIT_I64, x->type.dims[axis])),
                        axis);
    }
    int64_t size = x->type.dims[axis], wrapped = size ? (shift % size + size) % size : 0;
    if (!wrapped)
        return x;
    value *head = v_slice(x, axis, 0, size - wrapped);
    return v_cat((value *[]){v_slice(x, axis, size - wrapped, wrapped), head}, 2, axis);
}

frit_tensor frit_roll(frit_tensor x, frit_dims shifts, frit_dims dims) {
    OPERATION();
    value *given = take_alone(x), *v = dims.count ? v_with_axis(given) : v_flatten(given);
    REQUIRE(checked_dims(shifts).count == max64(checked_dims(dims).count, 1),
            "%d shifts do not match %d dimensions", shifts.count, dims.count);
    for (int i = 0; i < shifts.count; i++)
        v = rolled(v, dims.count ? checked_axis(dims.at[i], v->type.rank) : 0, shifts.at[i]);
    return result(v_reshape(v, &given->type));
}

frit_tensor frit_repeat(frit_tensor x, frit_dims repeats) {
    OPERATION();
    value *v = take_alone(x);
    REQUIRE(checked_dims(repeats).count >= v->type.rank, "%d repeats are too few for %s",
            repeats.count, NAME_OF(v));
    while (v->type.rank < repeats.count)
        v = v_unsqueeze(v, 0);
    for (int axis = 0; axis < repeats.count; axis++)
        v = v_repeat(v, axis, axis, repeats.at[axis]);
    return result(v);
}

frit_tensor frit_repeat_interleave(frit_tensor x, int64_t repeats, int dim) {
    OPERATION();
    value *v = v_with_axis(take_alone(x));
    int axis = checked_axis(dim, v->type.rank);
    return result(v_repeat(v, axis, axis + 1, repeats));
}

// A position of the result reads the first slice whose running count is past it.
frit_tensor frit_repeat_interleave_by(frit_tensor x, frit_tensor repeats, int dim,
                                      int64_t output_size) {
    OPERATION();
    value *v = v_with_axis(take_alone(x)), *counts = take_index(repeats);
    int axis = checked_axis(dim, v->type.rank);
    type each = {FRIT_I64, 1, {v->type.dims[axis]}};
    REQUIRE(broadcasts_to(&counts->type, &each), "the repeats %s do not fit dimension %d of %s",
            NAME_OF(counts), axis, NAME_OF(v));
    counts = checked_index(v_expand(counts, &each), 0, INT32_MAX);
    value *total = v_sum(counts, BIT(0));
    if (output_size == -1)
        output_size = *(int64_t *)read_to_host(total);
    each = checked_type(FRIT_DIMS(output_size), FRIT_I64);
    value *at = v_search(v_cumsum(counts, 0), record_iota(&each, 0), 0, true);
    at = v_only_if(v_eq(total, v_integer(FRIT_I64, output_size)), REPEATS_ADD_UP, at);
    return result(v_gather_slices(v, checked_index(at, 0, v->type.dims[axis]), axis));
}

// Padding.

static value *padded_with(value *x, frit_dims pad, value *fill) {
    view_axis *map = identity_map(x->type.rank);
    type to = x->type;
    for (int i = 0; i < pad.count; i += 2) {
        int axis = to.rank - 1 - i / 2;
        map[axis].offset = size_product(pad.at[i], -1);
        to.dims[axis] = size_sum(size_sum(to.dims[axis], pad.at[i]), pad.at[i + 1]);
        REQUIRE(size_at_most(0, to.dims[axis]) &&
                    size_at_most(0, size_sum(x->type.dims[axis], pad.at[i])) &&
                    size_at_most(0, size_sum(x->type.dims[axis], pad.at[i + 1])),
                "it crops more than there is of dimension %d of %s", axis, NAME_OF(x));
    }
    return fill ? v_padded_view(x, &to, map, fill) : v_view(x, &to, map);
}

// The `width` positions that go after the end of `axis`, or before its start.
static value *border(value *x, int axis, int64_t width, frit_pad_mode mode, bool after) {
    int64_t size = x->type.dims[axis];
    bool fits = mode == FRIT_PAD_REPLICATE
                    ? size_less(0, size)
                    : size_at_most(size_sum(width, mode == FRIT_PAD_REFLECT), size);
    REQUIRE(fits, "dimension %d of %s is too short for a border of %s", axis, NAME_OF(x),
            size_text(width));
    int64_t last = size_sum(size, -1);
    if (mode == FRIT_PAD_CIRCULAR)
        return v_slice(x, axis, after ? 0 : size_difference(size, width), width);
    if (mode == FRIT_PAD_REFLECT)
        return v_flip(v_slice(x, axis, after ? size_difference(last, width) : 1, width), BIT(axis));
    type to = type_resized(&x->type, axis, width);
    return v_expand(v_slice(x, axis, after ? last : 0, 1), &to);
}

static value *cropped(value *x, frit_dims pad) {
    for (int i = 0; i < pad.count; i++)
        pad.at[i] = size_min(0, pad.at[i]);
    return padded_with(x, pad, NULL);
}

// An image is nine views of `x`, so that it is copied once. Further axes go one after another.
static value *bordered(value *x, frit_dims pad, frit_pad_mode mode) {
    if (!pad.count)
        return x;
    pad.count -= 2;
    int i = pad.count, axis = x->type.rank - 1 - i / 2;
    bool in_pieces = pad.count <= 2;
    x = in_pieces ? x : bordered(x, pad, mode);
    value *parts[] = {border(x, axis, size_sum(size_max(pad.at[i], 0), 0), mode, false), x,
                      border(x, axis, size_sum(size_max(pad.at[i + 1], 0), 0), mode, true)};
    for (int k = 0; in_pieces && k < 3; k++)
        parts[k] = bordered(parts[k], pad, mode);
    return v_cat(parts, 3, axis);
}

frit_tensor frit_pad(frit_tensor x, frit_dims pad, frit_pad_mode mode, frit_tensor fill) {
    OPERATION();
    value *v = take_alone(x), *given = is_given(fill) ? take(fill) : NULL;
    REQUIRE(checked_dims(pad).count % 2 == 0 && pad.count <= 2 * v->type.rank,
            "%d amounts are not pairs for the last dimensions of %s", pad.count, NAME_OF(v));
    REQUIRE((unsigned)mode <= FRIT_PAD_CIRCULAR, "there is no mode %d", (int)mode);
    REQUIRE(!given || (mode == FRIT_PAD_CONSTANT && given->type.rank == 0),
            "only constant mode takes a value, which must be a scalar");
    if (mode == FRIT_PAD_CIRCULAR)
        return result(bordered(cropped(v, pad), pad, mode));
    if (mode != FRIT_PAD_CONSTANT)
        return result(cropped(bordered(v, pad, mode), pad));
    return result(padded_with(v, pad, given ? stored_as(given, v->type.dtype) : NULL));
}

// Diagonals.

// Compares how far each element of the last two axes of `t` is above the main diagonal with
// `diagonal`, which comes first if `reversed`.
static value *diagonal_mask(const type *t, op o, int64_t diagonal, bool reversed) {
    int64_t rows = t->dims[t->rank - 2], columns = t->dims[t->rank - 1];
    int64_t most_rows = size_capacity(rows), most_columns = size_capacity(columns);
    bool is_dynamic = either_is_dynamic(diagonal, 0);
    type matrix = {most_rows + most_columns < INT32_MAX ? FRIT_I32 : FRIT_I64, 2, {rows, columns}};
    value *shift = v_integer(
        FRIT_I64, is_dynamic ? diagonal : max64(-most_rows, min64(diagonal, most_columns)));
    if (is_dynamic)
        shift = v_binary(OP_MAX, v_const(shift, (double)-most_rows),
                         v_binary(OP_MIN, shift, v_const(shift, (double)most_columns)));
    shift = record_cast(shift, matrix.dtype);
    value *column = record_iota(&matrix, 1), *edge = v_add(record_iota(&matrix, 0), shift);
    return reversed ? v_binary(o, edge, column) : v_binary(o, column, edge);
}

static frit_tensor triangle(value *x, int64_t diagonal, bool upper) {
    REQUIRE(x->type.rank >= 2, "it needs a matrix or a batch of them, not %s", NAME_OF(x));
    return result(v_mask(diagonal_mask(&x->type, OP_LE, diagonal, upper), x));
}

frit_tensor frit_tril(frit_tensor x, int64_t diagonal) {
    OPERATION();
    return triangle(take(x), diagonal, false);
}

frit_tensor frit_triu(frit_tensor x, int64_t diagonal) {
    OPERATION();
    return triangle(take(x), diagonal, true);
}

frit_tensor frit_tril_(frit_tensor x, int64_t diagonal) { IN_PLACE(x, frit_tril(x, diagonal)); }
frit_tensor frit_triu_(frit_tensor x, int64_t diagonal) { IN_PLACE(x, frit_triu(x, diagonal)); }

// Matrices with the last axis of x on a diagonal.
static value *on_diagonal(value *x, int64_t diagonal) {
    int axis = x->type.rank - 1;
    int64_t side =
        size_sum(x->type.dims[axis], abs64(size_sum(fixed_size(diagonal, "the diagonal"), 0)));
    value *columns = v_unsqueeze(v_slice(x, axis, -max64(diagonal, 0), side), axis);
    type square = {.rank = 2, .dims = {side, side}};
    return v_mask(diagonal_mask(&square, OP_EQ, diagonal, false), columns);
}

frit_tensor frit_diag(frit_tensor x, int64_t diagonal) {
    OPERATION();
    value *v = take(x);
    if (v->type.rank == 2)
        return result(take(frit_diagonal(x, diagonal, 0, 1)));
    REQUIRE(v->type.rank == 1, "it needs a vector or a matrix, not %s", NAME_OF(v));
    return result(on_diagonal(v, diagonal));
}

frit_tensor frit_diag_embed(frit_tensor x, int64_t offset, int dim1, int dim2) {
    OPERATION();
    value *v = take(x);
    REQUIRE(v->type.rank, "it needs at least one dimension, not %s", NAME_OF(v));
    int rank = v->type.rank + 1, rows = checked_axis(dim1, rank),
        columns = checked_axis(dim2, rank);
    REQUIRE(rows != columns, "the two dimensions are the same one, %d", rows);
    v = v_move_axis(on_diagonal(v, offset), rank - 2, rows - (rows > columns));
    return result(v_move_axis(v, rank - 1, columns));
}

frit_tensor frit_block_diag(const frit_tensor *tensors, int count) {
    OPERATION();
    value **parts = take_promoted(tensors, count);
    int64_t width = 0, start = 0;
    for (int i = 0; i < count; i++) {
        REQUIRE(parts[i]->type.rank <= 2, "tensor %d is %s, not a matrix", i, NAME_OF(parts[i]));
        parts[i] = parts[i]->type.rank == 2 ? parts[i] : v_along(parts[i], 1, 2);
        width = size_sum(width, parts[i]->type.dims[1]);
    }
    for (int i = 0; i < count; i++) {
        int64_t before = size_difference(0, start);
        start = size_sum(start, parts[i]->type.dims[1]);
        parts[i] = v_slice(parts[i], 1, before, width);
    }
    return result(v_cat(parts, count, 0));
}

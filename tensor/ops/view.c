// Views. Each is arithmetic on sizes, strides and an offset, and records nothing.

#include "base/integer.h"
#include "ir/graph/build.h"
#include "tensor/ops/gather.h"
#include "tensor/ops/sparse_convert.h"
#include "tensor/realize/read.h"
#include "tensor/record/complex.h"

#include <frit/view.h>
#include <stdlib.h>

enum { MOST_DYNAMIC_VIEWS = MAX_RANK };

static tensor view_of(frit_tensor t) { return tensor_view(dense_of(t)); }

static void remove_axis(layout *l, int axis) {
    for (int i = axis; i + 1 < l->type.rank; i++) {
        l->type.dims[i] = l->type.dims[i + 1];
        l->strides[i] = l->strides[i + 1];
    }
    l->type.rank--;
}

static void insert_axis(layout *l, int axis, int64_t size, int64_t stride) {
    if (l->type.rank == MAX_RANK)
        refuse(FRIT_ERROR_LIMIT, "the result would have more than %d dimensions", MAX_RANK);
    for (int i = l->type.rank++; i > axis; i--) {
        l->type.dims[i] = l->type.dims[i - 1];
        l->strides[i] = l->strides[i - 1];
    }
    l->type.dims[axis] = size;
    l->strides[axis] = stride;
}

// An axis that really is there, which rank 0 does not have.
static int real_axis(const layout *l, int dim) {
    if (!l->type.rank)
        refuse(FRIT_ERROR_INDEX, "a tensor of rank 0 has no dimension %d", dim);
    return checked_axis(dim, l->type.rank);
}

// The product of a stride and a step, where it can matter: along an axis longer than 1 it fits.
static int64_t scaled(int64_t stride, int64_t step) {
    int64_t product = 0;
    bool huge = __builtin_mul_overflow(stride, step, &product) || product > MAX_ELEMENTS ||
                product < -MAX_ELEMENTS;
    return huge ? stride : product;
}

static void move_offset(layout *l, int axis, int64_t items) {
    if (type_count(&l->type)) // Nothing bounds the strides of an empty tensor.
        l->offset += items * l->strides[axis];
}

// A tensor with a storage of its own, which holds `first` and passes reads and writes on.
static tensor dynamic_view_new(dynamic_view model, value *first) {
    int depth = 0;
    for (const storage *s = model.parent.storage; s->dynamic_view;
         s = s->dynamic_view->parent.storage)
        if (++depth == MOST_DYNAMIC_VIEWS)
            refuse(FRIT_ERROR_LIMIT,
                   "views whose place is known only at run time nest more than %d deep",
                   MOST_DYNAMIC_VIEWS);
    tensor *t = tensor_new(first);
    dynamic_view *w = t->storage->dynamic_view = malloc(sizeof *w);
    if (!w)
        require_ok(fail_memory());
    *w = model;
    if (w->index)
        value_retain(w->index);
    tensor_retain(&w->parent);
    return *t;
}

// The items of `parent` at `index` along `axis`.
static tensor view_at(const tensor *parent, int axis, value *index) {
    return dynamic_view_new((dynamic_view){*parent, index, axis},
                            v_gather(tensor_read(parent), index, axis));
}

// Gives `l` another shape if strides can express it: each run of axes that is contiguous within
// itself must be exactly covered by new axes.
static bool restride(layout *l, const type *to) {
    layout next = layout_contiguous(to);
    next.offset = l->offset;
    int axis = to->rank - 1;
    int64_t run = 1; // the elements in the run so far, and those that new axes cover
    int64_t covered = 1;
    int64_t unit = l->type.rank ? l->strides[l->type.rank - 1] : 1;
    for (int old = l->type.rank - 1; old >= 0 && type_count(to); old--) {
        run *= l->type.dims[old];
        if (old > 0 && (l->type.dims[old - 1] == 1 || l->strides[old - 1] == run * unit))
            continue;
        for (; axis >= 0 && (covered < run || to->dims[axis] == 1); axis--) {
            next.strides[axis] = scaled(unit, covered);
            covered *= to->dims[axis];
        }
        if (covered != run)
            return false;
        unit = old > 0 ? l->strides[old - 1] : 0;
        run = covered = 1;
    }
    *l = next;
    return true;
}

// With dynamic sizes, strides may express the shape only for the sizes of each call.
static bool view_as(tensor *view, const type *to) {
    layout *l = &view->layout;
    if (!type_is_dynamic(&l->type) && !type_is_dynamic(to))
        return restride(l, to);
    layout room = layout_padded(l);
    type wanted = type_padded(to);
    bool has_strides = type_count(&room.type) == type_count(&wanted) && restride(&room, &wanted);
    if (has_strides && same_padding(&l->type, to)) {
        *l = room;
        l->type = *to;
    } else if (has_strides || layout_is_contiguous(l)) {
        *view = dynamic_view_new((dynamic_view){.parent = *view}, v_reshape(tensor_read(view), to));
    } else {
        return false;
    }
    return true;
}

frit_tensor frit_view(frit_tensor t, frit_dims shape) {
    OPERATION();
    tensor view = view_of(t);
    type to = resolved_shape(&view.layout.type, shape);
    REQUIRE(view_as(&view, &to), "the strides of %s cannot express %s: use frit_reshape",
            type_name(&view.layout.type).text, type_name(&to).text);
    return publish(&view);
}

static frit_tensor reshaped(frit_tensor t, const type *to) {
    tensor view = view_of(t);
    if (view_as(&view, to))
        return publish(&view);
    return result(record_reshape(take(t), to->rank, to->dims));
}

frit_tensor frit_reshape(frit_tensor t, frit_dims shape) {
    OPERATION();
    type to = resolved_shape(&dense_of(t)->layout.type, shape);
    return reshaped(t, &to);
}

frit_tensor frit_flatten(frit_tensor t, int start_dim, int end_dim) {
    OPERATION();
    const type *from = &dense_of(t)->layout.type;
    int first = checked_axis(start_dim, from->rank);
    int last = checked_axis(end_dim, from->rank);
    REQUIRE(first <= last, "start_dim %d comes after end_dim %d", start_dim, end_dim);
    type to = {from->dtype, from->rank ? 0 : 1, {1}};
    for (int i = 0; i < from->rank; i++) {
        if (i > first && i <= last)
            to.dims[to.rank - 1] = size_product(to.dims[to.rank - 1], from->dims[i]);
        else
            to.dims[to.rank++] = from->dims[i];
    }
    return reshaped(t, &to);
}

frit_tensor frit_as_strided(frit_tensor t, frit_dims shape, frit_dims strides, int64_t offset) {
    OPERATION();
    tensor view = view_of(t);
    layout *l = &view.layout;
    REQUIRE(!tensor_is_padded(&view), "it does not support sizes known only at run time");
    *l = (layout){.type = checked_type(shape, l->type.dtype), .offset = offset};
    REQUIRE(strides.count == shape.count, "%d sizes need as many strides, but got %d", shape.count,
            strides.count);
    REQUIRE(offset >= 0 && offset <= MAX_ELEMENTS, "the offset %lld is out of range",
            (long long)offset);
    for (int i = 0; i < strides.count; i++) {
        REQUIRE(strides.at[i] >= 0 && strides.at[i] <= MAX_ELEMENTS,
                "the stride %lld is out of range", (long long)strides.at[i]);
        l->strides[i] = strides.at[i];
    }
    int64_t low = 0;
    int64_t high = 0;
    int64_t length = type_count(&view.storage->value->type) / (tensor_is_complex(&view) ? 2 : 1);
    REQUIRE(!type_count(&l->type) || (layout_span(l, &low, &high) && high < length),
            "%s with these strides and offset reaches outside a storage of %lld elements",
            type_name(&l->type).text, (long long)length);
    return publish(&view);
}

frit_tensor frit_permute(frit_tensor t, frit_dims dims) {
    OPERATION();
    tensor view = view_of(t);
    const layout from = view.layout;
    REQUIRE(dims.count == from.type.rank, "%s needs %d dimensions, but got %d",
            type_name(&from.type).text, from.type.rank, dims.count);
    uint64_t seen = 0;
    for (int i = 0; i < dims.count; i++) {
        int axis = checked_axis(dims.at[i], dims.count);
        REQUIRE(!(seen & BIT(axis)), "dimension %d is listed twice", axis);
        seen |= BIT(axis);
        view.layout.type.dims[i] = from.type.dims[axis];
        view.layout.strides[i] = from.strides[axis];
    }
    return publish(&view);
}

static void swap_sizes(int64_t *list, int a, int b) {
    int64_t first = list[a];
    list[a] = list[b];
    list[b] = first;
}

frit_tensor frit_transpose(frit_tensor t, int dim0, int dim1) {
    OPERATION();
    if (tensor_of(t)->sparse)
        return sparse_transpose(t, dim0, dim1);
    tensor view = view_of(t);
    int a = checked_axis(dim0, view.layout.type.rank);
    int b = checked_axis(dim1, view.layout.type.rank);
    swap_sizes(view.layout.type.dims, a, b);
    swap_sizes(view.layout.strides, a, b);
    return publish(&view);
}

frit_tensor frit_expand(frit_tensor t, frit_dims shape) {
    OPERATION();
    tensor view = view_of(t);
    const layout from = view.layout;
    int added = checked_dims(shape).count - from.type.rank;
    REQUIRE(added >= 0, "cannot expand %s to %d dimensions", type_name(&from.type).text,
            shape.count);
    for (int i = 0; i < shape.count; i++) {
        int64_t size = i < added ? 1 : from.type.dims[i - added];
        if (i >= added && (shape.at[i] == -1 || (size != 1 && size_equal(shape.at[i], size))))
            shape.at[i] = size;
        REQUIRE(size_spreads(size, shape.at[i]), "cannot expand dimension %d of %s to %s",
                i - added, type_name(&from.type).text, size_text(shape.at[i]));
        view.layout.strides[i] = i >= added && shape.at[i] == size ? from.strides[i - added] : 0;
    }
    view.layout.type = checked_type(shape, from.type.dtype);
    return publish(&view);
}

// Keeps `length` items along `axis`, `step` apart from `start`. Strides cannot say so if the start
// is dynamic, or if the padding of the items would leave that of the axis.
static void keep_items(tensor *view, int axis, int64_t start, int64_t length, int64_t step) {
    layout *l = &view->layout;
    if (either_is_dynamic(start, length) &&
        (size_is_dynamic(start) ||
         size_capacity(length) - 1 >
             floor_div(size_capacity(l->type.dims[axis]) - 1 - start, step))) {
        type items = type_resized(&l->type, axis, length);
        value *steps =
            v_mul(record_iota(&(type){FRIT_I64, 1, {length}}, 0), v_integer(FRIT_I64, step));
        value *index = v_along(v_add(steps, v_integer(FRIT_I64, start)), axis, items.rank);
        *view = view_at(view, axis, v_expand(index, &items));
        return;
    }
    move_offset(l, axis, start);
    l->type.dims[axis] = length;
    l->strides[axis] = scaled(l->strides[axis], step);
}

static void require_step(int64_t step) {
    REQUIRE(fixed_size(step, "the step") > 0, "the step must be positive, but is %lld",
            (long long)step);
}

static int64_t clamped(int64_t position, int64_t size) {
    if (!size_less(position, 0))
        return size_min(position, size);
    return size_less(position, size_difference(0, size)) ? 0 : size_sum(position, size);
}

frit_tensor frit_slice(frit_tensor t, int dim, int64_t start, int64_t end, int64_t step) {
    OPERATION();
    tensor view = view_of(t);
    int axis = real_axis(&view.layout, dim);
    require_step(step);
    start = clamped(start, view.layout.type.dims[axis]);
    end = clamped(end, view.layout.type.dims[axis]);
    int64_t length = size_less(end, start) ? 0 : size_difference(end, start);
    if (step > 1)
        length = size_sum(size_quotient(size_sum(length, -1), min64(step, MAX_ELEMENTS)), 1);
    keep_items(&view, axis, start, length, step);
    return publish(&view);
}

frit_tensor frit_select(frit_tensor t, int dim, int64_t index) {
    OPERATION();
    tensor view = view_of(t);
    layout *l = &view.layout;
    int axis = real_axis(l, dim);
    int64_t size = l->type.dims[axis];
    bool from_end = size_less(index, 0);
    if (from_end ? size_less(index, size_difference(0, size)) : size_at_most(size, index))
        refuse(FRIT_ERROR_INDEX, "index %s is out of range for dimension %d of %s",
               size_text(index), axis, type_name(&l->type).text);
    keep_items(&view, axis, from_end ? size_sum(index, size) : index, 1, 1);
    remove_axis(l, axis);
    return publish(&view);
}

static frit_tensor narrowed(tensor view, int axis, int64_t start, int64_t length) {
    const type *t = &view.layout.type;
    int64_t size = t->dims[axis];
    if (size_less(start, size_difference(0, size)) || size_less(size, start))
        refuse(FRIT_ERROR_INDEX, "start %s is out of range for dimension %d of %s",
               size_text(start), axis, type_name(t).text);
    start = size_less(start, 0) ? size_sum(start, size) : start;
    REQUIRE(size_at_most(0, length) && size_at_most(length, size_difference(size, start)),
            "%s items from %s do not fit dimension %d of %s", size_text(length), size_text(start),
            axis, type_name(t).text);
    keep_items(&view, axis, start, length, 1);
    return publish(&view);
}

frit_tensor frit_narrow(frit_tensor t, int dim, int64_t start, int64_t length) {
    OPERATION();
    tensor view = view_of(t);
    return narrowed(view, real_axis(&view.layout, dim), start, length);
}

// The positions along `axis` of a view of type `t` from `start`, in an axis `size` long.
static value *dynamic_index(const type *t, int axis, value *start, int64_t size) {
    start = record_reshape(record_cast(start, FRIT_I64), 0, NULL);
    value *zero = record_const(&start->type, (scalar){.i = 0});
    value *wrapped = record_binary(OP_ADD, start, record_size(size));
    start = record_where(record_binary(OP_LT, start, zero), wrapped, start);
    start = record_check(
        start, (check){CHECK_INDEX, 0, size_sum(size_difference(size, t->dims[axis]), 1), NULL});
    type indices = type_as(t, FRIT_I64);
    return record_binary(OP_ADD, record_expand(start, t->rank, t->dims),
                         record_iota(&indices, axis));
}

static frit_tensor dynamic_view_at(const tensor *parent, int axis, value *start, int64_t length) {
    const type *from = &parent->layout.type;
    REQUIRE(size_at_most(0, length) && size_at_most(length, from->dims[axis]),
            "%s items do not fit dimension %d of %s", size_text(length), axis,
            type_name(from).text);
    type to = type_resized(from, axis, length);
    return publish(
        (tensor[]){view_at(parent, axis, dynamic_index(&to, axis, start, from->dims[axis]))});
}

frit_tensor frit_narrow_at(frit_tensor t, int dim, frit_tensor start, int64_t length) {
    OPERATION();
    tensor view = view_of(t);
    int axis = real_axis(&view.layout, dim);
    const type *given = &dense_of(start)->layout.type;
    REQUIRE(type_count(given) == 1 && dtype_is_integer(given->dtype),
            "the start must be one integer, but is %s", type_name(given).text);
    value *position = take(start);
    value_judge(position);
    if (position->traced || lock_holder->modes.body) // A branch may never be taken.
        return dynamic_view_at(&view, axis, position, length);
    scalar element;
    value_read(position, &element);
    return narrowed(view, axis, scalar_load(given->dtype, &element).i, length);
}

frit_tensor frit_squeeze(frit_tensor t, frit_dims dims) {
    OPERATION();
    tensor view = view_of(t);
    layout *l = &view.layout;
    uint64_t axes = checked_dims(dims).count ? 0 : UINT64_MAX;
    for (int i = 0; i < dims.count; i++) {
        int axis = checked_axis(dims.at[i], l->type.rank);
        REQUIRE(!(axes & BIT(axis)), "dimension %d is listed twice", axis);
        axes |= BIT(axis);
    }
    for (int axis = l->type.rank - 1; axis >= 0; axis--)
        if (axes & BIT(axis) && size_equal(l->type.dims[axis], 1))
            remove_axis(l, axis);
    return publish(&view);
}

frit_tensor frit_unsqueeze(frit_tensor t, int dim) {
    OPERATION();
    tensor view = view_of(t);
    layout *l = &view.layout;
    int axis = checked_axis(dim, l->type.rank + 1);
    insert_axis(l, axis, 1,
                axis < l->type.rank ? scaled(l->strides[axis], size_capacity(l->type.dims[axis]))
                                    : 1);
    return publish(&view);
}

frit_tensor frit_diagonal(frit_tensor t, int64_t offset, int dim1, int dim2) {
    OPERATION();
    tensor view = view_of(t);
    layout *l = &view.layout;
    int a = real_axis(l, dim1);
    int b = real_axis(l, dim2);
    REQUIRE(a != b, "the two dimensions are the same one, %d", a);
    offset = max64(min64(fixed_size(offset, "the offset"), MAX_ELEMENTS), -MAX_ELEMENTS);
    int64_t row = max64(-offset, 0);
    int64_t column = max64(offset, 0);
    int64_t rows = size_difference(l->type.dims[a], row),
            columns = size_difference(l->type.dims[b], column);
    int64_t length = size_max(size_min(rows, columns), 0);
    REQUIRE(!size_is_dynamic(length) ||
                size_capacity(length) <= min64(size_capacity(rows), size_capacity(columns)),
            "sizes known only at run time leave open which side of %s is shorter",
            type_name(&l->type).text);
    int64_t stride = l->strides[a] + l->strides[b];
    move_offset(l, a, length ? row : 0);
    move_offset(l, b, length ? column : 0);
    remove_axis(l, a > b ? a : b);
    remove_axis(l, a > b ? b : a);
    insert_axis(l, l->type.rank, length, stride);
    return publish(&view);
}

frit_tensor frit_unfold(frit_tensor t, int dim, int64_t size, int64_t step) {
    OPERATION();
    tensor view = view_of(t);
    layout *l = &view.layout;
    int axis = checked_axis(dim, l->type.rank);
    int64_t length = l->type.rank ? l->type.dims[axis] : 1;
    int64_t stride = l->type.rank ? l->strides[axis] : 1;
    require_step(step);
    REQUIRE(fixed_size(size, "a window's size") >= 0 && size_at_most(size, length),
            "a window of %lld does not fit dimension %d of %s", (long long)size, axis,
            type_name(&l->type).text);
    l->type.dims[axis] = size_sum(size_quotient(size_difference(length, size), step), 1);
    REQUIRE(size_capacity(l->type.dims[axis]) <= (size_capacity(length) - size) / step + 1,
            "the windows of %s, which is known only at run time, have no bound", size_text(length));
    l->strides[axis] = scaled(stride, step);
    insert_axis(l, l->type.rank, size, stride);
    require_ok(node_verify(
        &(node){.op = OP_EMPTY, .type = type_padded((type[]){pairs_type(&l->type)})}, NULL));
    return publish(&view);
}

frit_status frit_split(frit_tensor t, int64_t size, int dim, frit_tensor *parts, int count) {
    OPERATION_OR(failure_in_each(parts, count));
    tensor view = view_of(t);
    int axis = real_axis(&view.layout, dim);
    int64_t length = fixed_size(view.layout.type.dims[axis], "the length that is split");
    REQUIRE(fixed_size(size, "the size of the parts") > 0 || (size == 0 && length == 0),
            "the size must be positive, but is %lld", (long long)size);
    int64_t needed = length ? (length - 1) / size + 1 : 1;
    REQUIRE(parts && count == needed,
            "dimension %d of %s makes %lld parts, but there is room for %d", axis,
            type_name(&view.layout.type).text, (long long)needed, parts ? count : 0);
    for (int i = 0; i < count; i++)
        parts[i] = narrowed(view, axis, i * size, min64(size, length - i * size));
    return FRIT_OK;
}

frit_status frit_split_with_sizes(frit_tensor t, const int64_t *sizes, int dim, frit_tensor *parts,
                                  int count) {
    OPERATION_OR(failure_in_each(parts, count));
    tensor view = view_of(t);
    int axis = real_axis(&view.layout, dim);
    REQUIRE(count == 0 || (count > 0 && sizes && parts), "expected lists of sizes and parts");
    int64_t left = view.layout.type.dims[axis];
    for (int i = 0; i < count && left != -1; i++)
        left = size_less(sizes[i], 0) || size_less(left, sizes[i])
                   ? -1
                   : size_difference(left, sizes[i]);
    REQUIRE(size_equal(left, 0), "the sizes do not add up to dimension %d of %s", axis,
            type_name(&view.layout.type).text);
    int64_t start = 0;
    for (int i = 0; i < count; start = size_sum(start, sizes[i++]))
        parts[i] = narrowed(view, axis, start, sizes[i]);
    return FRIT_OK;
}

frit_tensor frit_detach(frit_tensor t) {
    OPERATION();
    tensor *view = tensor_copy(tensor_of(t));
    tensor_detach(view);
    return publish(view);
}

frit_tensor frit_detach_(frit_tensor t) {
    IN_PLACE_OPERATION();
    tensor_detach(tensor_of(t));
    return t;
}

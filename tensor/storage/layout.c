// Strides to graph views. Any layout is a view of its storage taken flat, but derivatives and
// loops are simplest when each axis of the view runs along an axis of its own, so the storage is
// first given a shape in which that holds.
#include "tensor/storage/layout.h"

#include "base/integer.h"
#include "ir/graph/view.h"
#include "tensor/record/padded.h"
#include "tensor/record/record.h"

#include <string.h>

// Layouts that reach further than this and whose axes interleave are taken to overlap.
enum { EXACT_OVERLAP_SPAN = 1 << 28 };

layout layout_padded(const layout *l) {
    layout room = *l;
    room.type = type_padded(&l->type);
    return room;
}

__attribute__((cold, noinline)) static void set_padded_strides(layout *l) {
    type_strides((type[]){type_padded(&l->type)}, l->strides);
}

void layout_set_contiguous(layout *l, const type *t) {
    l->type = *t;
    l->offset = 0;
    if (sizes_in_use) {
        set_padded_strides(l);
        return;
    }
    int64_t stride = 1;
    for (int i = t->rank - 1; i >= 0; i--) {
        l->strides[i] = stride;
        stride *= max64(t->dims[i], 1);
    }
}

layout layout_contiguous(const type *t) {
    layout l;
    layout_set_contiguous(&l, t);
    return l;
}

bool layout_is_contiguous(const layout *l) {
    int64_t stride = 1;
    bool ordered = true;
    for (int i = l->type.rank - 1; i >= 0; i--) {
        if (size_is_dynamic(l->type.dims[i]))
            return layout_is_contiguous((layout[]){layout_padded(l)});
        ordered &= l->type.dims[i] == 1 || l->strides[i] == stride;
        stride *= l->type.dims[i];
    }
    return ordered || stride == 0;
}

// The axes longer than 1, from the smallest stride to the largest. Returns how many.
static int axes_by_stride(const layout *l, int order[MAX_RANK]) {
    int count = 0;
    for (int axis = 0; axis < l->type.rank; axis++) {
        if (l->type.dims[axis] < 2)
            continue;
        int at = count++;
        for (; at > 0 && abs64(l->strides[order[at - 1]]) > abs64(l->strides[axis]); at--)
            order[at] = order[at - 1];
        order[at] = axis;
    }
    return count;
}

bool layout_is_dense(const layout *l) {
    if (type_is_dynamic(&l->type))
        return layout_is_dense((layout[]){layout_padded(l)});
    int order[MAX_RANK];
    int count = type_count(&l->type) ? axes_by_stride(l, order) : 0;
    int64_t stride = 1;
    for (int i = 0; i < count; i++) {
        if (l->strides[order[i]] != stride)
            return false;
        stride *= l->type.dims[order[i]];
    }
    return true;
}

bool layout_span(const layout *l, int64_t *low, int64_t *high) {
    *low = *high = l->offset;
    for (int i = 0; i < l->type.rank; i++) {
        int64_t reach = 0;
        if (__builtin_mul_overflow(size_capacity(l->type.dims[i]) - 1, l->strides[i], &reach))
            return false;
        int64_t *end = reach < 0 ? low : high;
        if (__builtin_add_overflow(*end, reach, end))
            return false;
    }
    return true;
}

// Moves to the next element in row-major order, counting only the first `rank` axes.
static void advance(const layout *l, int rank, int64_t *index, int64_t *position) {
    for (int axis = rank - 1; axis >= 0; axis--) {
        *position += l->strides[axis];
        if (++index[axis] < l->type.dims[axis])
            return;
        *position -= index[axis] * l->strides[axis];
        index[axis] = 0;
    }
}

// Sets the bit of each element of `l`, counted from `low`. Returns whether any was set already.
static bool mark_elements(const layout *l, int64_t low, uint64_t *seen) {
    bool again = false;
    int64_t index[MAX_RANK] = {0};
    int64_t count = type_count(&l->type);
    for (int64_t at = l->offset - low; count-- > 0; advance(l, l->type.rank, index, &at)) {
        again |= (seen[at / 64] & BIT(at % 64)) != 0;
        seen[at / 64] |= BIT(at % 64);
    }
    return again;
}

static uint64_t *bits_for(int64_t low, int64_t high) {
    return NEW_ARRAY(operation_arena(), uint64_t, (high - low) / 64 + 1);
}

bool layouts_meet(const layout *a, const layout *b) {
    int64_t low[2] = {0};
    int64_t high[2] = {0};
    layout_span(a, &low[0], &high[0]);
    layout_span(b, &low[1], &high[1]);
    if (!type_count(&a->type) || !type_count(&b->type) || high[0] < low[1] || high[1] < low[0])
        return false;
    int64_t first = min64(low[0], low[1]);
    int64_t last = max64(high[0], high[1]);
    if (last - first >= EXACT_OVERLAP_SPAN ||
        type_count(&a->type) + type_count(&b->type) > last - first + 1)
        return true;
    uint64_t *seen = bits_for(first, last);
    mark_elements(a, first, seen);
    return mark_elements(b, first, seen);
}

bool layout_equal(const layout *a, const layout *b) {
    bool same = a->offset == b->offset;
    for (int i = 0; i < a->type.rank; i++)
        same = same && i < b->type.rank && (a->type.dims[i] == 1 || a->strides[i] == b->strides[i]);
    return type_equal(&a->type, &b->type) && (same || !type_count(&a->type));
}

static bool reaches_twice(const layout *l) {
    int64_t low = 0;
    int64_t high = 0;
    layout_span(l, &low, &high);
    return type_count(&l->type) > high - low + 1 || high - low >= EXACT_OVERLAP_SPAN ||
           mark_elements(l, low, bits_for(low, high));
}

bool layout_overlaps(const layout *l) {
    if (layout_is_contiguous(l))
        return false;
    if (type_is_dynamic(&l->type))
        return layout_overlaps((layout[]){layout_padded(l)});
    int order[MAX_RANK];
    int count = type_count(&l->type) ? axes_by_stride(l, order) : 0;
    int64_t reach = 0;
    for (int i = 0; i < count; i++) {
        int64_t stride = abs64(l->strides[order[i]]);
        if (stride <= reach)
            return !stride || reaches_twice(l);
        reach += stride * (l->type.dims[order[i]] - 1);
    }
    return false;
}

static void gather_row(const char *from, int64_t stride, frit_dtype source, int64_t length,
                       char *to, frit_dtype target) {
    int from_size = dtype_size(source);
    int to_size = dtype_size(target);
    if (source == target && stride == 1) {
        memmove(to, from, (size_t)(length * to_size));
        return;
    }
    for (int64_t i = 0; i < length; i++) {
        const char *element = from + i * stride * from_size;
        if (source == target)
            memcpy(to + i * to_size, element, (size_t)to_size);
        else
            scalar_store(target, to + i * to_size,
                         scalar_cast(scalar_load(source, element), source, target));
    }
}

void layout_gather(const layout *l, const char *base, void *data, frit_dtype dtype) {
    int64_t count = type_count(&l->type);
    bool flat = layout_is_contiguous(l);
    int outer = flat ? 0 : l->type.rank - 1;
    int64_t length = flat ? count : l->type.dims[outer];
    int64_t index[MAX_RANK] = {0};
    int64_t at = l->offset;
    for (int64_t done = 0; done < count; done += length, advance(l, outer, index, &at))
        gather_row(base + at * dtype_size(l->type.dtype), flat ? 1 : l->strides[outer],
                   l->type.dtype, length, (char *)data + done * dtype_size(dtype), dtype);
}

// A view of shape `view`, through `map`, of a storage given the shape `frame`.
typedef struct framing {
    type frame, view;
    view_axis map[MAX_RANK];
} framing;

static bool frames(framing *f, const layout *l) {
    return view_from_strides(f->map, &f->frame, &f->view, l->strides, l->offset);
}

static bool axes_run_apart(const framing *f) {
    for (int a = 0; a < f->frame.rank; a++) {
        int running = 0;
        for (int i = 0; i < f->view.rank; i++)
            running += f->map[a].step[i] && f->view.dims[i] > 1;
        if (running > 1)
            return false;
    }
    return true;
}

static int64_t common_divisor(int64_t a, int64_t b) {
    while (b) {
        int64_t rest = a % b;
        a = b;
        b = rest;
    }
    return a;
}

// The shape of `count` elements whose strides divide those of `l`, one by one.
static type frame_for_strides(const layout *l, int64_t count) {
    int order[MAX_RANK];
    type frame = {l->type.dtype, 0, {0}};
    for (int i = axes_by_stride(l, order) - 1; i >= 0 && frame.rank < MAX_RANK - 1; i--) {
        int64_t stride = common_divisor(count, abs64(l->strides[order[i]]));
        if (stride < count)
            frame.dims[frame.rank++] = count / stride;
        count = stride;
    }
    if (count > 1)
        frame.dims[frame.rank++] = count;
    return frame;
}

static void find_framing(framing *f, const layout *l, const type *base) {
    f->view = l->type;
    f->frame = *base;
    if (frames(f, l) && axes_run_apart(f))
        return;
    f->frame = frame_for_strides(l, type_count(base));
    if (frames(f, l) && axes_run_apart(f))
        return;
    f->frame = (type){base->dtype, 1, {type_count(base)}};
    layout run = {{base->dtype, 1, {type_count(&l->type)}}, {1}, l->offset};
    if (layout_is_contiguous(l))
        l = &run;
    f->view = l->type;
    if (!frames(f, l))
        refuse(FRIT_ERROR_INTERNAL, "internal error: a view leaves its storage");
}

static value *shaped(value *v, const type *t) { return record_reshape(v, t->rank, t->dims); }

static bool is_whole(const layout *l, const value *base) {
    return type_count(&l->type) == type_count(&base->type) && layout_is_contiguous(l);
}

// Whether `l` is row-major and of the very shape `t`, as nearly every operand's is.
static bool is_plainly(const layout *l, const type *t) {
    int64_t stride = 1;
    int axis = l->type.rank == t->rank ? t->rank : -1;
    while (axis > 0 && l->type.dims[axis - 1] == t->dims[axis - 1] &&
           l->strides[axis - 1] == stride)
        stride *= t->dims[--axis];
    return axis == 0;
}

layout layout_of_view(const value *v) {
    layout from = layout_contiguous(&v->in[0]->type);
    layout l = {.type = v->type};
    for (int a = 0; a < from.type.rank; a++) {
        l.offset += v->node.map[a].offset * from.strides[a];
        for (int i = 0; i < l.type.rank; i++)
            l.strides[i] += l.type.dims[i] > 1 ? v->node.map[a].step[i] * from.strides[a] : 0;
    }
    return l;
}

// The axes of `l` whose padding may lie on elements of `base` that count.
static uint64_t axes_with_foreign_padding(const layout *l, const value *base) {
    if (!type_dynamic_axes(&l->type))
        return 0;
    if (layout_is_contiguous(l) && count_of(&l->type) == count_of(&base->type) &&
        same_padding(&l->type, &base->type))
        return 0;
    const layout whole = layout_contiguous(&base->type);
    uint64_t axes = type_dynamic_axes(&l->type);
    each_bit (i, axes)
        each_bit (a, type_dynamic_axes(&base->type))
            if (l->type.dims[i] == base->type.dims[a] && l->strides[i] == whole.strides[a])
                axes &= ~BIT(i);
    return axes;
}

__attribute__((cold, noinline)) static value *read_padded(const layout *l, value *base) {
    if (type_same_shape(&l->type, &base->type) && layout_is_contiguous(l))
        return base;
    value *part = layout_read((layout[]){layout_padded(l)}, padded(base));
    part = masked_for_gradient(part, &l->type, axes_with_foreign_padding(l, base));
    return with_sizes(part, &l->type);
}

static value *write_padded(const layout *l, value *base, value *source) {
    const layout room = layout_padded(l);
    value *old = padded(base);
    value *part = masked_by(padded_like(source, &l->type), &l->type,
                            axes_with_foreign_padding(l, base), layout_read(&room, old));
    return with_sizes(shaped(layout_write(&room, old, part), &old->type), &base->type);
}

value *layout_read(const layout *l, value *base) {
    if (type_is_dynamic(&l->type) || type_is_dynamic(&base->type))
        return read_padded(l, base);
    if (is_plainly(l, &base->type))
        return base;
    if (is_whole(l, base))
        return shaped(base, &l->type);
    framing f;
    if (!type_count(&l->type)) {
        for (int a = 0; a < base->type.rank; a++)
            f.map[a] = (view_axis){.divisor = 1};
        return record_view(base, l->type.rank, l->type.dims, f.map);
    }
    find_framing(&f, l, &base->type);
    return shaped(record_view(shaped(base, &f.frame), f.view.rank, f.view.dims, f.map), &l->type);
}

value *layout_write(const layout *l, value *base, value *source) {
    if (type_is_dynamic(&l->type) || type_is_dynamic(&base->type) || type_is_dynamic(&source->type))
        return write_padded(l, base, source);
    if (is_whole(l, base))
        return source;
    if (!type_count(&l->type))
        return base;
    framing f;
    find_framing(&f, l, &base->type);
    node n = {.op = OP_UPDATE, .arity = 2, .type = f.frame, .map = f.map, .map_rank = f.frame.rank};
    return record(&n, (value *[]){shaped(base, &f.frame), shaped(source, &f.view)});
}

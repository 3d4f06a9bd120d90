// x[...] and x[...] = value. Positions, slices and new axes only make a view. The axes of that view
// which tensors index are then brought together and merged into one, so that any such subscript is
// a single gather or scatter of slices.
#include "tensor/ops/gather.h"

#include <frit/index.h>
#include <frit/view.h>

typedef struct selection {
    frit_tensor view;
    int axis;               // of the view, for the next subscript
    uint64_t indexed;       // the axes of the view that tensors index
    value *index[MAX_RANK]; // for each of those, its positions
    value *mask;            // the last mask, until its positions are needed,
    int mask_axis;          // and the first axis that it covers
} selection;

static int axes_used(const frit_subscript *s) {
    REQUIRE((unsigned)s->kind <= FRIT_SUBSCRIPT_TENSOR, "there is no kind of subscript %d",
            (int)s->kind);
    if (s->kind != FRIT_SUBSCRIPT_TENSOR)
        return s->kind != FRIT_SUBSCRIPT_NEW_AXIS && s->kind != FRIT_SUBSCRIPT_ELLIPSIS;
    const type *t = &dense_of(s->tensor)->layout.type;
    return t->dtype == FRIT_BOOL ? t->rank : 1;
}

static const type *type_of_view(const selection *s) { return &dense_of(s->view)->layout.type; }

static void set_index(selection *s, int axis, value *positions) {
    s->indexed |= BIT(axis);
    s->index[axis] = positions;
}

static void list_mask_positions(selection *s) {
    if (!s->mask)
        return;
    value *coordinates = v_nonzero(s->mask);
    for (int i = 0; i < s->mask->type.rank; i++)
        set_index(s, s->mask_axis + i, v_row(coordinates, i));
    s->mask = NULL;
}

static void apply_mask(selection *s, value *mask) {
    if (mask->type.rank == 0) // It adds an axis, and keeps its one position or none.
        s->view = frit_unsqueeze(s->view, s->axis);
    list_mask_positions(s);
    s->mask = v_with_axis(mask);
    s->mask_axis = s->axis;
    for (int i = 0; i < s->mask->type.rank; i++, s->axis++)
        if (!size_equal(s->mask->type.dims[i], type_of_view(s)->dims[s->axis]))
            refuse(FRIT_ERROR_INDEX, "the mask %s does not match %s at dimension %d", NAME_OF(mask),
                   type_name(type_of_view(s)).text, s->axis);
}

static void apply_positions(selection *s, value *positions) {
    int64_t size = type_of_view(s)->dims[s->axis];
    positions = checked_unless_empty(positions, size_difference(0, size), size, type_of_view(s),
                                     ~BIT(s->axis));
    value *from_end = v_add(positions, v_integer(FRIT_I64, size));
    set_index(s, s->axis++, v_where(v_is_negative(positions), from_end, positions));
}

static void apply(selection *s, const frit_subscript *item) {
    switch (item->kind) {
    case FRIT_SUBSCRIPT_AT: s->view = frit_select(s->view, s->axis, item->start); break;
    case FRIT_SUBSCRIPT_NEW_AXIS: s->view = frit_unsqueeze(s->view, s->axis++); break;
    case FRIT_SUBSCRIPT_SLICE:
        s->view = frit_slice(s->view, s->axis++, item->start, item->stop, item->step);
        break;
    case FRIT_SUBSCRIPT_TENSOR:
        if (dense_of(item->tensor)->layout.type.dtype == FRIT_BOOL)
            apply_mask(s, take(item->tensor));
        else
            apply_positions(s, take_index(item->tensor));
        break;
    default: s->axis++;
    }
}

static selection select_from(frit_tensor x, const frit_subscript *items, int count) {
    REQUIRE(count >= 0 && (items || !count), "the list of subscripts is null or negative");
    selection s = {.view = x};
    int unnamed = type_of_view(&s)->rank;
    for (int i = 0; i < count && unnamed >= 0; i++)
        unnamed -= axes_used(&items[i]);
    if (unnamed < 0)
        refuse(FRIT_ERROR_INDEX, "too many subscripts for %s", type_name(type_of_view(&s)).text);
    for (int i = 0; i < count; i++) {
        if (items[i].kind != FRIT_SUBSCRIPT_ELLIPSIS) {
            apply(&s, &items[i]);
            continue;
        }
        if (unnamed < 0)
            refuse(FRIT_ERROR_INDEX, "there can be only one ellipsis");
        s.axis += unnamed;
        unnamed = -1;
    }
    return s;
}

// The view with its indexed axes merged, and what the positions along the merged axis select.
typedef struct merged {
    int order[MAX_RANK]; // the permutation that brings them together
    type permuted;       // the view after that,
    value *value;        // and after merging
    int axis;
    value *positions;
    type selected;
} merged;

// The indices' shape goes where they are if they are side by side, and otherwise first. An index
// with no dimensions is only a position, and does not count.
static uint64_t axes_before(const selection *s) {
    uint64_t shaped = 0;
    each_bit (axis, s->indexed)
        shaped |= s->index[axis]->type.rank ? BIT(axis) : 0;
    shaped = shaped ? shaped : BIT(next_bit(s->indexed, 0));
    int first = next_bit(shaped, 0), last = 63 - __builtin_clzll(shaped);
    bool side_by_side = !((BIT(last) - BIT(first)) & ~s->indexed);
    return side_by_side ? (BIT(first) - 1) & ~s->indexed : 0;
}

static merged merge_indexed(selection *s, value *view) {
    list_mask_positions(s);
    uint64_t before = axes_before(s), after = all_axes(view) & ~before & ~s->indexed;
    merged m = {.axis = __builtin_popcountll(before)};
    type flat = {0};
    int placed = 0;
    each_bit (axis, before) {
        m.order[placed++] = axis;
        push_axis(&flat, view->type.dims[axis]);
    }
    m.selected = flat;
    each_bit (axis, s->indexed) {
        m.order[placed++] = axis;
        value *size = v_integer(FRIT_I64, view->type.dims[axis]);
        m.positions =
            m.positions ? v_add(v_mul(m.positions, size), s->index[axis]) : s->index[axis];
    }
    push_axis(&flat, count_along(&view->type, s->indexed));
    for (int i = 0; i < m.positions->type.rank; i++)
        push_axis(&m.selected, m.positions->type.dims[i]);
    each_bit (axis, after) {
        m.order[placed++] = axis;
        push_axis(&flat, view->type.dims[axis]);
        push_axis(&m.selected, view->type.dims[axis]);
    }
    value *permuted = v_permute(view, m.order);
    m.permuted = permuted->type;
    m.value = v_reshape(permuted, &flat);
    return m;
}

frit_tensor frit_index(frit_tensor x, const frit_subscript *subscripts, int count) {
    OPERATION();
    selection s = select_from(x, subscripts, count);
    if (!s.indexed && !s.mask)
        return publish(dense_of(s.view));
    merged m = merge_indexed(&s, take(s.view));
    return result(v_reshape(v_gather_slices(m.value, m.positions, m.axis), &m.selected));
}

// Assignment.

static value *broadcast_source(value *source, const type *to) {
    value *v = source;
    while (v->type.rank > to->rank && v->type.dims[0] == 1)
        v = v_squeeze(v, 1);
    REQUIRE(broadcasts_to(&v->type, to), "the value %s does not broadcast to the selection %s",
            NAME_OF(source), type_name((type[]){type_as(to, source->type.dtype)}).text);
    return v_expand(v, to);
}

static value *stored_over(value *old, value *source, bool accumulate) {
    source = broadcast_source(source, &old->type);
    op add = old->type.dtype == FRIT_BOOL ? OP_OR : OP_ADD;
    return accumulate ? v_binary(add, old, source) : source;
}

// The new contents of the selection's view.
static value *assigned(selection *s, frit_tensor given, bool accumulate) {
    value *view = take(s->view), *source = stored_as(take(given), view->type.dtype);
    if (!s->indexed && !s->mask)
        return stored_over(view, source, accumulate);
    if (!s->indexed && type_count(&source->type) == 1) { // One value under one mask needs no list.
        value *mask = s->mask;
        while (s->mask_axis + mask->type.rank < view->type.rank)
            mask = v_unsqueeze(mask, mask->type.rank);
        return v_where(mask, stored_over(view, source, accumulate), view);
    }
    merged m = merge_indexed(s, view);
    type slices = type_resized(&m.value->type, m.axis, count_of(&m.positions->type));
    source = v_reshape(broadcast_source(source, &m.selected), &slices);
    op write = accumulate ? OP_SCATTER_ADD : OP_SCATTER;
    value *written = v_scatter_slices(write, m.value, m.positions, source, m.axis);
    int back[MAX_RANK];
    for (int i = 0; i < view->type.rank; i++)
        back[m.order[i]] = i;
    return v_permute(v_reshape(written, &m.permuted), back);
}

frit_tensor frit_index_put_(frit_tensor x, const frit_subscript *subscripts, int count,
                            frit_tensor source, bool accumulate) {
    IN_PLACE_OPERATION();
    selection s = select_from(x, subscripts, count);
    overwrite(s.view, assigned(&s, source, accumulate));
    return x;
}

frit_tensor frit_index_put(frit_tensor x, const frit_subscript *subscripts, int count,
                           frit_tensor source, bool accumulate) {
    OPERATION();
    return result(take(frit_index_put_(frit_clone(x), subscripts, count, source, accumulate)));
}

// Rearranging values with dynamic sizes. Where an element's place in the padded value does not
// depend on the sizes, that is the same primitive on padded values. Elsewhere it is a gather, whose
// positions are computed from the sizes.
#include "ir/graph/build.h"
#include "ir/graph/view.h"
#include "tensor/record/padded.h"
#include "tensor/record/record.h"

#include <string.h>

static value *shaped(value *x, const type *t) { return record_reshape(x, t->rank, t->dims); }

value *resized(value *x, int axis, int64_t length) {
    if (x->type.dims[axis] == length)
        return x;
    view_axis map[MAX_RANK];
    view_identity(map, x->type.rank);
    return record_view(x, x->type.rank, type_resized(&x->type, axis, length).dims, map);
}

// Positions.

static value *positions_below(int64_t count) {
    return record_iota(&(type){FRIT_I64, 1, {count}}, 0);
}

static value *by_size(op o, value *positions, int64_t size) {
    const type *t = &positions->type;
    return record_binary(o, positions, record_expand(record_size(size), t->rank, t->dims));
}

// A vector along `axis` of the shape `t`.
static value *along(value *vector, const type *t, int axis) {
    view_axis map = {.divisor = 1};
    map.step[axis] = 1;
    return record_view(vector, t->rank, t->dims, &map);
}

static value *gathered(value *x, int axis, value *positions) {
    node n = {.op = OP_GATHER, .arity = 2};
    n.type = type_resized(&x->type, axis, positions->type.dims[0]);
    n.axis = axis;
    return record(&n, (value *[]){x, along(positions, &n.type, axis)});
}

// Reshapes.

// The axes of a shape that a reshape regroups, with what is fixed at their end as one last size.
typedef struct regrouped {
    int count;
    int64_t sizes[MAX_RANK + 1];
} regrouped;

// A reshape leaves the axes in `before` and `after` alone. Axes that are 1 long are in no list.
typedef struct regrouping {
    type before, after;
    regrouped from, to;
} regrouping;

static type without_ones(const type *t) {
    type kept = {t->dtype, 0, {0}};
    for (int i = 0; i < t->rank; i++)
        if (t->dims[i] != 1)
            kept.dims[kept.rank++] = t->dims[i];
    return kept;
}

static regrouped middle_of(const type *t, int first, int end) {
    int64_t tail = 1;
    while (end > first && !size_is_dynamic(t->dims[end - 1]))
        tail *= t->dims[--end];
    regrouped r = {0};
    while (first < end)
        r.sizes[r.count++] = t->dims[first++];
    r.sizes[r.count++] = tail;
    return r;
}

static regrouping regrouping_of(const type *from, const type *to) {
    type a = without_ones(from), b = without_ones(to);
    int first = 0, back = 0, shorter = (int)min64(a.rank, b.rank);
    while (first < shorter && a.dims[first] == b.dims[first])
        first++;
    while (first + back < shorter && a.dims[a.rank - 1 - back] == b.dims[b.rank - 1 - back])
        back++;
    regrouping r = {a,
                    {.rank = back},
                    middle_of(&a, first, a.rank - back),
                    middle_of(&b, first, b.rank - back)};
    r.before.rank = first;
    memcpy(r.after.dims, a.dims + a.rank - back, (size_t)back * sizeof *a.dims);
    return r;
}

static int64_t capacity_of(const regrouped *r) {
    int64_t count = 1;
    for (int i = 0; i < r->count; i++)
        count *= size_capacity(r->sizes[i]);
    return count;
}

// If only the first axis is dynamic, all the padding comes last.
bool same_padding(const type *a, const type *b) {
    regrouping r = regrouping_of(a, b);
    return r.from.count <= 2 && r.to.count <= 2 && capacity_of(&r.from) == capacity_of(&r.to);
}

// Reads `positions` as digits in the sizes of `r`, and writes those in their capacities, or else
// the other way round.
static value *converted(value *positions, const regrouped *r, bool to_padded) {
    value *result = NULL;
    int64_t weight = 1;
    for (int i = r->count - 1; i >= 0 && r->count > 2; i--) {
        int64_t size = r->sizes[i], radix = to_padded ? size : size_capacity(size);
        if (size == 1)
            continue;
        value *digit = i ? by_size(OP_FLOOR_MOD, positions, radix) : positions;
        result = result ? record_binary(OP_ADD, result, by_size(OP_MUL, digit, weight)) : digit;
        positions = by_size(OP_FLOOR_DIV, positions, radix);
        weight = size_product(weight, to_padded ? size_capacity(size) : size);
    }
    return result ? result : positions;
}

static void append(type *t, int64_t size) {
    if (t->rank == MAX_RANK)
        refuse(FRIT_ERROR_LIMIT, "it would need more than %d dimensions", MAX_RANK);
    t->dims[t->rank++] = size;
}

// What moves are runs of elements that are side by side in both shapes.
value *padded_reshape(value *x, const type *to) {
    REQUIRE(size_equal(count_of(&x->type), count_of(to)), "cannot give %s the shape of %s",
            type_name(&x->type).text, type_name(to).text);
    type room = type_padded(to);
    if (same_padding(&x->type, to))
        return shaped(padded(x), &room);
    if (!type_count(&room) || !type_count(&padded(x)->type))
        return record_const(&room, (scalar){0});
    regrouping r = regrouping_of(&x->type, to);
    int64_t *from_tail = &r.from.sizes[r.from.count - 1], *to_tail = &r.to.sizes[r.to.count - 1];
    int64_t run = gcd64(*from_tail, *to_tail);
    *from_tail /= run;
    *to_tail /= run;
    type runs = type_padded(&r.before);
    append(&runs, capacity_of(&r.from));
    if (run > 1)
        append(&runs, run);
    for (int i = 0; i < r.after.rank; i++)
        append(&runs, size_capacity(r.after.dims[i]));
    value *positions = converted(positions_below(capacity_of(&r.to)), &r.to, false);
    value *source = shaped(trimmed(padded(x), &x->type, UINT64_MAX), &runs);
    value *moved = gathered(source, r.before.rank, converted(positions, &r.from, true));
    return masked_for_gradient(shaped(moved, &room), to, UINT64_MAX);
}

// Views.

// The axes of a view that move along `axis` of its operand.
static uint64_t drivers(const view_axis *axis, const type *to) {
    uint64_t axes = 0;
    for (int i = 0; i < to->rank; i++)
        axes |= axis->step[i] && to->dims[i] != 1 ? BIT(i) : 0;
    return axes;
}

static bool stays_below(const view_axis *axis, const type *to, int64_t size) {
    int64_t highest = axis->offset;
    each_bit (i, drivers(axis, to))
        if (axis->step[i] > 0)
            highest = size_sum(highest, size_product(axis->step[i], size_sum(to->dims[i], -1)));
    return size_surely_less(highest, size_product(size, axis->divisor));
}

// The axes of a view that are whole axes of its operand, and so have their padding in its padding.
static uint64_t whole_axes(const view_axis *map, const type *from, const type *to) {
    uint64_t whole = 0;
    for (int a = 0; a < from->rank; a++) {
        uint64_t moving = drivers(&map[a], to);
        int i = next_bit(moving, 0);
        if (i < to->rank && moving == BIT(i) && map[a].step[i] == 1 && map[a].divisor == 1 &&
            !map[a].offset && to->dims[i] == from->dims[a])
            whole |= moving;
    }
    return whole;
}

// Gathers what `map` reads of `axis` from a dynamic offset, and leaves it to read that in order.
static value *shifted(value *x, int axis, view_axis *map, const type *to) {
    uint64_t moving = drivers(map, to);
    REQUIRE(!(moving & (moving - 1)) && map->divisor == 1,
            "its windows cannot start at a position known only at run time");
    int i = moving ? next_bit(moving, 0) : 0;
    value *positions = positions_below(moving ? size_capacity(to->dims[i]) : 1);
    positions = by_size(OP_ADD, by_size(OP_MUL, positions, map->step[i]), map->offset);
    value *inside = record_binary(OP_AND, record_unary(OP_NOT, by_size(OP_LT, positions, 0)),
                                  by_size(OP_LT, positions, x->type.dims[axis]));
    *map = (view_axis){.divisor = 1};
    map->step[i] = moving != 0;
    x = gathered(x, axis, positions);
    return record_where(along(inside, &x->type, axis), x, record_const(&x->type, (scalar){0}));
}

value *padded_view(value *x, const type *to, const view_axis *map) {
    const type *from = &x->type;
    view_axis fixed[MAX_RANK];
    x = padded(x);
    for (int a = 0; a < from->rank; a++) {
        fixed[a] = map[a];
        if (size_is_dynamic(from->dims[a]) && !stays_below(&map[a], to, from->dims[a]))
            x = masked_to_zero(x, from, BIT(a));
        if (size_is_dynamic(map[a].offset))
            x = shifted(trimmed(x, from, stays_below(&map[a], to, from->dims[a]) ? BIT(a) : 0), a,
                        &fixed[a], to);
    }
    x = record_view(x, to->rank, type_padded(to).dims, fixed);
    return masked_for_gradient(x, to, ~whole_axes(map, from, to));
}

// The padding of the source is first filled with what it will be written over.
value *padded_update(value *base, value *source, const view_axis *map) {
    node n = {.op = OP_UPDATE, .arity = 2, .type = type_padded(&base->type), .map = map};
    n.map_rank = n.type.rank;
    value *old = padded(base), *part = padded(source);
    REQUIRE(view_in_range(map, &n.type, &part->type),
            "it cannot write %s into %s, with sizes known only at run time",
            type_name(&source->type).text, type_name(&base->type).text);
    part = masked_by(part, &source->type, ~whole_axes(map, &base->type, &source->type),
                     record_view(old, part->type.rank, part->type.dims, map));
    return record(&n, (value *[]){old, part});
}

// The padded parts are joined, and a gather then skips the padding between them.
value *padded_cat(value *const *parts, int count, int axis, const type *to) {
    value **operands = NEW_ARRAY(operation_arena(), value *, count);
    node n = {.op = OP_CAT, .arity = count, .type = type_padded(to)};
    n.axis = axis;
    int64_t length = n.type.dims[axis], end = 0;
    value *straight = positions_below(length), *positions = straight;
    n.type.dims[axis] = 0;
    for (int i = 0; i < count; i++) {
        int64_t size = parts[i]->type.dims[axis];
        type shape = type_resized(to, axis, size);
        operands[i] = trimmed(padded_like(parts[i], &shape), &shape, BIT(axis));
        n.type.dims[axis] += size_capacity(size);
        end = size_sum(end, size);
        if (size_is_dynamic(size) && i + 1 < count)
            positions =
                record_where(by_size(OP_LT, straight, end), positions,
                             by_size(OP_ADD, straight, size_difference(n.type.dims[axis], end)));
    }
    value *joined = record(&n, operands);
    if (positions == straight)
        return resized(joined, axis, length);
    return masked_for_gradient(gathered(joined, axis, positions), to, BIT(axis));
}

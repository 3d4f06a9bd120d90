// Updates and concatenation. An update is a kernel of its own that touches only what it writes. A
// select touches every element, but fuses with its neighbours, so it is the better form wherever
// the array, or the part of it being filled piece by piece, is small.
#include "base/integer.h"
#include "ir/graph/view.h"
#include "passes/simplify/rules.h"

#include <string.h>

enum {
    SMALL_ARRAY = 256, // elements
    SMALL_RECORD = 64, // elements in the trailing axes that updates fill
    FEW_FIELDS = 16,   // positions along the axes that an update covers only in part
    FEW_PARTS = 32,    // of a concatenation that becomes selects
    MOST_WRITES = 32,  // that one reader looks back through, which keeps the pass linear
};

typedef struct write {
    ref base, source;
    const view_axis *map;
} write;

static ref remember(simplifier *s, ref result, ref base, ref source, const view_axis *map) {
    arena *a = s->g->arena;
    write *w = NEW(a, write);
    *w = (write){base, source, arena_copy(a, map, (size_t)type_at(s->g, base)->rank, sizeof *map)};
    map_slot(a, &s->writes, (uint64_t)result)->pointer = w;
    return result;
}

static bool misses(const write *w, const graph *g, const type *to, const view_axis *map) {
    for (int a = 0; a < type_at(g, w->base)->rank; a++) {
        view_span written = view_axis_span(&w->map[a], type_at(g, w->source));
        view_span read = view_axis_span(&map[a], to);
        if (read.high < written.low || read.low > written.high)
            return true;
    }
    return false;
}

static bool read_within(const write *w, const graph *g, const type *to, view_axis *map) {
    const type *whole = type_at(g, w->base);
    const type *part = type_at(g, w->source);
    view_axis inverse[MAX_RANK];
    view_axis direct[MAX_RANK];
    if (!view_invert(inverse, w->map, whole, part) ||
        !view_compose(direct, inverse, map, part, whole, to) || !view_in_range(direct, part, to))
        return false;
    memcpy(map, direct, (size_t)part->rank * sizeof *map);
    return true;
}

// It never settles for a state between two updates, which would keep the second from running in
// place.
ref written_source(const simplifier *s, ref x, const type *to, view_axis *map) {
    const graph *g = s->g;
    for (int steps = 0; steps < MOST_WRITES; steps++) {
        const map_value *found = map_find(&s->writes, (uint64_t)x);
        if (!found || !view_in_range(map, type_at(g, x), to))
            return steps > 0 && node_at(g, x)->op == OP_CONST ? x : NO_REF;
        const write *w = found->pointer;
        if (!misses(w, g, to, map))
            return read_within(w, g, to, map) ? w->source : NO_REF;
        x = w->base;
    }
    return NO_REF;
}

// What an update of every element gives: its source, with the axes in the order and direction in
// which they are written.
static ref overwrite(simplifier *s, const type *whole, ref source, const view_axis *map) {
    const type *part = type_at(s->g, source);
    int64_t strides[MAX_RANK];
    view_strides(strides, map, whole, part);
    type ordered = {.rank = part->rank};
    view_axis order[MAX_RANK];
    for (int i = 0; i < part->rank; i++) {
        int place = 0;
        for (int k = 0; k < part->rank; k++)
            place += abs64(strides[k]) > abs64(strides[i]) ||
                     (abs64(strides[k]) == abs64(strides[i]) && k < i);
        ordered.dims[place] = part->dims[i];
        order[i] = (view_axis){.offset = strides[i] < 0 ? part->dims[i] - 1 : 0, .divisor = 1};
        order[i].step[place] = strides[i] < 0 ? -1 : 1;
    }
    return simple_reshape(s, simple_view(s, source, &ordered, order), whole);
}

// The update as where(written, source spread over the base's shape, base), or NO_REF.
static ref as_select(simplifier *s, ref base, ref source, const view_axis *map) {
    graph *g = s->g;
    const type *whole = type_at(g, base);
    const type *part = type_at(g, source);
    view_axis inverse[MAX_RANK];
    // Holding an axis fixed takes a unit axis of the source, so give it enough of them.
    type padded = *part;
    while (padded.rank < MAX_RANK && padded.rank < part->rank + whole->rank &&
           !view_invert(inverse, map, whole, &padded))
        padded.dims[padded.rank++] = 1;
    if (!view_invert(inverse, map, whole, &padded))
        return NO_REF;
    padded.dtype = FRIT_BOOL;
    ref written = simple_view(s, g_number(g, &padded, 1), whole, inverse);
    // What is not written is not chosen, so there the source may repeat instead of being padded.
    uint64_t varying = type_long_axes(part) & ~repeated_axes(g, source);
    for (int i = 0; i < part->rank; i++)
        if (!(varying & BIT(i)))
            inverse[i] = (view_axis){.divisor = 1};
    return simple_where(s, written, simple_view(s, source, whole, inverse), base);
}

// Whether `whole` is an array of small records, of which `map` writes some fields.
static bool writes_fields(const type *whole, const type *part, const view_axis *map) {
    int64_t fields = 1;
    int64_t record = 1;
    for (int a = 0; a < whole->rank; a++) {
        view_span span = view_axis_span(&map[a], part);
        bool all = span.high - span.low + 1 == whole->dims[a];
        for (int i = 0; i < part->rank; i++)
            all = all && (part->dims[i] == 1 || abs64(map[a].step[i]) <= 1);
        fields *= all ? 1 : whole->dims[a];
        record *= fields > 1 ? whole->dims[a] : 1;
    }
    return fields > 1 && fields <= FEW_FIELDS && record <= SMALL_RECORD;
}

// A base that is in memory already is better updated there.
static bool better_as_select(const simplifier *s, ref base, ref source, const view_axis *map) {
    const node *n = node_at(s->g, base);
    bool unstored = op_is_elementwise(n->op) || n->op == OP_EMPTY || n->op == OP_CONST ||
                    (n->op == OP_VIEW && map_find(&s->writes, (uint64_t)base));
    return type_count(&n->type) <= SMALL_ARRAY ||
           (unstored && writes_fields(&n->type, type_at(s->g, source), map));
}

static ref add_update(simplifier *s, ref base, ref source, const view_axis *map, bool select) {
    const type *whole = type_at(s->g, base);
    if (type_count(type_at(s->g, source)) == type_count(whole))
        return overwrite(s, whole, source, map);
    view_axis plain[MAX_RANK];
    memcpy(plain, map, (size_t)whole->rank * sizeof *map);
    view_normalize(plain, whole->rank, type_at(s->g, source));
    ref result = select ? as_select(s, base, source, plain) : NO_REF;
    if (result == NO_REF)
        result = g_update(s->g, base, source, plain);
    return remember(s, result, base, source, plain);
}

ref simple_update(simplifier *s, ref base, ref source, const view_axis *map) {
    return add_update(s, base, source, map, better_as_select(s, base, source, map));
}

// Whether `n` rolls one array, as a periodic stencil does with each of its neighbours. Stored,
// every one of them would be a copy of the whole.
static bool is_roll(const graph *g, const node *n) {
    if (n->arity != 2)
        return false;
    const node *first = node_at(g, n->in[0]), *second = node_at(g, n->in[1]);
    return first->op == OP_VIEW && second->op == OP_VIEW && first->in[0] == second->in[0] &&
           type_same_shape(type_at(g, first->in[0]), &n->type);
}

// Whether `n` puts borders around an array that are views of it, as reflecting does. Those are too
// thin to be worth a pass of their own.
static bool is_bordered(const graph *g, const node *n) {
    if (n->arity != 3)
        return false;
    const node *middle = node_at(g, n->in[1]);
    for (int i = 0; i < 3; i += 2) {
        const node *border = node_at(g, n->in[i]);
        if (border->op != OP_VIEW ||
            (border->in[0] != n->in[1] &&
             (middle->op != OP_VIEW || border->in[0] != middle->in[0])) ||
            border->type.dims[n->axis] > middle->type.dims[n->axis] / 2)
            return false;
    }
    return true;
}

ref simple_cat(simplifier *s, const node *n) {
    view_axis map[MAX_RANK];
    view_identity(map, n->type.rank);
    ref result = g_empty(s->g, &n->type);
    bool select = false;
    for (int i = 0; i < n->arity; i++) {
        int64_t length = type_at(s->g, n->in[i])->dims[n->axis];
        if (length == 0)
            continue;
        if (map[n->axis].offset == 0)
            select = is_roll(s->g, n) || is_bordered(s->g, n) ||
                     (n->arity <= FEW_PARTS && better_as_select(s, result, n->in[i], map));
        result = add_update(s, result, n->in[i], map, select);
        map[n->axis].offset += length;
    }
    return result;
}

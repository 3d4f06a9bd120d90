// Drawing numbers, shapes and operands for random graphs.
#include "tests/support/random_maker.h"

#include <math.h>

uint64_t draw_bits(maker *m) { // SplitMix64
    uint64_t z = m->state += 0x9e3779b97f4a7c15U;
    z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9U;
    z = (z ^ z >> 27) * 0x94d049bb133111ebU;
    return z ^ z >> 31;
}

int64_t draw_below(maker *m, int64_t n) {
    return n > 0 ? (int64_t)(draw_bits(m) % (uint64_t)n) : 0;
}
bool one_in(maker *m, int n) { return draw_below(m, n) == 0; }

static frit_dtype some_dtype(maker *m) {
    return one_in(m, 6) ? (frit_dtype)draw_below(m, DTYPE_COUNT) : m->dtype;
}

static scalar some_scalar(maker *m, frit_dtype d, bool special) {
    static const double floats[] = {0,   -0.0,  1,     -1,    2,   0.5,  INFINITY, -INFINITY,
                                    NAN, 1e-42, -3e38, 65504, 2.5, 1e20, -100,     1e300};
    static const int64_t integers[] = {
        0, 1, -1, 2, 7, 31, 32, 64, 127, -128, 32767, INT32_MAX, INT32_MIN, INT64_MAX, INT64_MIN};
    if (d == FRIT_BOOL)
        return (scalar){.i = draw_below(m, 2)};
    if (!dtype_is_float(d))
        return scalar_cast((scalar){.i = special ? ANY_OF(m, integers) : draw_below(m, 41) - 15},
                           FRIT_I64, d);
    double value = special ? ANY_OF(m, floats) : (double)(draw_bits(m) >> 11) * 0x1p-51 - 1.5;
    return scalar_cast((scalar){.f = value}, FRIT_F64, d);
}

ref draw_param(maker *m, const type *t, bool by_value) {
    if (m->outer)
        return recurrence_take(m->loop, ROLE_FIXED, draw_param(m->outer, t, by_value));
    char *data = arena_alloc(m->g->arena, (size_t)type_bytes(t), 1);
    int64_t rarity = one_in(m, 2) ? 4 : type_count(t) / 2 + 1;
    for (int64_t i = 0, count = type_count(t); i < count; i++) {
        bool special = m->specials && draw_below(m, rarity) == 0;
        scalar_store(t->dtype, data + i * dtype_size(t->dtype), some_scalar(m, t->dtype, special));
    }
    vec_push(m->g->arena, &m->sample->params, data);
    return graph_param(m->g, t, by_value);
}

void fill_added_params(maker *m) {
    while (m->sample->params.count < m->g->params.count) {
        const type *unread = type_at(m->g, m->g->params.at[m->sample->params.count]);
        vec_push(m->g->arena, &m->sample->params, NEW_ARRAY(m->g->arena, char, type_bytes(unread)));
    }
}

int64_t draw_size(maker *m, const type *t) {
    int64_t size = one_in(m, 10) ? 1 : ANY_OF(m, m->sizes);
    return min64(size, max64(m->most_elements / max64(type_count(t), 1), 1));
}

type draw_axes(maker *m, type t, int axes) {
    for (; axes > 0 && t.rank < MOST_RANK; axes--) {
        int64_t size = draw_size(m, &t);
        int at = (int)draw_below(m, t.rank + 1);
        for (int i = t.rank++; i > at; i--)
            t.dims[i] = t.dims[i - 1];
        t.dims[at] = size;
    }
    return t;
}

type draw_type(maker *m) {
    static const int ranks[] = {0, 1, 1, 2, 2, 2, 2, 3, 3, 4};
    type t = {.dtype = some_dtype(m)};
    return draw_axes(m, t, ANY_OF(m, ranks));
}

type draw_resized(maker *m, const type *t, int axis) {
    type rest = type_resized(t, axis, 1);
    return type_resized(t, axis, draw_size(m, &rest));
}

ref draw_recent(maker *m) {
    int reach = one_in(m, 4) ? m->pool.count : (int)min64(m->pool.count, 2);
    return m->pool.at[m->pool.count - 1 - draw_below(m, reach)];
}

ref draw_fitted(maker *m, ref x, const type *t) {
    const type *from = type_at(m->g, x);
    view_axis map[MAX_RANK];
    uint64_t unused = BIT(t->rank) - 1;
    bool plain = from->rank == t->rank && !one_in(m, 6);
    for (int a = 0; a < from->rank; a++) {
        map[a] = (view_axis){.divisor = 1};
        int chosen = plain && from->dims[a] > 1 ? a : -1;
        each_bit (i, plain ? 0 : unused)
            if (t->dims[i] == from->dims[a] || (chosen < 0 && from->dims[a] > 1 && one_in(m, 3)))
                chosen = i;
        if (chosen >= 0) {
            map[a].step[chosen] = 1;
            unused &= ~BIT(chosen);
        }
        map[a].offset = draw_below(m, from->dims[a] - (chosen < 0 ? 0 : t->dims[chosen] - 1));
    }
    return g_cast(m->g, g_view(m->g, x, t, map), t->dtype);
}

ref draw_operand(maker *m, const type *t) {
    type small = type_reduced(t, draw_bits(m));
    switch (draw_below(m, 12)) {
    case 0: return g_const(m->g, t, some_scalar(m, t->dtype, true));
    case 1: return g_number(m->g, t, (double)draw_below(m, 3));
    case 2: return g_broadcast(m->g, draw_param(m, &(type){.dtype = t->dtype}, true), t);
    case 3: return g_broadcast(m->g, draw_param(m, &small, false), t);
    case 4:
    case 5: return draw_param(m, t, false);
    default: return draw_fitted(m, draw_recent(m), t);
    }
}

ref draw_subject(maker *m, op o, int rank) {
    ref x = draw_recent(m);
    type t = *type_at(m->g, x);
    if (t.rank < rank) {
        t = draw_axes(m, t, rank - t.rank);
        x = draw_operand(m, &t);
    }
    if (!op_accepts(o, t.dtype))
        x = g_cast(m->g, x, op_accepts(o, m->dtype) ? m->dtype : FRIT_F32);
    return x;
}

int draw_axis(maker *m, ref x) {
    int rank = type_at(m->g, x)->rank;
    return one_in(m, 3) ? rank - 1 : (int)draw_below(m, rank);
}

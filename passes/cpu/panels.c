// Which factors can be prepacked, where their elements then are, and the graph that moves them.
#include "passes/cpu/panels.h"

#include "base/integer.h"
#include "ir/graph/build.h"
#include "ir/loop/index.h"

#include <string.h>

static uint64_t batch_vars(const product *p) {
    return p->panel->vars & ~p->columns.mask & ~p->depth.mask;
}

static int64_t padded_columns(const stage *s, const product *p) {
    return round_up(stage_count(s, p->columns.mask), line_elements(p->panel->dtype));
}

bool can_prepack(const stage *s, const product *p) {
    const expr *factor = p->panel;
    if (!is_unguarded_load(factor) || !factor->array->is_settled || p->columns.limited ||
        (p->depth.limited && p->depth.count > 1) || __builtin_popcountll(factor->vars) > MAX_RANK)
        return false;
    const expr *index = factor->in[0];
    for (int i = 0; index->kind != X_VAR && i < index->arity; i++)
        if (index->kind != X_AFFINE || index->in[i]->kind != X_VAR)
            return false;
    // Windows would be copied once for each of their taps.
    return stage_count(s, factor->vars) <= factor->array->count;
}

bool tiles_start_at_lines(const stage *s, const product *p, const int64_t *size) {
    int64_t stride = 1;
    for (int i = 0; i < p->columns.count; i++) {
        int v = p->columns.var[i];
        if (size[v] < s->extent[v] && size[v] * stride % line_elements(p->panel->dtype) != 0)
            return false;
        for (int inner = 0; size[v] > 1 && inner < i; inner++)
            if (size[p->columns.var[inner]] < s->extent[p->columns.var[inner]])
                return false;
        stride *= s->extent[v];
    }
    return true;
}

// Adds variable `v` as the next axis of the view, and as the next digit of `position`.
static void add_axis(pool *pool, const stage *s, const product *p, int v, panels *layout,
                     const expr **position) {
    layout->dims[layout->rank] = s->extent[v];
    layout->strides[layout->rank++] = i_stride(p->panel->in[0], v);
    *position = i_mix(pool, i_var(pool, v, s->extent[v]), s->extent[v], *position);
}

const expr *prepacked_load(pool *pool, const stage *s, const product *p) {
    const expr *index = p->panel->in[0];
    panels *layout = NEW(pool->arena, panels);
    layout->source = p->panel->array;
    layout->offset = index->kind == X_VAR ? 0 : index->value.i;
    layout->batch = stage_count(s, batch_vars(p));
    layout->columns = stage_count(s, p->columns.mask);
    layout->depth = stage_count(s, p->depth.mask);
    const expr *batch = i_const(pool, 0), *column = batch, *term = batch;
    each_bit (v, batch_vars(p))
        add_axis(pool, s, p, v, layout, &batch);
    for (int i = p->columns.count - 1; i >= 0; i--)
        add_axis(pool, s, p, p->columns.var[i], layout, &column);
    for (int i = p->depth.count - 1; i >= 0; i--)
        add_axis(pool, s, p, p->depth.var[i], layout, &term);

    frit_dtype dtype = p->panel->dtype;
    int64_t matrix = padded_columns(s, p) * layout->depth;
    array *packed = array_new(pool, SPACE_MEMORY, dtype, layout->batch * matrix);
    packed->panels = layout;
    const expr *at = i_mix(pool, i_scale(pool, term, line_elements(dtype)), layout->depth, column);
    return x_load(pool, packed, i_mix(pool, at, matrix, batch), x_bool(pool, true));
}

graph *packing_graph(arena *a, const panels *p, const type *source) {
    graph *g = graph_new(a);
    frit_dtype dtype = source->dtype;
    int64_t line = line_elements(dtype);
    ref flat = g_reshape(g, graph_param(g, source, false), &(type){dtype, 1, {type_count(source)}});
    type axes = {dtype, p->rank};
    view_axis read = {.offset = p->offset, .divisor = 1};
    memcpy(axes.dims, p->dims, sizeof axes.dims);
    memcpy(read.step, p->strides, sizeof read.step);
    ref matrices = g_reshape(g, g_view(g, flat, &axes, &read),
                             &(type){dtype, 3, {p->batch, p->columns, p->depth}});
    const view_axis in_lines[] = {{0, 1, {1}}, {0, 1, {0, line, 0, 1}}, {0, 1, {0, 0, 1}}};
    type packed = {dtype, 4, {p->batch, ceil_div(p->columns, line), p->depth, line}};
    graph_output(g, g_view(g, matrices, &packed, in_lines));
    return g;
}

bool panels_equal(const panels *a, const panels *b) {
    return a->source == b->source && a->rank == b->rank && a->offset == b->offset &&
           a->batch == b->batch && a->columns == b->columns &&
           memcmp(a->dims, b->dims, sizeof a->dims) == 0 &&
           memcmp(a->strides, b->strides, sizeof a->strides) == 0;
}

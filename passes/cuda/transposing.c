// Maps that read an array across its rows. A block copies a square of it to shared memory along
// the rows, and then reads that square down the columns, so global memory sees only whole lines.
#include "passes/cuda/product.h"

#include "base/integer.h"

static bool is_crossed(const group *g, const array_use *use, int along, int across) {
    if (!use->load || group_writer(g, use->array) || i_stride(use->index, across) != 1)
        return false;
    int64_t stride = i_stride(use->index, along);
    for (int i = 0; i < use->index->arity; i++)
        if (use->index->in[i]->kind != X_VAR)
            return false;
    return stride != IRREGULAR && abs64(stride) >= SHORTEST_SIDE && x_is(use->load->in[1], 1) &&
           stage_count(g->stages.at[0], use->index->vars) > FEW_POINTS;
}

// The loads that are contiguous along `across` and not along `along`.
static expr_vec crossed_loads(arena *a, const group *g, int along, int across) {
    expr_vec loads = {0};
    map seen = {0};
    vec_each (s, &g->stages)
        vec_each (use, &(*s)->accesses)
            if (is_crossed(g, use, along, across) &&
                map_slot(a, &seen, (uint64_t)use->load->id)->number++ == 0)
                vec_push(a, &loads, use->load);
    return loads;
}

typedef struct square {
    const group *group;
    space rest, rows, columns; // stores are contiguous along the columns
    expr_vec loads;
} square;

static void run_maps(const square *q, transposing_shape shape, const tile *tiles,
                     const point *outer, const expr *row, const expr *column) {
    thread *th = outer->flow->thread;
    pool *p = th->pool;
    int runs = shape.side / shape.width;
    for (int i = 0; i < shape.side * shape.side / BLOCK_THREADS; i++) {
        const expr *number = i_offset(p, th->index, i / shape.width * BLOCK_THREADS);
        const expr *r = i_div(p, number, runs),
                   *c = i_scale(p, i_mod(p, number, runs), shape.width);
        point *at = point_new(outer->flow, outer);
        point_place(at, &q->rows, i_add(p, row, r), 1, 0);
        point_place(at, &q->columns, i_add(p, column, c), shape.width, i % shape.width);
        const expr *index = i_mix(p, r, shape.side + 1, i_offset(p, c, i % shape.width));
        for (int k = 0; k < q->loads.count; k++)
            rewrite_as(&at->rewriter, q->loads.at[k], x_at(p, tiles[k].shared, index));
        vec_each (s, &q->group->stages)
            point_run(at, *s, x_true(p));
    }
}

static kernel *write_kernel(pool *p, const square *q, transposing_shape shape) {
    const group *g = q->group;
    int64_t rows = ceil_div(q->rows.count, shape.side),
            columns = ceil_div(q->columns.count, shape.side);
    thread *th = thread_new(p, BLOCK_THREADS, q->rest.count * rows * columns, false);
    th->launch->fixed_tiles = true;
    point *outer = point_new(flow_new(th, g, NULL), NULL);
    point_place(outer, &q->rest, i_div(p, th->block, rows * columns), 1, 0);
    const expr *row = i_scale(p, i_digit(p, th->block, columns, rows), shape.side);
    const expr *column = i_scale(p, i_mod(p, th->block, columns), shape.side);
    tile *tiles = NEW_ARRAY(p->arena, tile, q->loads.count);
    for (int k = 0; k < q->loads.count; k++) {
        const expr *load = q->loads.at[k];
        array *shared = thread_shared(th, load->dtype, shape.side * (shape.side + 1));
        tiles[k] = (tile){load,       &q->rows, &q->columns, shape.side,
                          shape.side, shared,   1,           .depth_pitch = shape.side + 1};
        tile_arrange(p, g->stages.at[0], &tiles[k]);
        fetched f = tile_fetch(outer, &tiles[k], row, column);
        tile_put(th, &tiles[k], &f, i_const(p, 0));
    }
    thread_barrier(th);
    run_maps(q, shape, tiles, outer, row, column);
    return thread_finish(th);
}

static const void *match(pool *p, const group *g) {
    stage *const *stages = g->stages.at;
    if (g->rank < 2 || stages[0]->var_count != g->rank || stages[0]->kind != STAGE_MAP)
        return NULL;
    space grid = space_of(stages, g->stages.count, first_vars(g->rank));
    int along = space_last(&grid), across = grid.var[grid.rank - 2];
    expr_vec loads = crossed_loads(p->arena, g, along, across);
    if (!loads.count)
        return NULL;
    square form = {g, space_of(stages, 1, ~BIT(along) & ~BIT(across)),
                   space_of(stages, 1, BIT(across)), space_of(stages, 1, BIT(along)), loads};
    return arena_copy(p->arena, &form, 1, sizeof form);
}

static bool choose(pool *p, const target *t, const void *form, cuda_schedule *s) {
    (void)p, (void)t;
    const square *q = form;
    int bytes = 0, code = 0;
    vec_each (load, &q->loads)
        bytes += dtype_size((*load)->dtype);
    vec_each (each, &q->group->stages)
        code += (*each)->size;
    int64_t shorter = min64(q->rows.count, q->columns.count);
    bool large = shorter >= 2 * SQUARE_SIDE && code <= SIMPLE_MAPS && bytes <= 8;
    s->transposing =
        (transposing_shape){large ? 2 * SQUARE_SIDE : SQUARE_SIDE, space_width(&q->columns, 4)};
    return shorter >= SHORTEST_SIDE && bytes * SQUARE_SIDE * (SQUARE_SIDE + 2) <= SHARED_BYTES;
}

static bool emit(kernel_list *list, const void *form, const cuda_schedule *s) {
    kernel *made = write_kernel(list->pool, form, s->transposing);
    vec_push(list->pool->arena, &list->kernels, made);
    return true;
}

const cuda_method transposing_method = {match, choose, emit};

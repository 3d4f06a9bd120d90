// Maps that read an array across its rows. A block copies a square of it to shared memory along
// the rows, and then reads that square down the columns, so global memory sees only whole lines.
#include "passes/cuda/product.h"

#include "base/integer.h"

enum { SHORTEST_SIDE = 16, SIMPLE_MAPS = 200 };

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
    space rest, rows, columns; // stores are contiguous along the columns
    int side, width;
    expr_vec loads;
} square;

static void run_maps(const group *g, const square *q, const tile *tiles, const point *outer,
                     const expr *row, const expr *column) {
    thread *th = outer->flow->thread;
    pool *p = th->pool;
    int runs = q->side / q->width;
    for (int i = 0; i < q->side * q->side / BLOCK_THREADS; i++) {
        const expr *number = i_offset(p, th->index, i / q->width * BLOCK_THREADS);
        const expr *r = i_div(p, number, runs), *c = i_scale(p, i_mod(p, number, runs), q->width);
        point *at = point_new(outer->flow, outer);
        point_place(at, &q->rows, i_add(p, row, r), 1, 0);
        point_place(at, &q->columns, i_add(p, column, c), q->width, i % q->width);
        const expr *index = i_mix(p, r, q->side + 1, i_offset(p, c, i % q->width));
        for (int k = 0; k < q->loads.count; k++)
            rewrite_as(&at->rewriter, q->loads.at[k], x_at(p, tiles[k].shared, index));
        vec_each (s, &g->stages)
            point_run(at, *s, x_true(p));
    }
}

static kernel *write_kernel(job *j, const group *g, const square *q) {
    pool *p = j->pool;
    int64_t rows = ceil_div(q->rows.count, q->side), columns = ceil_div(q->columns.count, q->side);
    thread *th = thread_new(p, BLOCK_THREADS, q->rest.count * rows * columns, false);
    th->launch->fixed_tiles = true;
    point *outer = point_new(flow_new(th, g, NULL), NULL);
    point_place(outer, &q->rest, i_div(p, th->block, rows * columns), 1, 0);
    const expr *row = i_scale(p, i_digit(p, th->block, columns, rows), q->side);
    const expr *column = i_scale(p, i_mod(p, th->block, columns), q->side);
    tile *tiles = NEW_ARRAY(p->arena, tile, q->loads.count);
    for (int k = 0; k < q->loads.count; k++) {
        const expr *load = q->loads.at[k];
        array *shared = thread_shared(th, load->dtype, q->side * (q->side + 1));
        tiles[k] = (tile){load,    &q->rows, &q->columns, q->side,
                          q->side, shared,   1,           .depth_pitch = q->side + 1};
        tile_arrange(p, g->stages.at[0], &tiles[k]);
        fetched f = tile_fetch(outer, &tiles[k], row, column);
        tile_put(th, &tiles[k], &f, i_const(p, 0));
    }
    thread_barrier(th);
    run_maps(g, q, tiles, outer, row, column);
    return thread_finish(th);
}

bool schedule_transposing(job *j, const group *g) {
    stage *const *stages = g->stages.at;
    space grid = space_of(stages, g->stages.count, first_vars(g->rank));
    if (grid.rank < 2 || stages[0]->var_count != g->rank)
        return false;
    int along = space_last(&grid), across = grid.var[grid.rank - 2], bytes = 0, code = 0;
    square q = {space_of(stages, 1, ~BIT(along) & ~BIT(across)), space_of(stages, 1, BIT(across)),
                space_of(stages, 1, BIT(along)),
                .loads = crossed_loads(j->pool->arena, g, along, across)};
    vec_each (load, &q.loads)
        bytes += dtype_size((*load)->dtype);
    vec_each (s, &g->stages)
        code += (*s)->size;
    int64_t shorter = min64(q.rows.count, q.columns.count);
    q.side = shorter >= 64 && code <= SIMPLE_MAPS && bytes <= 8 ? 64 : 32;
    q.width = space_width(&q.columns, 4);
    if (!q.loads.count || shorter < SHORTEST_SIDE || bytes * 32 * 34 > SHARED_BYTES)
        return false;
    kernel *made = write_kernel(j, g, &q);
    vec_push(j->pool->arena, &j->kernels, made);
    return true;
}

// Running sums of long rows. A block goes along its row a tile at a time: each thread sums a few
// neighbours, warps add up those sums, and the tile's total is carried to the next. When rows are
// few they are cut into chunks, and a first kernel finds each chunk's total.
#include "base/integer.h"
#include "passes/cuda/flow.h"
#include "passes/cuda/method.h"

typedef struct cumulative {
    const group *group;
    space rows, along;
    // The rest is set for emitting.
    cumulative_shape shape;
    int64_t chunks;
    const array *totals; // of each chunk, if there are several
} cumulative;

static const expr *plus(pool *p, const expr *a, const expr *b) { return x_binary(p, OP_ADD, a, b); }

// The sum of `value` over the threads before this one; and over all, in `*all`.
static const expr *block_prefix_sum(thread *t, const expr *value, const expr **all) {
    pool *p = t->pool;
    int warps = t->launch->threads / WARP;
    const expr *warp = i_div(p, t->index, WARP), *before = thread_prefix_sum(t, value);
    const array *sums = thread_shared(t, value->dtype, warps);
    thread_store(t, sums, warp, plus(p, before, value),
                 x_binary(p, OP_EQ, i_mod(p, t->index, WARP), i_const(p, WARP - 1)));
    thread_barrier(t);
    const expr *earlier = *all = x_number(p, value->dtype, 0);
    for (int w = 0; w < warps; w++) {
        *all = plus(p, *all, x_at(p, sums, i_const(p, w)));
        earlier = x_where(p, x_binary(p, OP_LT, i_const(p, w), warp), *all, earlier);
    }
    return plus(p, earlier, before);
}

static void sum_tile(const cumulative *s, const point *row, const expr *tile, const expr *carry,
                     bool stores) {
    thread *t = row->flow->thread;
    pool *p = t->pool;
    const stage *only = s->group->stages.at[0];
    const result *r = &only->results.at[0];
    const expr *start = i_scale(p, i_mix(p, t->index, s->shape.threads, tile), CUMULATIVE_RUN),
               *sums[CUMULATIVE_RUN], *all;
    point *points[CUMULATIVE_RUN];
    for (int i = 0; i < CUMULATIVE_RUN; i++) {
        point *at = points[i] = point_new(row->flow, row);
        point_place(at, &s->along, start, CUMULATIVE_RUN, i);
        sums[i] = x_where(p, at->valid, point_value(at, r->value), x_number(p, carry->dtype, 0));
        sums[i] = i ? plus(p, sums[i - 1], sums[i]) : sums[i];
    }
    const expr *before = plus(p, carry, block_prefix_sum(t, sums[CUMULATIVE_RUN - 1], &all));
    for (int i = 0; stores && i < CUMULATIVE_RUN; i++)
        point_write(points[i], only, r->index, plus(p, before, sums[i]), x_true(p));
    thread_flush(t);
    all = plus(p, carry, all);
    thread_assign(t, &carry, &all, 1);
    thread_barrier(t);
}

static kernel *write_kernel(pool *p, const cumulative *s, bool stores) {
    thread *t = thread_new(p, s->shape.threads, s->rows.count * s->chunks, false);
    t->launch->fixed_tiles = true;
    point *row = point_new(flow_new(t, s->group, NULL), NULL);
    const expr *chunk = i_mod(p, t->block, s->chunks), *number = i_div(p, t->block, s->chunks);
    point_place(row, &s->rows, number, 1, 0);
    const expr *start = x_number(p, s->group->stages.at[0]->results.at[0].value->dtype, 0);
    if (stores && s->totals)
        block_prefix_sum(t,
                         x_load(p, s->totals, i_mix(p, t->index, s->chunks, number),
                                x_binary(p, OP_LT, t->index, chunk)),
                         &start);
    const expr *carry = thread_variable(t, start);
    sum_tile(s, row, i_mix(p, thread_count(t, s->shape.tiles), s->shape.tiles, chunk), carry,
             stores);
    thread_close(t);
    if (!stores)
        thread_store(t, s->totals, t->block, carry, x_binary(p, OP_EQ, t->index, i_const(p, 0)));
    return thread_finish(t);
}

static const void *match(pool *p, const group *g) {
    uint64_t along = g->stages.at[0]->along;
    if (g->stages.at[0]->kind != STAGE_CUMULATIVE)
        return NULL;
    cumulative form = {g, space_of(g->stages.at, 1, ~along), space_of(g->stages.at, 1, along)};
    return arena_copy(p->arena, &form, 1, sizeof form);
}

static bool choose(pool *p, const target *t, const void *form, cuda_schedule *s) {
    (void)p;
    const space *rows = &((const cumulative *)form)->rows,
                *along = &((const cumulative *)form)->along;
    if (along->count <= SHORT_CUMULATIVE ||
        (rows->contiguous > along->contiguous && rows->count >= MANY_COLUMNS))
        return false;
    int threads = along->count <= WARP_ROW ? WARP : BLOCK_THREADS;
    int64_t tiles = ceil_div(along->count, threads * CUMULATIVE_RUN);
    int64_t wanted = min64(threads, CHUNKS_TO_FILL * t->gpu.multiprocessors / rows->count);
    int64_t chunks = max64(1, min64(wanted, tiles / TILES_IN_CHUNK));
    s->cumulative = (cumulative_shape){threads, ceil_div(tiles, chunks)};
    return true;
}

static bool emit(kernel_list *list, const void *form, const cuda_schedule *schedule) {
    pool *p = list->pool;
    cumulative s = *(const cumulative *)form;
    s.shape = schedule->cumulative;
    s.chunks = ceil_div(s.along.count, s.shape.tiles * s.shape.threads * CUMULATIVE_RUN);
    if (s.chunks > 1)
        s.totals = array_new(p, SPACE_MEMORY, s.group->stages.at[0]->results.at[0].value->dtype,
                             s.rows.count * s.chunks);
    for (int stores = !s.totals; stores < 2; stores++) {
        kernel *made = write_kernel(p, &s, stores);
        vec_push(p->arena, &list->kernels, made);
    }
    return true;
}

const cuda_method cumulative_method = {match, choose, emit};

// Running sums of long rows. A block goes along its row a tile at a time: each thread sums a few
// neighbours, warps scan those sums, and the tile's total is carried to the next. When rows are few
// they are cut into chunks, and a first kernel finds each chunk's total.
#include "base/integer.h"
#include "passes/cuda/flow.h"
#include "passes/cuda/job.h"

enum { RUN = 4, SHORT_SCAN = 32, MANY_COLUMNS = 4096, TILES_IN_CHUNK = 4 };

typedef struct scan {
    const group *group;
    space rows, along;
    int threads;
    int64_t chunks, tiles; // tiles in a chunk
    const array *totals;   // of each chunk, if there are several
} scan;

static const expr *plus(pool *p, const expr *a, const expr *b) { return x_binary(p, OP_ADD, a, b); }

// The sum of `value` over the threads before this one; and over all, in `*all`.
static const expr *scan_block(thread *t, const expr *value, const expr **all) {
    pool *p = t->pool;
    int warps = t->launch->threads / WARP;
    const expr *warp = i_div(p, t->index, WARP), *before = thread_scan(t, value);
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

static void scan_tile(const scan *s, const point *row, const expr *tile, const expr *carry,
                      bool stores) {
    thread *t = row->flow->thread;
    pool *p = t->pool;
    const stage *only = s->group->stages.at[0];
    const result *r = &only->results.at[0];
    const expr *start = i_scale(p, i_mix(p, t->index, s->threads, tile), RUN), *sums[RUN], *all;
    point *points[RUN];
    for (int i = 0; i < RUN; i++) {
        point *at = points[i] = point_new(row->flow, row);
        point_place(at, &s->along, start, RUN, i);
        sums[i] = x_where(p, at->valid, point_value(at, r->value), x_number(p, carry->dtype, 0));
        sums[i] = i ? plus(p, sums[i - 1], sums[i]) : sums[i];
    }
    const expr *before = plus(p, carry, scan_block(t, sums[RUN - 1], &all));
    for (int i = 0; stores && i < RUN; i++)
        point_write(points[i], only, r->index, plus(p, before, sums[i]), x_true(p));
    thread_flush(t);
    all = plus(p, carry, all);
    thread_assign(t, &carry, &all, 1);
    thread_barrier(t);
}

static kernel *write_kernel(job *j, const scan *s, bool stores) {
    pool *p = j->pool;
    thread *t = thread_new(p, s->threads, s->rows.count * s->chunks, false);
    t->launch->fixed_tiles = true;
    point *row = point_new(flow_new(t, s->group, NULL), NULL);
    const expr *chunk = i_mod(p, t->block, s->chunks), *number = i_div(p, t->block, s->chunks);
    point_place(row, &s->rows, number, 1, 0);
    const expr *start = x_number(p, s->group->stages.at[0]->results.at[0].value->dtype, 0);
    if (stores && s->totals)
        scan_block(t,
                   x_load(p, s->totals, i_mix(p, t->index, s->chunks, number),
                          x_binary(p, OP_LT, t->index, chunk)),
                   &start);
    const expr *carry = thread_variable(t, start);
    scan_tile(s, row, i_mix(p, thread_count(t, s->tiles), s->tiles, chunk), carry, stores);
    thread_close(t);
    if (!stores)
        thread_store(t, s->totals, t->block, carry, x_binary(p, OP_EQ, t->index, i_const(p, 0)));
    return thread_finish(t);
}

bool schedule_scan(job *j, const group *g) {
    const stage *only = g->stages.at[0];
    scan s = {g, space_of(g->stages.at, 1, ~only->along),
              .along = space_of(g->stages.at, 1, only->along)};
    if (s.along.count <= SHORT_SCAN ||
        (s.rows.contiguous > s.along.contiguous && s.rows.count >= MANY_COLUMNS))
        return false;
    s.threads = s.along.count <= 16 * WARP ? WARP : BLOCK_THREADS;
    int64_t tiles = ceil_div(s.along.count, s.threads * RUN);
    int64_t wanted = min64(s.threads, 4 * j->target->gpu.multiprocessors / s.rows.count);
    s.tiles = ceil_div(tiles, max64(1, min64(wanted, tiles / TILES_IN_CHUNK)));
    s.chunks = ceil_div(tiles, s.tiles);
    if (s.chunks > 1)
        s.totals = array_new(j->pool, SPACE_MEMORY, only->results.at[0].value->dtype,
                             s.rows.count * s.chunks);
    for (int stores = !s.totals; stores < 2; stores++) {
        kernel *made = write_kernel(j, &s, stores);
        vec_push(j->pool->arena, &j->kernels, made);
    }
    return true;
}

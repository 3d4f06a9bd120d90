// The generated matrix product. A block takes a tile of the result, of which each thread holds a
// patch in registers. While it multiplies one pair of operand tiles, with FMA or on tensor cores,
// the loads of the next pair are in flight. The maps that follow run on the sums where they are.
#include "passes/cuda/product.h"

#include "base/integer.h"

enum {
    WARPS_ACROSS = 4,
    SHORTEST_SPLIT = 256, // of the depth, when several blocks share a tile
    LONGEST_SPLIT = 4096,
    SIMPLE_FACTORS = 8, // instructions
};

typedef struct tiling {
    product product;
    bool tensor_cores;
    tile left, right;
    int64_t row_tiles, column_tiles, splits, steps; // steps of one split
} tiling;

static int64_t tile_count(tiling *t) {
    t->row_tiles = ceil_div(t->product.rows.count, t->left.lines);
    t->column_tiles = ceil_div(t->product.columns.count, t->right.lines);
    return t->product.batch.count * t->row_tiles * t->column_tiles;
}

// Large tiles reuse more of what they load, but there must be one for every multiprocessor.
static void choose_tiles(const job *j, tiling *t) {
    const product *m = &t->product;
    int largest = m->left->dtype == FRIT_F64 ? 64 : 128, smallest = t->tensor_cores ? 32 : 16;
    int processors = j->target->gpu.multiprocessors;
    t->left.lines = (int)max64(smallest, min64(largest, power_of_two_over(m->rows.count)));
    t->right.lines = (int)max64(smallest, min64(largest, power_of_two_over(m->columns.count)));
    int least = m->depth.count >= 16 * SHORTEST_SPLIT ? 64 : 32;
    while (tile_count(t) * 4 < processors * 3 && max64(t->left.lines, t->right.lines) > least)
        *(t->left.lines >= t->right.lines ? &t->left.lines : &t->right.lines) /= 2;
    int depth = t->left.lines + t->right.lines == 256 ? 8 : 16;
    if (t->tensor_cores)
        depth = 2 * MMA_DEPTH_BYTES / dtype_size(t->left.value->dtype);
    t->left.depth = t->right.depth = depth;
    int64_t splits = tile_count(t) * 2 > processors ? 1 : 2 * processors / tile_count(t);
    splits = max64(1, min64(splits, m->depth.count / SHORTEST_SPLIT));
    if (m->depth.count > 2 * LONGEST_SPLIT) // one chain of additions would lose too many digits
        splits = max64(splits, m->depth.count / LONGEST_SPLIT);
    t->steps = ceil_div(m->depth.count, splits * depth);
    t->splits = ceil_div(m->depth.count, t->steps * depth);
}

// Which tile a block has.
typedef struct corner {
    point *batch;
    const expr *row, *column, *split;
} corner;

static void multiply(thread *th, const tiling *t, const corner *c, const patch *own,
                     const array *sums) {
    pool *p = th->pool;
    const expr *first = i_scale(p, c->split, t->steps * t->left.depth), *zero = i_const(p, 0);
    fetched left = tile_fetch(c->batch, &t->left, c->row, first);
    fetched right = tile_fetch(c->batch, &t->right, c->column, first);
    tile_put(th, &t->left, &left, zero);
    tile_put(th, &t->right, &right, zero);
    thread_barrier(th);

    const expr *step = thread_count(th, t->steps);
    const expr *next = i_mix(p, first, t->left.depth, i_clamp(p, i_offset(p, step, 1), t->steps));
    left = tile_fetch(c->batch, &t->left, c->row, next);
    right = tile_fetch(c->batch, &t->right, c->column, next);
    const expr *which = thread_parity(th, step), *other = i_mix(p, i_const(p, 1), -1, which);
    patch_multiply(th, own, sums, &t->left, &t->right, which);
    tile_put(th, &t->left, &left, other);
    tile_put(th, &t->right, &right, other);
    thread_barrier(th);
    thread_close(th);
}

static void store_patch(thread *th, const group *g, const tiling *t, const corner *c,
                        const patch *own, const array *sums, const array *partials) {
    pool *p = th->pool;
    const stage *s = t->product.stage;
    const expr *band = thread_unroll(th, own->bands), *line = thread_unroll(th, own->height);
    const expr *row = i_mix(p, i_mix(p, own->row, own->band_step, band), own->row_step, line);
    const expr *slots = i_mix(p, i_scale(p, band, own->band_slot), own->row_slot, line);
    for (int column = 0; column < patch_columns(own); column++) {
        point *at = point_new(c->batch->flow, c->batch);
        point_place(at, &t->product.rows, i_add(p, c->row, row), 1, 0);
        patch_place(at, own, &t->product.columns, c->column, column);
        const expr *sum = x_at(p, sums, i_offset(p, slots, patch_slot(own, 0, column)));
        const expr *index = s->results.at[0].index;
        if (partials)
            thread_store(th, partials, partial_index(p, s, point_value(at, index), c->split), sum,
                         at->valid);
        else
            point_write(at, s, index, sum, x_true(p));
        for (int k = 1; k < g->stages.count && !partials; k++)
            point_run(at, g->stages.at[k], x_true(p));
    }
    thread_close(th);
    thread_close(th);
}

static kernel *write_kernel(job *j, const group *g, tiling *t, const array *partials) {
    pool *p = j->pool;
    const product *m = &t->product;
    int64_t tiles = tile_count(t), per_batch = t->row_tiles * t->column_tiles;
    thread *th = thread_new(p, BLOCK_THREADS, tiles * t->splits, false);
    th->launch->fixed_tiles = true;
    for (int i = 0; i < 2; i++) {
        tile *side = i ? &t->right : &t->left;
        tile_allocate(th, side, side->value->dtype, t->tensor_cores, 2);
        tile_arrange(p, m->stage, side);
    }
    corner c = {point_new(flow_new(th, g, NULL), NULL),
                i_scale(p, i_digit(p, th->block, t->column_tiles, t->row_tiles), t->left.lines),
                i_scale(p, i_mod(p, th->block, t->column_tiles), t->right.lines),
                i_div(p, th->block, tiles)};
    point_place(c.batch, &m->batch, i_digit(p, th->block, per_batch, m->batch.count), 1, 0);
    patch own = t->tensor_cores ? patch_for_mma(th, t->left.lines, t->right.lines, WARPS_ACROSS)
                                : patch_for_fma(th, t->left.lines, t->right.lines, m->left->dtype);
    const array *sums = thread_registers(th, m->left->dtype, own.bands * own.band_slot);
    // Left to itself, the assembler spills a little to fit more blocks than a product needs.
    bool crowded = sums->count * dtype_size(sums->dtype) >= 256 && m->stage->size > SIMPLE_FACTORS;
    th->launch->resident = crowded ? 1 : 2;
    multiply(th, t, &c, &own, sums);
    store_patch(th, g, t, &c, &own, sums, partials);
    return thread_finish(th);
}

void schedule_product(job *j, const group *g) {
    tiling t = {.product = as_matrices(g->stages.at)};
    const product *m = &t.product;
    frit_dtype stored = unwidened(m->left)->dtype;
    bool narrow = stored == unwidened(m->right)->dtype && suits_tensor_cores(j->target, stored);
    t.tensor_cores = narrow || suits_tensor_cores(j->target, m->left->dtype);
    t.left = (tile){narrow ? unwidened(m->left) : m->left, &m->rows, .along = &m->depth};
    t.right = (tile){narrow ? unwidened(m->right) : m->right, &m->columns, .along = &m->depth};
    choose_tiles(j, &t);
    const array *partials = t.splits > 1 ? partials_new(j->pool, m->stage, t.splits) : NULL;
    stage *sum = partials ? combining_stage(j->pool, m->stage, partials, BY_VARIABLES) : NULL;
    kernel *made = write_kernel(j, g, &t, partials);
    vec_push(j->pool->arena, &j->kernels, made);
    if (!sum)
        return;
    group *rest = part_of(j->pool, g, 0, g->stages.count);
    rest->stages.at[0] = sum;
    job_add_passes(j, rest);
}

// The generated matrix product. A block takes a tile of the result, of which each thread holds a
// patch in registers. While it multiplies one pair of operand tiles, with FMA or on tensor cores,
// the loads of the next pair are in flight. The maps that follow run on the sums where they are.
#include "passes/cuda/product.h"

#include "base/integer.h"
#include "passes/cuda/partition.h"

typedef struct product_form {
    const group *group;
    product product;
} product_form;

static const void *match(pool *p, const group *g) {
    if (!is_tiled(g->stages.at[0]))
        return NULL;
    product_form form = {g, as_matrices(g->stages.at)};
    return arena_copy(p->arena, &form, 1, sizeof form);
}

static int64_t tile_count(const product *m, const multiplier_shape *b) {
    return m->batch.count * ceil_div(m->rows.count, b->rows) *
           ceil_div(m->columns.count, b->columns);
}

// Large tiles reuse more of what they load, but there must be one for every multiprocessor.
static multiplier_shape choose_block(const target *t, const product *m) {
    frit_dtype stored = unwidened(m->left)->dtype;
    multiplier_shape b = {.narrow = stored == unwidened(m->right)->dtype &&
                                    suits_tensor_cores(t, stored)};
    b.tensor_cores = b.narrow || suits_tensor_cores(t, m->left->dtype);
    int largest = m->left->dtype == FRIT_F64 ? LARGEST_TILE / 2 : LARGEST_TILE;
    int smallest = b.tensor_cores ? 2 * SMALLEST_TILE : SMALLEST_TILE;
    b.rows = (int)max64(smallest, min64(largest, power_of_two_over(m->rows.count)));
    b.columns = (int)max64(smallest, min64(largest, power_of_two_over(m->columns.count)));
    int least = m->depth.count >= LONGEST_SPLIT ? 2 * FILLING_TILE : FILLING_TILE;
    while (tile_count(m, &b) * 4 < t->gpu.multiprocessors * 3 && max64(b.rows, b.columns) > least)
        *(b.rows >= b.columns ? &b.rows : &b.columns) /= 2;
    // Left to itself, the assembler spills a little to fit more blocks than a product needs.
    int sum_bytes = b.rows * b.columns / BLOCK_THREADS * dtype_size(m->left->dtype);
    b.resident = sum_bytes >= CROWDED_SUMS && m->stage->size > SIMPLE_FACTORS ? 1 : 2;
    return b;
}

static const expr *operand_of(const multiplier_shape *b, const expr *factor) {
    return b->narrow ? unwidened(factor) : factor;
}

static bool choose(pool *p, const target *t, const void *form, cuda_schedule *s) {
    (void)p;
    const product *m = &((const product_form *)form)->product;
    multiplier_shape b = choose_block(t, m);
    int depth = b.rows + b.columns == 2 * LARGEST_TILE ? TILE_DEPTH / 2 : TILE_DEPTH;
    if (b.tensor_cores)
        depth = 2 * MMA_DEPTH_BYTES / dtype_size(operand_of(&b, m->left)->dtype);
    int64_t tiles = tile_count(m, &b), processors = t->gpu.multiprocessors;
    int64_t splits = tiles * 2 > processors ? 1 : 2 * processors / tiles;
    splits = max64(1, min64(splits, m->depth.count / SHORTEST_SPLIT));
    if (m->depth.count > 2 * LONGEST_SPLIT)
        splits = max64(splits, m->depth.count / LONGEST_SPLIT);
    s->product = (product_shape){b, depth, ceil_div(m->depth.count, splits * depth)};
    return true;
}

typedef struct tiling {
    const product *product;
    const product_shape *shape;
    tile left, right;
    int64_t splits;
} tiling;

// Which tile a block has.
typedef struct corner {
    point *batch;
    const expr *row, *column, *split;
} corner;

static void multiply(thread *th, const tiling *t, const corner *c, const patch *own,
                     const array *sums) {
    pool *p = th->pool;
    const expr *first = i_scale(p, c->split, t->shape->steps * t->left.depth),
               *zero = i_const(p, 0);
    fetched left = tile_fetch(c->batch, &t->left, c->row, first);
    fetched right = tile_fetch(c->batch, &t->right, c->column, first);
    tile_put(th, &t->left, &left, zero);
    tile_put(th, &t->right, &right, zero);
    thread_barrier(th);

    const expr *step = thread_count(th, t->shape->steps);
    const expr *next =
        i_mix(p, first, t->left.depth, i_clamp(p, i_offset(p, step, 1), t->shape->steps));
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
    const stage *s = t->product->stage;
    const expr *band = thread_unroll(th, own->bands), *line = thread_unroll(th, own->height);
    const expr *row = i_mix(p, i_mix(p, own->row, own->band_step, band), own->row_step, line);
    const expr *first = i_mix(p, i_scale(p, band, own->band_registers), own->row_registers, line);
    for (int column = 0; column < patch_columns(own); column++) {
        point *at = point_new(c->batch->flow, c->batch);
        point_place(at, &t->product->rows, i_add(p, c->row, row), 1, 0);
        patch_place(at, own, &t->product->columns, c->column, column);
        const expr *sum = x_at(p, sums, i_offset(p, first, patch_register(own, 0, column)));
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

static kernel *write_kernel(pool *p, const group *g, tiling *t, const array *partials) {
    const product *m = t->product;
    int64_t down = ceil_div(m->rows.count, t->left.lines),
            across = ceil_div(m->columns.count, t->right.lines);
    int64_t per_batch = down * across, tiles = m->batch.count * per_batch;
    thread *th = thread_new(p, BLOCK_THREADS, tiles * t->splits, false);
    th->launch->fixed_tiles = true;
    for (int i = 0; i < 2; i++) {
        tile *side = i ? &t->right : &t->left;
        tile_allocate(th, side, side->value->dtype, t->shape->block.tensor_cores, 2);
        tile_arrange(p, m->stage, side);
    }
    corner c = {point_new(flow_new(th, g, NULL), NULL),
                i_scale(p, i_digit(p, th->block, across, down), t->left.lines),
                i_scale(p, i_mod(p, th->block, across), t->right.lines),
                i_div(p, th->block, tiles)};
    point_place(c.batch, &m->batch, i_digit(p, th->block, per_batch, m->batch.count), 1, 0);
    patch own = t->shape->block.tensor_cores
                    ? patch_for_mma(th, t->left.lines, t->right.lines, WARPS_ACROSS)
                    : patch_for_fma(th, t->left.lines, t->right.lines, m->left->dtype);
    const array *sums = thread_registers(th, m->left->dtype, own.bands * own.band_registers);
    th->launch->resident = t->shape->block.resident;
    multiply(th, t, &c, &own, sums);
    store_patch(th, g, t, &c, &own, sums, partials);
    return thread_finish(th);
}

static bool emit(kernel_list *list, const void *form, const cuda_schedule *s) {
    pool *p = list->pool;
    const group *g = ((const product_form *)form)->group;
    const product *m = &((const product_form *)form)->product;
    const product_shape *shape = &s->product;
    const multiplier_shape *b = &shape->block;
    tiling t = {m,
                shape,
                {operand_of(b, m->left), &m->rows, &m->depth, b->rows, shape->depth},
                {operand_of(b, m->right), &m->columns, &m->depth, b->columns, shape->depth},
                ceil_div(m->depth.count, shape->steps * shape->depth)};
    const array *partials = t.splits > 1 ? partials_new(p, m->stage, t.splits) : NULL;
    stage *sum = partials ? combining_stage(p, m->stage, partials, BY_VARIABLES) : NULL;
    kernel *made = write_kernel(p, g, &t, partials);
    vec_push(p->arena, &list->kernels, made);
    if (sum) {
        group *rest = part_of(p, g, 0, g->stages.count);
        rest->stages.at[0] = sum;
        add_passes(list, rest);
    }
    return true;
}

const cuda_method product_method = {match, choose, emit};

// Two contractions and the softmax between them in one loop, which never stores the scores. A block
// takes a strip of rows. For each tile of keys it finds the scores, raises its running maxima,
// rescales what it has summed so far, and adds the tile's weights times its values.
#include "base/integer.h"
#include "passes/cuda/product.h"
#include "passes/cuda/rescaling.h"

// The most that one thread has of any of the ATTENTION_TILES.
enum { MOST_ROWS = 8, MOST_COLUMNS = 16 };

typedef struct attention {
    const group *group;
    rescaling parts;
    frit_dtype dtype;
    space batch, rows, keys, depth, outputs;
    tile queries, key_tile, weights, values;
    // The rest is set for emitting.
    frit_dtype tile_dtype;
    bool tensor_cores;
    thread *thread;
    point *corner;   // has the batch
    const expr *row; // the strip's first
    patch scores, sums;
    const array *score_registers, *sum_registers;
    const expr *peaks[MOST_ROWS];
    const expr **totals; // for each row of each stage that is a sum
} attention;

static point *row_point(const attention *a, int i) {
    point *at = point_new(a->corner->flow, a->corner);
    point_place(at, &a->rows,
                i_add(a->thread->pool, a->row, patch_row(a->thread->pool, &a->scores, i)), 1, 0);
    return at;
}

// The point of column `c` of `own` in that row. Its validity is that of the column alone.
static point *column_point(const point *row, const patch *own, const space *s, const expr *first,
                           int c) {
    pool *p = row->rewriter.pool;
    point *at = point_new(row->flow, row);
    at->kept = x_true(p);
    patch_place(at, own, s, first, c);
    return at;
}

static const expr *in_registers(const attention *a, const array *registers, const patch *own, int i,
                                int c) {
    return x_at(a->thread->pool, registers, i_const(a->thread->pool, patch_register(own, i, c)));
}

static const expr *lowest(const attention *a) {
    return x_identity(a->thread->pool, OP_MAX, a->dtype);
}

// While a row has seen nothing but -infinity, that must not be subtracted from itself.
static const expr *safe_peak(const attention *a, const expr *peak) {
    pool *p = a->thread->pool;
    return x_where(p, x_binary(p, OP_EQ, peak, lowest(a)), x_number(p, a->dtype, 0), peak);
}

static const expr *exp_of_difference(pool *p, const expr *a, const expr *b) {
    return x_unary(p, OP_EXP, x_binary(p, OP_SUB, a, b));
}

// The condition under which a logit is not -infinity, if positions alone decide that.
static const expr *mask_of(const attention *a) {
    const expr *logit = a->parts.logit;
    if (logit->kind != X_OP || logit->op != OP_WHERE || logit->in[2] != lowest(a))
        return NULL;
    expr_vec all = expr_list(a->thread->pool, logit->in, 1);
    vec_each (e, &all)
        if ((*e)->kind == X_LOAD && (*e)->vars)
            return NULL;
    return logit->in[0];
}

// Whether any thread sees a key of the tile. It has a barrier in any case.
static const expr *tile_is_seen(const attention *a, const expr *tile, const expr *first) {
    thread *t = a->thread;
    pool *p = t->pool;
    const expr *mask = mask_of(a), *seen = x_bool(p, !mask);
    if (!mask) {
        thread_barrier(t);
        return seen;
    }
    for (int i = 0; i < patch_rows(&a->scores); i++)
        for (int c = 0; c < patch_columns(&a->scores); c++)
            seen = x_binary(
                p, OP_OR, seen,
                point_value(column_point(row_point(a, i), &a->scores, &a->keys, first, c), mask));
    return any_in_block(t, seen, tile);
}

// Leaves the row's weights waiting to be stored, and appends the new values of its running results.
static void weigh_row(const attention *a, const expr *first, int i, expr_vec *locals,
                      expr_vec *values) {
    thread *t = a->thread;
    pool *p = t->pool;
    const rescaling *parts = &a->parts;
    int columns = patch_columns(&a->scores);
    point *row = row_point(a, i), *points[MOST_COLUMNS];
    const expr *logits[MOST_COLUMNS], *peak = a->peaks[i], *zero = x_number(p, a->dtype, 0);
    for (int c = 0; c < columns; c++) {
        point *at = points[c] = column_point(row, &a->scores, &a->keys, first, c);
        rewrite_as(&at->rewriter, parts->score,
                   in_registers(a, a->score_registers, &a->scores, i, c));
        logits[c] = x_where(p, at->kept, point_value(at, parts->logit), lowest(a));
        peak = x_binary(p, OP_MAX, peak, logits[c]);
    }
    peak = thread_fold(t, OP_MAX, peak, a->scores.sharers, a->scores.sharer_stride);
    const expr *shrink = exp_of_difference(p, a->peaks[i], safe_peak(a, peak));
    for (int c = 0; c < columns; c++)
        rewrite_as(&points[c]->rewriter, parts->exponential,
                   exp_of_difference(p, logits[c], safe_peak(a, peak)));
    for (int s = 1; s < parts->second_at; s++) {
        if (!parts->sums[s].term)
            continue;
        const expr *total = x_binary(p, OP_MUL, a->totals[s * MOST_ROWS + i], shrink);
        for (int c = 0; c < columns; c++)
            total = x_binary(
                p, OP_ADD, total,
                x_where(p, points[c]->kept, point_value(points[c], parts->sums[s].term), zero));
        vec_push(p->arena, locals, a->totals[s * MOST_ROWS + i]);
        vec_push(p->arena, values, total);
    }
    for (int c = 0; c < columns; c++) {
        const expr *weight = point_value(points[c], parts->sums[parts->second_at].term);
        const expr *index = tile_index(p, &a->weights, i_const(p, 0), patch_row(p, &a->scores, i),
                                       patch_column(p, &a->scores, c));
        thread_store(t, a->weights.shared, index,
                     x_cast(p, a->tile_dtype, x_where(p, points[c]->kept, weight, zero)),
                     x_true(p));
    }
    for (int c = 0; c < patch_columns(&a->sums); c++) {
        const expr *sum = in_registers(a, a->sum_registers, &a->sums, i, c);
        thread_store(t, a->sum_registers, sum->in[0], x_binary(p, OP_MUL, sum, shrink), x_true(p));
    }
    vec_push(p->arena, locals, a->peaks[i]);
    vec_push(p->arena, values, peak);
}

static void fill_tile(const attention *a, const tile *t, const expr *line, const expr *depth) {
    fetched f = tile_fetch(a->corner, t, line, depth);
    tile_put(a->thread, t, &f, i_const(a->thread->pool, 0));
}

static void add_tile(const attention *a, const expr *first) {
    thread *t = a->thread;
    pool *p = t->pool;
    const expr *zero = i_const(p, 0);
    fill_tile(a, &a->key_tile, first, zero);
    fill_tile(a, &a->values, zero, first);
    for (int i = 0; i < a->score_registers->count; i++)
        thread_store(t, a->score_registers, i_const(p, i), x_number(p, a->dtype, 0), x_true(p));
    thread_barrier(t);
    patch_multiply(t, &a->scores, a->score_registers, &a->queries, &a->key_tile, zero);

    thread_block(t, "Weights, against the new maxima");
    expr_vec locals = {0}, values = {0};
    for (int i = 0; i < patch_rows(&a->scores); i++)
        weigh_row(a, first, i, &locals, &values);
    thread_flush(t);
    thread_assign(t, locals.at, values.at, locals.count);
    thread_close(t);
    thread_barrier(t);
    patch_multiply(t, &a->sums, a->sum_registers, &a->weights, &a->values, zero);
}

// The sums were taken against the maximum, and the program's own shift may be something else.
static const expr *rescaled(const attention *a, point *row, int i, int stage, const expr *sum) {
    pool *p = a->thread->pool;
    const expr *correction =
        exp_of_difference(p, safe_peak(a, a->peaks[i]), point_value(row, a->parts.shift));
    return x_binary(
        p, OP_MUL, sum,
        x_binary(p, OP_MUL, correction, point_value(row, a->parts.sums[stage].outside)));
}

static void finish_row(const attention *a, int i) {
    thread *t = a->thread;
    pool *p = t->pool;
    point *row = row_point(a, i);
    const expr *leader = x_binary(
        p, OP_EQ, i_digit(p, t->index, a->scores.sharer_stride, a->scores.sharers), i_const(p, 0));
    for (int k = 1; k < a->parts.second_at; k++) {
        const stage *s = a->group->stages.at[k];
        const expr *index = s->results.at[0].index;
        if (s == a->parts.peak) {
            point_write(row, s, index, a->peaks[i], leader);
        } else if (a->parts.sums[k].term) {
            const expr *sum = thread_fold(t, OP_ADD, a->totals[k * MOST_ROWS + i],
                                          a->scores.sharers, a->scores.sharer_stride);
            point_write(row, s, index, rescaled(a, row, i, k, sum), leader);
        } else if (s->var_count == a->group->rank) {
            point_run(row, s, leader);
        }
    }
    for (int c = 0; c < patch_columns(&a->sums); c++) {
        point *at = column_point(row, &a->sums, &a->outputs, i_const(p, 0), c);
        const expr *sum = in_registers(a, a->sum_registers, &a->sums, i, c);
        point_write(at, a->parts.second, a->parts.second->results.at[0].index,
                    rescaled(a, row, i, a->parts.second_at, sum), x_true(p));
        for (int k = a->parts.second_at + 1; k < a->group->stages.count; k++)
            point_run(at, a->group->stages.at[k], x_true(p));
    }
}

static frit_dtype tile_dtype_of(const attention *a, const multiplier_shape *b) {
    return b->narrow ? vec_last(&a->group->stages)->array->dtype : a->dtype;
}

// With the padding of either kind of tile, and room for the flags.
static int64_t shared_bytes(const attention *a, const multiplier_shape *b) {
    int depth = a->queries.depth, width = a->values.lines, rows = b->rows, keys = b->columns;
    int lines = b->tensor_cores ? 2 * rows + keys + width : 2 * (depth + keys);
    return 512 + lines * GPU_VECTOR_BYTES +
           (int64_t)dtype_size(tile_dtype_of(a, b)) *
               (depth * (rows + keys) + keys * (rows + width));
}

// On tensor cores each warp has 16 whole rows. With FMA, tall strips need many to fill the GPU.
static bool choose_tiles(const target *t, const attention *a, multiplier_shape *b) {
    int row_bytes = a->values.lines * dtype_size(a->dtype);
    b->resident = row_bytes > CROWDED_SUMS ? 1 : 2;
    for (int i = 0; i < COUNT_OF(ATTENTION_TILES); i++) {
        b->rows = ATTENTION_TILES[i][0];
        b->columns = ATTENTION_TILES[i][1];
        int64_t blocks = a->batch.count * ceil_div(a->rows.count, b->rows);
        int sum_bytes = b->rows * row_bytes / BLOCK_THREADS;
        bool tallest = b->rows == BLOCK_THREADS / WARP * MMA_ROWS;
        bool tall_pays = i == 0 && blocks >= TALL_STRIPS * t->gpu.multiprocessors;
        bool suits = b->tensor_cores ? tallest && sum_bytes <= 2 * FMA_SUM_BYTES
                                     : sum_bytes <= FMA_SUM_BYTES && (!tallest || tall_pays);
        if (suits && shared_bytes(a, b) <= min64(t->l1_bytes, ROOM_FOR_TWO_BLOCKS))
            return true;
    }
    return false;
}

// Tensor cores round the weights like the operands, so the result must be rounded so too.
static bool can_stay_narrow(const attention *a) {
    const tile *operands[] = {&a->queries, &a->key_tile, &a->values};
    frit_dtype narrow = vec_last(&a->group->stages)->array->dtype;
    bool is_narrow = dtype_is_half(narrow) && a->group->stages.count == a->parts.second_at + 2 &&
                     group_is_private(a->group, a->parts.second->array) &&
                     a->parts.sums[a->parts.second_at].term == a->parts.exponential;
    for (int i = 0; i < COUNT_OF(operands); i++)
        is_narrow &= unwidened(operands[i]->value)->dtype == narrow;
    return is_narrow;
}

static bool choose(pool *p, const target *t, const void *form, cuda_schedule *s) {
    (void)p;
    multiplier_shape *b = &s->attention;
    *b = (multiplier_shape){.tensor_cores = true, .narrow = can_stay_narrow(form)};
    if (suits_tensor_cores(t, tile_dtype_of(form, b)) && choose_tiles(t, form, b))
        return true;
    *b = (multiplier_shape){0};
    return choose_tiles(t, form, b);
}

static void shape_tiles(attention *a, const multiplier_shape *b) {
    tile *operands[] = {&a->queries, &a->key_tile, &a->values};
    for (int i = 0; i < COUNT_OF(operands) && b->narrow; i++)
        operands[i]->value = unwidened(operands[i]->value);
    a->tensor_cores = b->tensor_cores;
    a->tile_dtype = tile_dtype_of(a, b);
    a->queries.lines = a->weights.lines = b->rows;
    a->key_tile.lines = a->weights.depth = a->values.depth = b->columns;
}

static patch patch_of(const attention *a, const tile *columns) {
    return a->tensor_cores ? patch_for_mma(a->thread, a->queries.lines, columns->lines, 1)
                           : patch_for_fma(a->thread, a->queries.lines, columns->lines, a->dtype);
}

static void start_kernel(pool *p, attention *a, const multiplier_shape *b) {
    shape_tiles(a, b);
    int64_t strips = ceil_div(a->rows.count, a->queries.lines);
    thread *t = a->thread = thread_new(p, BLOCK_THREADS, a->batch.count * strips, false);
    t->launch->fixed_tiles = true;
    t->launch->resident = b->resident;
    tile *tiles[] = {&a->queries, &a->key_tile, &a->values, &a->weights};
    for (int i = 0; i < COUNT_OF(tiles); i++) {
        tile_allocate(t, tiles[i], a->tile_dtype, a->tensor_cores, 1);
        if (tiles[i]->value)
            tile_arrange(p, i < 2 ? a->parts.first : a->parts.second, tiles[i]);
    }
    a->corner = point_new(flow_new(t, a->group, NULL), NULL);
    point_place(a->corner, &a->batch, i_mod(p, t->block, a->batch.count), 1, 0);
    // Under a causal mask the last strips have the most to do, so they start first.
    a->row = i_mix(p, i_const(p, (strips - 1) * a->queries.lines), -a->queries.lines,
                   i_div(p, t->block, a->batch.count));
    a->scores = patch_of(a, &a->key_tile);
    a->sums = patch_of(a, &a->values);
    a->score_registers =
        thread_registers(t, a->dtype, patch_rows(&a->scores) * patch_columns(&a->scores));
    a->sum_registers =
        thread_registers(t, a->dtype, patch_rows(&a->scores) * patch_columns(&a->sums));
    a->totals = NEW_ARRAY(p->arena, const expr *, a->parts.second_at *MOST_ROWS);
    for (int i = 0; i < patch_rows(&a->scores); i++) {
        a->peaks[i] = thread_variable(t, lowest(a));
        for (int k = 1; k < a->parts.second_at; k++)
            if (a->parts.sums[k].term)
                a->totals[k * MOST_ROWS + i] = thread_variable(t, x_number(p, a->dtype, 0));
    }
}

static bool describe(pool *p, const group *g, attention *a) {
    const stage *first = a->parts.first;
    const result *r = &first->results.at[0];
    bool swapped = r->value->vars & BIT(a->parts.key_var);
    const expr *queries = swapped ? r->factor : r->value, *keys = swapped ? r->value : r->factor;
    uint64_t grid = first_vars(g->rank), rows = grid & ~keys->vars & ~a->parts.values->vars;
    a->dtype = first->array->dtype;
    a->batch = space_for(p, first, queries, grid & ~rows);
    a->rows = space_for(p, first, queries, rows);
    a->keys = space_for(p, first, keys, BIT(a->parts.key_var));
    a->depth = space_for(p, first, keys, BIT(a->parts.depth_var));
    a->outputs = space_for(p, a->parts.second, a->parts.values, BIT(a->parts.output_var));
    a->queries = (tile){queries, &a->rows, .along = &a->depth};
    a->key_tile = (tile){keys, &a->keys, .along = &a->depth};
    a->values = (tile){a->parts.values, &a->outputs, .along = &a->keys};
    a->queries.depth = a->key_tile.depth =
        (int)max64(SMALLEST_TILE, power_of_two_over(a->depth.count));
    a->values.lines = (int)max64(SMALLEST_TILE, power_of_two_over(a->outputs.count));
    return rows && !(queries->vars & BIT(a->parts.key_var)) &&
           max64(a->depth.count, a->outputs.count) <= WIDEST_HEAD;
}

static const void *match(pool *p, const group *g) {
    int second_at = 1;
    while (second_at < g->stages.count && g->stages.at[second_at]->kind != STAGE_CONTRACT)
        second_at++;
    if (!is_tiled(g->stages.at[0]) || second_at == g->stages.count)
        return NULL;
    attention *a = NEW(p->arena, attention);
    a->group = g;
    return find_rescaling(p, g, second_at, &a->parts) && describe(p, g, a) ? a : NULL;
}

static bool emit(kernel_list *list, const void *form, const cuda_schedule *s) {
    pool *p = list->pool;
    attention *a = arena_copy(p->arena, form, 1, sizeof *a);
    start_kernel(p, a, &s->attention);
    thread *t = a->thread;
    fill_tile(a, &a->queries, a->row, i_const(p, 0));
    const expr *tile = thread_count(t, ceil_div(a->keys.count, a->key_tile.lines));
    const expr *first = i_scale(p, tile, a->key_tile.lines);
    thread_if(t, tile_is_seen(a, tile, first));
    add_tile(a, first);
    thread_close(t);
    thread_close(t);
    for (int i = 0; i < patch_rows(&a->scores); i++)
        finish_row(a, i);
    kernel *made = thread_finish(t);
    if (a->corner->flow->missed)
        return false;
    vec_push(p->arena, &list->kernels, made);
    return true;
}

const cuda_method attention_method = {match, choose, emit};

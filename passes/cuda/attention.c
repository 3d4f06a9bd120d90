// Two contractions and the softmax between them in one loop, which never stores the scores. A block
// takes a strip of rows. For each tile of keys it finds the scores, raises its running maxima,
// rescales what it has summed so far, and adds the tile's weights times its values.
#include "base/integer.h"
#include "passes/cuda/product.h"
#include "passes/cuda/rescaling.h"

enum { ROW_THREADS = 16, MOST_ROWS = 8, WIDEST_HEAD = 256, ROOM_FOR_TWO_BLOCKS = 110 << 10 };

typedef struct attention {
    const group *group;
    rescaling form;
    frit_dtype dtype;
    space batch, rows, keys, depth, outputs;
    tile queries, key_tile, weights, values;
    thread *thread;
    point *corner;   // has the batch
    const expr *row; // the strip's first
    patch scores, sums;
    const array *score_registers, *sum_registers;
    const expr *peaks[MOST_ROWS];
    const expr **totals; // for each row of each stage that is a sum
} attention;

static int own_rows(const attention *a) { return a->scores.bands * a->scores.height; }

static const expr *row_in_strip(const attention *a, int i) {
    return i_offset(a->thread->pool, a->scores.row,
                    i / a->scores.height * a->scores.band_step + i % a->scores.height);
}

static point *row_point(const attention *a, int i) {
    point *at = point_new(a->corner->flow, a->corner);
    point_place(at, &a->rows, i_add(a->thread->pool, a->row, row_in_strip(a, i)), 1, 0);
    return at;
}

// The point of column `c` of `own` in that row. Its validity is that of the column alone.
static point *column_point(const point *row, const patch *own, const space *s, const expr *first,
                           int c) {
    pool *p = row->rewriter.pool;
    point *at = point_new(row->flow, row);
    at->kept = x_true(p);
    point_place(at, s, i_offset(p, i_add(p, first, own->column), c / own->width * own->run_step),
                own->width, c % own->width);
    return at;
}

static const expr *in_registers(const attention *a, const array *registers, const patch *own, int i,
                                int c) {
    return x_at(a->thread->pool, registers, i_const(a->thread->pool, i * own->row_slot + c));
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
    const expr *logit = a->form.logit;
    if (logit->kind != X_OP || logit->op != OP_WHERE || logit->in[2] != lowest(a))
        return NULL;
    expr_vec all = expr_list(a->thread->pool, logit->in, 1);
    vec_each (e, &all)
        if ((*e)->kind == X_LOAD && (*e)->vars)
            return NULL;
    return logit->in[0];
}

// Whether any thread sees a key of the tile. It has a barrier in any case. Two sets of flags take
// turns, so that a skipped tile needs no second one.
static const expr *tile_is_seen(const attention *a, const expr *tile, const expr *first) {
    thread *t = a->thread;
    pool *p = t->pool;
    const expr *mask = mask_of(a), *seen = x_bool(p, !mask);
    if (!mask) {
        thread_barrier(t);
        return seen;
    }
    for (int i = 0; i < own_rows(a); i++)
        for (int c = 0; c < a->scores.row_slot; c++)
            seen = x_binary(
                p, OP_OR, seen,
                point_value(column_point(row_point(a, i), &a->scores, &a->keys, first, c), mask));
    int warps = BLOCK_THREADS / WARP;
    const array *flags = thread_shared(t, FRIT_BOOL, 2 * warps);
    const expr *set = i_scale(p, thread_parity(t, tile), warps);
    thread_store(t, flags, i_add(p, set, i_div(p, t->index, WARP)),
                 thread_fold(t, OP_OR, seen, WARP, 1),
                 x_binary(p, OP_EQ, i_mod(p, t->index, WARP), i_const(p, 0)));
    thread_barrier(t);
    seen = x_bool(p, false);
    for (int w = 0; w < warps; w++)
        seen = x_binary(p, OP_OR, seen, x_at(p, flags, i_offset(p, set, w)));
    return seen;
}

// Leaves the row's weights waiting to be stored, and appends the new values of its running results.
static void weigh_row(const attention *a, const expr *first, int i, expr_vec *locals,
                      expr_vec *values) {
    thread *t = a->thread;
    pool *p = t->pool;
    const rescaling *form = &a->form;
    int columns = a->scores.row_slot;
    point *row = row_point(a, i), *points[MOST_ROWS];
    const expr *logits[MOST_ROWS], *peak = a->peaks[i], *zero = x_number(p, a->dtype, 0);
    for (int c = 0; c < columns; c++) {
        point *at = points[c] = column_point(row, &a->scores, &a->keys, first, c);
        rewrite_as(&at->rewriter, form->score,
                   in_registers(a, a->score_registers, &a->scores, i, c));
        logits[c] = x_where(p, at->kept, point_value(at, form->logit), lowest(a));
        peak = x_binary(p, OP_MAX, peak, logits[c]);
    }
    peak = thread_fold(t, OP_MAX, peak, ROW_THREADS, 1);
    const expr *shrink = exp_of_difference(p, a->peaks[i], safe_peak(a, peak));
    for (int c = 0; c < columns; c++)
        rewrite_as(&points[c]->rewriter, form->exponential,
                   exp_of_difference(p, logits[c], safe_peak(a, peak)));
    for (int s = 1; s < form->second_at; s++) {
        if (!form->sums[s].term)
            continue;
        const expr *total = x_binary(p, OP_MUL, a->totals[s * MOST_ROWS + i], shrink);
        for (int c = 0; c < columns; c++)
            total = x_binary(
                p, OP_ADD, total,
                x_where(p, points[c]->kept, point_value(points[c], form->sums[s].term), zero));
        vec_push(p->arena, locals, a->totals[s * MOST_ROWS + i]);
        vec_push(p->arena, values, total);
    }
    for (int c = 0; c < columns; c++) {
        const expr *key = i_offset(p, a->scores.column,
                                   c / a->scores.width * a->scores.run_step + c % a->scores.width);
        const expr *weight = point_value(points[c], form->sums[form->second_at].term);
        thread_store(t, a->weights.shared,
                     i_mix(p, row_in_strip(a, i), a->weights.depth_pitch, key),
                     x_where(p, points[c]->kept, weight, zero), x_true(p));
    }
    for (int c = 0; c < a->sums.row_slot; c++) {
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
    for (int slot = 0; slot < a->score_registers->count; slot++)
        thread_store(t, a->score_registers, i_const(p, slot), x_number(p, a->dtype, 0), x_true(p));
    thread_barrier(t);
    patch_multiply(t, &a->scores, a->score_registers, &a->queries, zero, &a->key_tile, zero);

    thread_block(t, "Weights, against the new maxima");
    expr_vec locals = {0}, values = {0};
    for (int i = 0; i < own_rows(a); i++)
        weigh_row(a, first, i, &locals, &values);
    thread_flush(t);
    thread_assign(t, locals.at, values.at, locals.count);
    thread_close(t);
    thread_barrier(t);
    patch_multiply(t, &a->sums, a->sum_registers, &a->weights, zero, &a->values, zero);
}

// The sums were taken against the maximum, and the program's own shift may be something else.
static const expr *rescaled(const attention *a, point *row, int i, int stage, const expr *sum) {
    pool *p = a->thread->pool;
    const expr *correction =
        exp_of_difference(p, safe_peak(a, a->peaks[i]), point_value(row, a->form.shift));
    return x_binary(p, OP_MUL, sum,
                    x_binary(p, OP_MUL, correction, point_value(row, a->form.sums[stage].outside)));
}

static void finish_row(const attention *a, int i) {
    thread *t = a->thread;
    pool *p = t->pool;
    point *row = row_point(a, i);
    const expr *leader = x_binary(p, OP_EQ, i_mod(p, t->index, ROW_THREADS), i_const(p, 0));
    for (int k = 1; k < a->form.second_at; k++) {
        const stage *s = a->group->stages.at[k];
        const expr *index = s->results.at[0].index;
        if (s == a->form.peak) {
            point_write(row, s, index, a->peaks[i], leader);
        } else if (a->form.sums[k].term) {
            const expr *sum = thread_fold(t, OP_ADD, a->totals[k * MOST_ROWS + i], ROW_THREADS, 1);
            point_write(row, s, index, rescaled(a, row, i, k, sum), leader);
        } else if (s->var_count == a->group->rank) {
            point_run(row, s, leader);
        }
    }
    for (int c = 0; c < a->sums.row_slot; c++) {
        point *at = column_point(row, &a->sums, &a->outputs, i_const(p, 0), c);
        const expr *sum = in_registers(a, a->sum_registers, &a->sums, i, c);
        point_write(at, a->form.second, a->form.second->results.at[0].index,
                    rescaled(a, row, i, a->form.second_at, sum), x_true(p));
        for (int k = a->form.second_at + 1; k < a->group->stages.count; k++)
            point_run(at, a->group->stages.at[k], x_true(p));
    }
}

static int64_t shared_bytes(const attention *a, int rows, int keys) {
    int size = dtype_size(a->dtype), padding = GPU_VECTOR_BYTES / size;
    return 512 + size * ((int64_t)a->queries.depth * (rows + keys + 2 * padding) +
                         (int64_t)keys * (rows + a->values.lines + 2 * padding));
}

static bool choose_tiles(const job *j, attention *a) {
    static const int shapes[][2] = {{128, 64}, {64, 64}, {64, 32}, {32, 32}, {16, 16}};
    a->queries.depth = a->key_tile.depth = (int)max64(16, power_of_two_over(a->depth.count));
    a->values.lines = (int)max64(16, power_of_two_over(a->outputs.count));
    for (int i = 0; i < COUNT_OF(shapes); i++) {
        int rows = shapes[i][0], keys = shapes[i][1];
        int64_t blocks = a->batch.count * ceil_div(a->rows.count, rows);
        if (shared_bytes(a, rows, keys) > min64(j->target->l1_bytes, ROOM_FOR_TWO_BLOCKS) ||
            rows * a->values.lines * dtype_size(a->dtype) > 128 * BLOCK_THREADS ||
            (rows > 64 && blocks < 4 * j->target->gpu.multiprocessors))
            continue;
        a->queries.lines = a->weights.lines = rows;
        a->key_tile.lines = a->weights.depth = a->values.depth = keys;
        return true;
    }
    return false;
}

static void start_kernel(const job *j, attention *a) {
    pool *p = j->pool;
    int64_t strips = ceil_div(a->rows.count, a->queries.lines);
    thread *t = a->thread = thread_new(p, BLOCK_THREADS, a->batch.count * strips, false);
    t->launch->fixed_tiles = true;
    t->launch->resident =
        a->queries.lines > 64 || a->values.lines * dtype_size(a->dtype) > 256 ? 1 : 2;
    tile *tiles[] = {&a->queries, &a->key_tile, &a->values, &a->weights};
    for (int i = 0; i < COUNT_OF(tiles); i++) {
        tiles[i]->line_pitch = 1;
        tiles[i]->depth_pitch = tiles[i]->lines + GPU_VECTOR_BYTES / dtype_size(a->dtype);
        tiles[i]->shared = thread_shared(t, a->dtype, tiles[i]->depth * tiles[i]->depth_pitch);
        if (tiles[i]->value)
            tile_arrange(p, i < 2 ? a->form.first : a->form.second, tiles[i], BLOCK_THREADS);
    }
    a->corner = point_new(flow_new(t, a->group, NULL), NULL);
    point_place(a->corner, &a->batch, i_mod(p, t->block, a->batch.count), 1, 0);
    // Under a causal mask the last strips have the most to do, so they start first.
    a->row = i_mix(p, i_const(p, (strips - 1) * a->queries.lines), -a->queries.lines,
                   i_div(p, t->block, a->batch.count));
    a->scores = patch_for_fma(t, a->queries.lines, a->key_tile.lines, a->dtype);
    a->sums = patch_for_fma(t, a->queries.lines, a->values.lines, a->dtype);
    a->score_registers = thread_registers(t, a->dtype, own_rows(a) * a->scores.row_slot);
    a->sum_registers = thread_registers(t, a->dtype, own_rows(a) * a->sums.row_slot);
    a->totals = NEW_ARRAY(p->arena, const expr *, a->form.second_at *MOST_ROWS);
    for (int i = 0; i < own_rows(a); i++) {
        a->peaks[i] = thread_variable(t, lowest(a));
        for (int k = 1; k < a->form.second_at; k++)
            if (a->form.sums[k].term)
                a->totals[k * MOST_ROWS + i] = thread_variable(t, x_number(p, a->dtype, 0));
    }
}

static bool describe(pool *p, const group *g, attention *a) {
    const stage *first = a->form.first;
    const result *r = &first->results.at[0];
    bool swapped = r->value->vars & BIT(a->form.key_var);
    const expr *queries = swapped ? r->factor : r->value, *keys = swapped ? r->value : r->factor;
    uint64_t grid = first_vars(g->rank), rows = grid & ~keys->vars & ~a->form.values->vars;
    a->dtype = first->array->dtype;
    a->batch = space_for(p, first, queries, grid & ~rows);
    a->rows = space_for(p, first, queries, rows);
    a->keys = space_for(p, first, keys, BIT(a->form.key_var));
    a->depth = space_for(p, first, keys, BIT(a->form.depth_var));
    a->outputs = space_for(p, a->form.second, a->form.values, BIT(a->form.output_var));
    a->queries = (tile){queries, &a->rows, .along = &a->depth};
    a->key_tile = (tile){keys, &a->keys, .along = &a->depth};
    a->values = (tile){a->form.values, &a->outputs, .along = &a->keys};
    return rows && !(queries->vars & BIT(a->form.key_var)) &&
           max64(a->depth.count, a->outputs.count) <= WIDEST_HEAD;
}

bool schedule_attention(job *j, const group *g, int second_at) {
    pool *p = j->pool;
    attention *a = NEW(p->arena, attention);
    a->group = g;
    if (!find_rescaling(p, g, second_at, &a->form) || !describe(p, g, a) || !choose_tiles(j, a))
        return false;
    start_kernel(j, a);
    thread *t = a->thread;
    fill_tile(a, &a->queries, a->row, i_const(p, 0));
    const expr *tile = thread_count(t, ceil_div(a->keys.count, a->key_tile.lines));
    const expr *first = i_scale(p, tile, a->key_tile.lines);
    thread_if(t, tile_is_seen(a, tile, first));
    add_tile(a, first);
    thread_close(t);
    thread_close(t);
    for (int i = 0; i < own_rows(a); i++)
        finish_row(a, i);
    kernel *made = thread_finish(t);
    if (a->corner->flow->missed)
        return false;
    vec_push(p->arena, &j->kernels, made);
    return true;
}

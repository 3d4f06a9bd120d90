// Loops, addresses and copies of the input for packed products.
#include "passes/cpu/packed_writer.h"

#include "base/integer.h"

int64_t packed_room(const packed_writer *w) {
    bool by_matrices = w->how->method == PACKED_INTEGERS && w->m->target->has_byte_tiles;
    return max64(round_up(w->rows.most, TILE_ROWS),
                 round_up(w->rows.most, by_matrices ? MATRIX_ROWS : NARROW_ROWS));
}

const expr *packed_loop(const packed_writer *w, int var, const expr *count, int64_t step) {
    const expr *at = i_var(w->pool, var, max64(count->high, 1));
    body_for(w->m->body, at, i_const(w->pool, 0), count, step);
    return at;
}

void packed_each_row(const packed_writer *w) {
    if (w->row->kind == X_VAR)
        body_for(w->m->body, w->row, i_const(w->pool, 0), w->rows.count, 1);
    else
        body_pass(w->m->body, NULL);
}

const expr *packed_bands(const packed_writer *w) {
    return i_div(w->pool, i_offset(w->pool, w->columns.count, INTERLEAVED_ROWS - 1),
                 INTERLEAVED_ROWS);
}

static const expr *weights_at(const packed_writer *w, const expr *e, const expr *column,
                              const expr *k) {
    const expr *vars[MAX_VARS] = {0};
    vars[w->form.column] = column;
    vars[w->form.depth] = k;
    return rewrite(&(rewriter){.pool = w->pool, .vars = vars}, e);
}

const expr *packed_at(const packed_writer *w, const expr *e, const expr *column, const expr *k) {
    return weights_at(w, e, i_add(w->pool, column, i_lane(w->pool, w->m->lanes)), k);
}

const expr *packed_result(const packed_writer *w, const expr *row, const expr *column) {
    pool *p = w->pool;
    const expr *lanes = i_add(p, column, i_lane(p, w->m->lanes));
    return i_add(p, i_mix(p, w->to.index, w->to.row_stride, row), lanes);
}

// Each array is fetched the same number of weights ahead, so the scales come with their levels.
void packed_prefetch(const packed_writer *w, const expr *column, const expr *block) {
    pool *p = w->pool;
    const expr *quads[BLOCK_QUADS];
    for (int64_t q = 0; q < BLOCK_QUADS; q++) {
        const expr *k = i_mix(p, i_const(p, q * QUAD_LEVELS), BLOCK_LEVELS, block);
        quads[q] = weights_at(w, q ? w->form.word : w->form.weight, column, k);
    }
    expr_vec exprs = expr_list(p, quads, BLOCK_QUADS);
    vec_each (at, &exprs) {
        const expr *e = *at;
        if (e->kind != X_LOAD || !(e->vars & block->vars))
            continue;
        int64_t stride = i_stride(e->in[0], (int)block->value.i);
        int64_t ahead = BLOCKS_AHEAD * (stride == IRREGULAR ? INTERLEAVED_ROWS / 4 : stride);
        body_add(w->m->body,
                 &(stmt){.kind = S_PREFETCH, .to = {e->array, i_offset(p, e->in[0], ahead)}});
    }
}

// Each block is a loop of its own, which settles any division in the input's address.
place packed_copy_input(const packed_writer *w, const expr *e, frit_dtype dtype) {
    pool *p = w->pool;
    int64_t unit = max64(CACHE_LINE / dtype_size(dtype), BLOCK_LEVELS);
    int64_t stride = w->rows.most > 1 ? (ceil_div(w->depth, unit) | 1) * unit : w->depth;
    array *copy = body_scratch(w->m->body, dtype, packed_room(w) * stride + 2 * CACHE_LINE);
    range blocks = range_of(p, w->depth / BLOCK_LEVELS), levels = range_of(p, BLOCK_LEVELS);
    const expr *k =
        i_mix(p, range_var(p, w->form.depth, levels), BLOCK_LEVELS, range_var(p, w->spare, blocks));
    nest n = nest_of_store(p, "copy the input", copy, i_mix(p, k, stride, w->row),
                           x_cast(p, dtype, x_substitute(p, e, w->form.depth, k)));
    if (w->row->kind == X_VAR)
        nest_loop(&n, w->form.row, w->rows);
    nest_loop(&n, w->spare, blocks);
    nest_loop(&n, w->form.depth, levels);
    nest_emit(w->m, &n);
    return (place){copy, i_const(p, 0), stride, 1};
}

// Neighbours are added until one is left of each run. That takes no sum across lanes.
const array *packed_sum_runs(const packed_writer *w, const array *terms, const expr *count,
                             int run) {
    pool *p = w->pool;
    body *b = w->m->body;
    for (; run > 1; run /= 2) {
        count = i_div(p, count, 2);
        array *sums = body_scratch(b, terms->dtype, count->high + 2 * (int64_t)CACHE_LINE);
        body_pass(b, "sum the input's runs");
        const expr *at =
            i_add(p, packed_loop(w, VAR_ELEMENT, count, w->m->lanes), i_lane(p, w->m->lanes));
        const expr *even = i_scale(p, at, 2);
        body_store(b, sums, at,
                   x_binary(p, OP_ADD, packed_load(w, terms, even),
                            packed_load(w, terms, i_offset(p, even, 1))),
                   x_bool(p, true));
        body_close(b);
        body_close(b);
        terms = sums;
    }
    return terms;
}

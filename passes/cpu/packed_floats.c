// With few rows the time goes on decoding, so that is cut to a mask and a conversion for each
// vector of weights. A level is left where it lies in its word, which multiplies it by a power of
// two. Each byte of the words has a sum of its own, and is scaled back when the run ends.
#include "passes/cpu/packed_floats.h"

#include "base/integer.h"

#include <math.h>

static const expr *multiply_add(pool *p, const expr *a, const expr *b, const expr *sum) {
    return sum ? x_fma(p, a, b, sum) : x_binary(p, OP_MUL, a, b);
}

// The sum of level * input over the run from `k`, for the row of the input that starts at `row`.
static const expr *sum_of_run(const packed_writer *w, const array *input, const expr *row,
                              const expr *column, const expr *k) {
    pool *p = w->pool;
    const expr *sums[QUAD_LEVELS] = {0};
    int shifts[QUAD_LEVELS] = {0, 8, 16, 24};
    for (int j = 0; j < w->form.run; j++) {
        int byte = j % QUAD_LEVELS;
        const expr *word = packed_at(w, w->form.word, column, i_offset(p, k, j - byte));
        if (byte == QUAD_LEVELS - 1 && x_possible_bits(word) >> 31) { // It would be negative.
            word = x_binary(p, OP_SHR, word, x_number(p, FRIT_I32, 8));
            shifts[byte] = 16;
        }
        uint32_t mask = x_possible_bits(word) & (uint32_t)UINT8_MAX << shifts[byte];
        const expr *level =
            x_cast(p, FRIT_F32, x_binary(p, OP_AND, word, x_number(p, FRIT_I32, mask)));
        const expr *x = packed_load(w, input, i_add(p, row, i_offset(p, k, j)));
        sums[byte] = body_let(w->m->body, multiply_add(p, level, x, sums[byte]));
    }
    const expr *total = sums[0];
    for (int byte = 1; byte < QUAD_LEVELS; byte++)
        total = x_fma(p, sums[byte], x_const(p, FRIT_F32, (scalar){.f = ldexp(1, -shifts[byte])}),
                      total);
    return total;
}

static void add_run(const packed_writer *w, place input, const array *run_sums, const expr *column,
                    const expr *k, const expr *total) {
    pool *p = w->pool;
    const packed_product *f = &w->form;
    const expr *row = i_scale(p, w->row, input.row_stride);
    const expr *sum = sum_of_run(w, input.array, row, column, k), *next = total;
    const expr *of_input = packed_load(w, run_sums, i_div(p, i_add(p, row, k), f->run));
    if (f->zero)
        sum = x_fma(p, x_unary(p, OP_NEG, packed_at(w, f->zero, column, k)), of_input, sum);
    if (f->offset)
        next = x_fma(p, packed_at(w, f->offset, column, k), of_input, next);
    body_assign(w->m->body, total, x_fma(p, packed_at(w, f->scale, column, k), sum, next));
}

void emit_row_by_row(const packed_writer *w) {
    pool *p = w->pool;
    body *b = w->m->body;
    int lanes = w->m->lanes, vectors = INTERLEAVED_ROWS / lanes;
    place input = packed_copy_input(w, w->form.input, FRIT_F32);
    const array *run_sums =
        packed_sum_runs(w, input.array, i_scale(p, w->rows.count, input.row_stride), w->form.run);
    body_pass(b, "decode the weights for each row");
    const expr *first = i_scale(p, packed_loop(w, VAR_BAND, packed_bands(w), 1), INTERLEAVED_ROWS);
    packed_each_row(w);
    const expr *totals[INTERLEAVED_ROWS];
    for (int v = 0; v < vectors; v++)
        totals[v] = body_local(b, x_number(p, FRIT_F32, 0), true);
    const expr *block = packed_loop(w, VAR_BLOCK, i_const(p, w->depth / BLOCK_LEVELS), 1);
    packed_prefetch(w, first, block);
    for (int v = 0; v < vectors; v++)
        for (int k = 0; k < BLOCK_LEVELS; k += w->form.run)
            add_run(w, input, run_sums, i_offset(p, first, (int64_t)v * lanes),
                    i_mix(p, i_const(p, k), BLOCK_LEVELS, block), totals[v]);
    body_close(b);
    for (int v = 0; v < vectors; v++)
        body_store(b, w->to.array, packed_result(w, w->row, i_offset(p, first, (int64_t)v * lanes)),
                   totals[v], x_bool(p, true));
    for (int open = 3; open > 0; open--)
        body_close(b);
}

// The input as S_PRODUCT reads it: where it lies, if its rows are plain runs of memory.
static place rows_of_input(const packed_writer *w) {
    pool *p = w->pool;
    const expr *e = w->form.input, *vars[MAX_VARS] = {0};
    if (e->kind != X_LOAD || !x_is(e->in[1], 1) || i_stride(e->in[0], w->form.depth) != 1 ||
        i_stride(e->in[0], w->form.row) == IRREGULAR)
        return packed_copy_input(w, e, FRIT_F32);
    vars[w->form.depth] = vars[w->form.row] = i_const(p, 0);
    return (place){e->array, rewrite(&(rewriter){.pool = p, .vars = vars}, e->in[0]),
                   i_stride(e->in[0], w->form.row), 1};
}

// Decodes `bands` by `blocks` of weights, from the band and the block that are given.
static void decode_panel(const packed_writer *w, place panel, const expr *first_band,
                         const expr *bands, const expr *first_block, const expr *blocks) {
    pool *p = w->pool;
    body *b = w->m->body;
    int lanes = w->m->lanes;
    body_pass(b, "decode a panel of weights");
    const expr *band = packed_loop(w, VAR_BAND, bands, 1),
               *block = packed_loop(w, VAR_BLOCK, blocks, 1);
    const expr *vector = packed_loop(w, VAR_VECTOR, i_const(p, INTERLEAVED_ROWS / lanes), 1);
    const expr *within = i_mix(p, i_scale(p, vector, lanes), INTERLEAVED_ROWS, band);
    const expr *column = i_mix(p, within, INTERLEAVED_ROWS, first_band);
    for (int j = 0; j < BLOCK_LEVELS; j++) {
        const expr *k = i_mix(p, i_const(p, j), BLOCK_LEVELS, block);
        body_store(b, panel.array,
                   i_mix(p, i_add(p, within, i_lane(p, lanes)), panel.row_stride, k),
                   packed_at(w, w->form.weight, column, i_mix(p, k, BLOCK_LEVELS, first_block)),
                   x_bool(p, true));
    }
    for (int open = 4; open > 0; open--)
        body_close(b);
}

// A panel that is not full width goes a vector at a time.
static void multiply_panel(const packed_writer *w, stmt tile, const expr *bands) {
    pool *p = w->pool;
    body *b = w->m->body;
    int64_t width = tile.panel.row_stride;
    if (w->columns.multiple % width == 0 && !w->m->general) {
        body_add(b, &tile);
        return;
    }
    const expr *columns = i_scale(p, bands, INTERLEAVED_ROWS);
    const expr *is_full = x_binary(p, OP_EQ, columns, i_const(p, width));
    body_if(b, is_full);
    body_add(b, &tile);
    body_close(b);
    body_if(b, x_unary(p, OP_NOT, is_full));
    const expr *column = packed_loop(w, VAR_VECTOR, columns, w->m->lanes);
    tile.to.index = i_add(p, tile.to.index, column);
    tile.panel.index = column;
    tile.vectors = 1;
    tile.tile_rows = NARROW_ROWS;
    body_add(b, &tile);
    body_close(b);
    body_close(b);
}

// What is left of `count` from `first` on, but no more than `most`.
static const expr *piece(pool *p, const expr *count, const expr *first, int64_t most) {
    return x_binary(p, OP_MIN, i_mix(p, count, -1, first), i_const(p, most));
}

void emit_with_panels(const packed_writer *w) {
    pool *p = w->pool;
    body *b = w->m->body;
    int64_t width = (int64_t)w->how->vectors * w->m->lanes, all_blocks = w->depth / BLOCK_LEVELS;
    int64_t deepest = ceil_div(all_blocks, ceil_div(all_blocks, w->how->panel_blocks));
    stmt tile = {S_PRODUCT,
                 .to = w->to,
                 .from = rows_of_input(w),
                 .rows = w->rows.count,
                 .panel = {body_scratch(b, FRIT_F32, deepest * BLOCK_LEVELS * width), i_const(p, 0),
                           width, 1},
                 .tile_rows = TILE_ROWS,
                 .vectors = w->how->vectors};
    const expr *band = packed_loop(w, VAR_COLUMNS, packed_bands(w), width / INTERLEAVED_ROWS);
    const expr *block = packed_loop(w, VAR_PANEL, i_const(p, all_blocks), deepest);
    const expr *bands = piece(p, packed_bands(w), band, width / INTERLEAVED_ROWS);
    const expr *blocks = piece(p, i_const(p, all_blocks), block, deepest);
    decode_panel(w, tile.panel, band, bands, block, blocks);
    tile.to.index = i_mix(p, tile.to.index, INTERLEAVED_ROWS, band);
    tile.from.index = i_mix(p, tile.from.index, BLOCK_LEVELS, block);
    tile.depth = i_scale(p, blocks, BLOCK_LEVELS);
    tile.guard = x_binary(p, OP_LT, i_const(p, 0), block);
    multiply_panel(w, tile, bands);
    body_close(b);
    body_close(b);
}

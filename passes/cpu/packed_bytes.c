// The input is copied to scratch as bytes and read back as quads, each of which goes to every lane.
#include "passes/cpu/packed_bytes.h"

#include "base/integer.h"

enum { MOST_VECTORS = 2 * TILE_VECTORS };

typedef struct byte_input {
    const array *quads;
    int64_t stride; // between rows, in bytes
    // These have an element for each run, with the rows as far apart.
    const array *scales;
    const array *starts; // minus the weights' zero times the run's sum, if that zero is a constant
    const array *sums;   // or else, if it is needed, the sum times its scale
} byte_input;

static byte_input input_as_quads(const packed_writer *w) {
    place copy = packed_copy_input(w, w->form.input_level, FRIT_I8);
    array *quads = body_scratch(w->m->body, FRIT_I32, copy.array->count / QUAD_LEVELS);
    quads->overlay = copy.array;
    return (byte_input){quads, copy.row_stride};
}

static const expr *input_quad(const packed_writer *w, const byte_input *x, const expr *row,
                              const expr *k) {
    pool *p = w->pool;
    return packed_load(w, x->quads, i_div(p, i_mix(p, k, x->stride, row), QUAD_LEVELS));
}

static const array *sums_of_levels(const packed_writer *w, const byte_input *x) {
    pool *p = w->pool;
    body *b = w->m->body;
    const expr *count = i_scale(p, w->rows.count, x->stride / QUAD_LEVELS);
    array *of_quads = body_scratch(b, FRIT_I32, count->high + 2 * (int64_t)CACHE_LINE);
    body_pass(b, "sum the input's quads");
    const expr *at =
        i_add(p, packed_loop(w, VAR_ELEMENT, count, w->m->lanes), i_lane(p, w->m->lanes));
    const expr *ones = x_number(p, FRIT_I32, 0x01010101), *none = x_number(p, FRIT_I32, 0);
    body_store(b, of_quads, at, x_dot(p, ones, packed_load(w, x->quads, at), none),
               x_bool(p, true));
    body_close(b);
    body_close(b);
    return packed_sum_runs(w, of_quads, count, w->form.run / QUAD_LEVELS);
}

static const array *add_line(const packed_writer *w, nest *n, const expr *at, const expr *value) {
    array *to = body_scratch(w->m->body, value->dtype, at->high + 1);
    vec_push(w->pool->arena, &n->lines,
             (line){.to = to, .index = at, .value = value, .combine = OP_COUNT});
    return to;
}

static bool has_whole_zero(const packed_product *f) {
    return f->zero && !f->offset && f->zero->kind == X_CONST && f->zero->value.f >= 0 &&
           f->zero->value.f <= UINT8_MAX && f->zero->value.f == (int)f->zero->value.f;
}

static void describe_runs(const packed_writer *w, byte_input *x) {
    pool *p = w->pool;
    const packed_product *f = &w->form;
    range runs = range_of(p, w->depth / f->run);
    const expr *run = range_var(p, f->depth, runs), *at = i_mix(p, run, x->stride / f->run, w->row);
    const expr *scale = x_substitute(p, f->input_scale, f->depth, i_scale(p, run, f->run));
    const expr *sum = packed_load(w, sums_of_levels(w, x), at);
    nest n = {.comment = "the scale and the sum of each run"};
    x->scales = add_line(w, &n, at, scale);
    if (has_whole_zero(f))
        x->starts = add_line(
            w, &n, at, x_binary(p, OP_MUL, sum, x_number(p, FRIT_I32, -(int)f->zero->value.f)));
    else if (f->zero || f->offset)
        x->sums = add_line(w, &n, at, x_binary(p, OP_MUL, x_cast(p, FRIT_F32, sum), scale));
    if (w->row->kind == X_VAR)
        nest_loop(&n, f->row, w->rows);
    nest_loop(&n, f->depth, runs);
    nest_emit(w->m, &n);
}

// What each unit of the input adds to a result, whatever the level is.
static const expr *weight_of_level_0(const packed_writer *w) {
    const packed_product *f = &w->form;
    if (!f->zero)
        return f->offset;
    const expr *e = x_binary(w->pool, OP_MUL, f->scale, x_unary(w->pool, OP_NEG, f->zero));
    return f->offset ? x_binary(w->pool, OP_ADD, e, f->offset) : e;
}

// Some rows by some vectors of columns, whose sums are independent of each other.
typedef struct patch {
    const expr *row, *column;
    int rows, vectors;
    const expr *totals[ROWS_IN_FLIGHT * MOST_VECTORS];
} patch;

static const expr *row_in(const packed_writer *w, const patch *at, int i) {
    return i_offset(w->pool, at->row, i / at->vectors);
}

static const expr *column_in(const packed_writer *w, const patch *at, int i) {
    return i_offset(w->pool, at->column, (int64_t)(i % at->vectors) * w->m->lanes);
}

// Adds the products of the run from `k` to the totals. The sums take turns, as each waits for
// itself.
static void add_run(const packed_writer *w, const byte_input *x, patch *at, const expr *k) {
    pool *p = w->pool;
    const packed_product *f = &w->form;
    int count = at->rows * at->vectors;
    const expr *runs[COUNT_OF(at->totals)], *sums[COUNT_OF(at->totals)];
    for (int i = 0; i < count; i++) {
        runs[i] = i_div(p, i_mix(p, k, x->stride, row_in(w, at, i)), f->run);
        sums[i] = x->starts ? packed_load(w, x->starts, runs[i]) : x_number(p, FRIT_I32, 0);
    }
    for (int j = 0; j < f->run; j += QUAD_LEVELS)
        for (int i = 0; i < count; i++) {
            const expr *weights = packed_at(w, f->word, column_in(w, at, i), i_offset(p, k, j));
            const expr *input = input_quad(w, x, row_in(w, at, i), i_offset(p, k, j));
            sums[i] = body_let(w->m->body, x_dot(p, weights, input, sums[i]));
        }
    for (int i = 0; i < count; i++) {
        const expr *column = column_in(w, at, i), *total = at->totals[i];
        if (x->sums)
            total = x_fma(p, packed_at(w, weight_of_level_0(w), column, k),
                          packed_load(w, x->sums, runs[i]), total);
        const expr *scale = x_binary(p, OP_MUL, packed_at(w, f->scale, column, k),
                                     packed_load(w, x->scales, runs[i]));
        at->totals[i] = x_fma(p, x_cast(p, FRIT_F32, sums[i]), scale, total);
    }
}

// Adds a block's products to the results, for the rows from `begin` to `end`, a patch at a time.
static void add_block(const packed_writer *w, const byte_input *x, patch at, const expr *block,
                      const expr *begin, const expr *end) {
    pool *p = w->pool;
    body *b = w->m->body;
    at.row = i_var(p, VAR_ROWS, w->rows.most);
    body_for(b, at.row, begin, end, at.rows);
    body_set_changing(b, w->to.array, true);
    for (int i = 0; i < at.rows * at.vectors; i++)
        at.totals[i] =
            packed_load(w, w->to.array, packed_result(w, row_in(w, &at, i), column_in(w, &at, i)));
    for (int k = 0; k < BLOCK_LEVELS; k += w->form.run)
        add_run(w, x, &at, i_mix(p, i_const(p, k), BLOCK_LEVELS, block));
    for (int i = 0; i < at.rows * at.vectors; i++)
        body_store(b, w->to.array, packed_result(w, row_in(w, &at, i), column_in(w, &at, i)),
                   at.totals[i], x_bool(p, true));
    body_set_changing(b, w->to.array, false);
    body_close(b);
}

// Opens a loop over groups of `size` bands, and returns the first column of one. With a size of 1,
// it takes only those that groups of `usual` leave over.
static const expr *open_bands(const packed_writer *w, int size, int usual) {
    pool *p = w->pool;
    const expr *bands = packed_bands(w), *whole = i_scale(p, i_div(p, bands, usual), usual);
    const expr *band = i_var(p, VAR_BAND, max64(bands->high, 1));
    body_for(w->m->body, band, size == usual ? i_const(p, 0) : whole, size == usual ? whole : bands,
             size);
    return i_scale(p, band, INTERLEAVED_ROWS);
}

typedef void band_emitter(const packed_writer *w, const byte_input *x, const expr *column,
                          int bands);

static void emit_bands(const packed_writer *w, const byte_input *x, band_emitter *emit) {
    int64_t width = round_up((int64_t)w->how->vectors * w->m->lanes, INTERLEAVED_ROWS);
    int usual = (int)(width / INTERLEAVED_ROWS);
    body_pass(w->m->body, "multiply bytes");
    if (packed_bands(w)->high >= usual) {
        emit(w, x, open_bands(w, usual, usual), usual);
        body_close(w->m->body);
    }
    if (usual > 1 && (w->columns.multiple % width || w->m->general)) {
        emit(w, x, open_bands(w, 1, usual), 1);
        body_close(w->m->body);
    }
    body_close(w->m->body);
}

// Opens a loop over the registers' worths of columns in some bands, and moves `column` with it.
// Returns the vectors in one.
static int open_vectors(const packed_writer *w, const expr **column, int bands) {
    int all = bands * INTERLEAVED_ROWS / w->m->lanes, vectors = (int)min64(w->how->vectors, all);
    if (all == vectors)
        body_pass(w->m->body, NULL);
    else
        *column = i_mix(w->pool, *column, (int64_t)vectors * w->m->lanes,
                        packed_loop(w, VAR_VECTOR, i_const(w->pool, all / vectors), 1));
    return vectors;
}

static void scaled_bands(const packed_writer *w, const byte_input *x, const expr *column,
                         int bands) {
    pool *p = w->pool;
    body *b = w->m->body;
    packed_each_row(w);
    for (int64_t at = 0; at < (int64_t)bands * INTERLEAVED_ROWS; at += w->m->lanes)
        body_store(b, w->to.array, packed_result(w, w->row, i_offset(p, column, at)),
                   x_number(p, FRIT_F32, 0), x_bool(p, true));
    body_close(b);
    const expr *block = packed_loop(w, VAR_BLOCK, i_const(p, w->depth / BLOCK_LEVELS), 1);
    for (int64_t band = 0; band < bands; band++)
        packed_prefetch(w, i_offset(p, column, band * INTERLEAVED_ROWS), block);
    int vectors = open_vectors(w, &column, bands);
    int rows = w->m->target->has_byte_dot && w->rows.most >= ROWS_IN_FLIGHT ? ROWS_IN_FLIGHT : 1;
    const expr *whole = i_scale(p, i_div(p, w->rows.count, rows), rows);
    add_block(w, x, (patch){.column = column, .rows = rows, .vectors = vectors}, block,
              i_const(p, 0), whole);
    if (whole != w->rows.count)
        add_block(w, x, (patch){.column = column, .rows = 1, .vectors = vectors}, block, whole,
                  w->rows.count);
    body_close(b);
    body_close(b);
}

void emit_scaled_bytes(const packed_writer *w) {
    byte_input x = input_as_quads(w);
    describe_runs(w, &x);
    emit_bands(w, &x, scaled_bands);
}

// The last tile may take rows past the end. Scratch has room for them, and nothing reads the
// results.
static void integer_bands(const packed_writer *w, const byte_input *x, const expr *column,
                          int bands) {
    pool *p = w->pool;
    body *b = w->m->body;
    int vectors = open_vectors(w, &column, bands);
    int64_t most = w->m->target->has_byte_dot ? TILE_ROWS : TILE_ROWS / 2;
    int64_t height = w->rows.most <= TILE_ROWS ? min64(w->rows.most, most) : most;
    const expr *row = packed_loop(w, VAR_ROWS, w->rows.count, height),
               *sums[TILE_ROWS][MOST_VECTORS];
    for (int r = 0; r < height; r++)
        for (int v = 0; v < vectors; v++)
            sums[r][v] = body_local(b, x_number(p, FRIT_I32, 0), true);
    const expr *k =
        i_scale(p, packed_loop(w, VAR_BLOCK, i_const(p, w->depth / QUAD_LEVELS), 1), QUAD_LEVELS);
    for (int r = 0; r < height; r++)
        for (int64_t v = 0; v < vectors; v++)
            body_assign(b, sums[r][v],
                        x_dot(p,
                              packed_at(w, w->form.word, i_offset(p, column, v * w->m->lanes), k),
                              input_quad(w, x, i_offset(p, row, r), k), sums[r][v]));
    body_close(b);
    for (int r = 0; r < height; r++)
        for (int64_t v = 0; v < vectors; v++)
            body_store(b, w->to.array,
                       packed_result(w, i_offset(p, row, r), i_offset(p, column, v * w->m->lanes)),
                       sums[r][v], x_bool(p, true));
    body_close(b);
    body_close(b);
}

// A block that says what the register tiles do, if the words lie as a matrix instruction needs
// them.
static stmt described_product(const packed_writer *w, const byte_input *x) {
    pool *p = w->pool;
    int64_t quads = w->depth / QUAD_LEVELS;
    const expr *vars[MAX_VARS] = {0}, *bands = packed_bands(w);
    vars[w->form.column] = i_scale(p, i_var(p, VAR_BAND, max64(bands->high, 1)), INTERLEAVED_ROWS);
    vars[w->form.depth] = i_scale(p, i_var(p, VAR_BLOCK, quads), QUAD_LEVELS);
    const expr *word = rewrite(&(rewriter){.pool = p, .vars = vars}, w->form.word);
    if (word->kind != X_LOAD || quads % INTERLEAVED_ROWS || w->rows.most < MATRIX_ROWS / 4 ||
        i_stride(word->in[0], VAR_BLOCK) != INTERLEAVED_ROWS ||
        i_stride(word->in[0], VAR_BAND) == IRREGULAR)
        return (stmt){S_BLOCK};
    const expr *zero = i_const(p, 0);
    const expr *first =
        x_substitute(p, x_substitute(p, word->in[0], VAR_BAND, zero), VAR_BLOCK, zero);
    return (stmt){S_BLOCK,
                  .to = w->to,
                  .from = {x->quads, zero, x->stride / QUAD_LEVELS, 1},
                  .panel = {word->array, first, INTERLEAVED_ROWS, i_stride(word->in[0], VAR_BAND)},
                  .rows = w->rows.count,
                  .columns = i_scale(p, bands, INTERLEAVED_ROWS),
                  .depth = i_const(p, quads)};
}

void emit_integer_tiles(const packed_writer *w) {
    byte_input x = input_as_quads(w);
    stmt whole = w->m->target->has_byte_tiles ? described_product(w, &x) : (stmt){S_BLOCK};
    body_block(w->m->body, &whole);
    emit_bands(w, &x, integer_bands);
    body_close(w->m->body);
}

// With the sheet in scratch as [column][row], all three roles are plain register tiles:
//
//     opens      sheet[column][row]  = sum over d of keys[column][d] * queries[d][row]
//     closes     sums[d][row]       += sum over columns of values[column][d] * sheet[column][row]
//     crosses    sums[column][d]    += sum over rows of sheet[column][row] * other[row][d]
//
// A factor with rows is packed once for each strip, and one with columns once for each task.
#include "passes/cpu/chain_product.h"

#include "base/integer.h"
#include "ir/loop/index.h"

int64_t chain_pitch(const tiling *t) {
    return round_up(t->schedule->size[t->schedule->strip], t->m.lanes);
}

static range range_in(const chain_multiplier *w, int v) {
    return tile_range(w->tiling, w->stage, v);
}

// A tile has one point of the batch, or none if a limit says so. Returns how many loops that takes.
static int open_batch(const chain_multiplier *w) {
    const tiling *t = w->tiling;
    int open = 0;
    each_bit (v, (BIT(t->group->rank) - 1) & ~BIT(t->schedule->strip)) {
        range r = range_in(w, v);
        if (r.most > 1)
            body_for(t->m.body, range_var(t->m.pool, v, r), i_const(t->m.pool, 0), r.count, 1);
        open += r.most > 1;
    }
    return open;
}

// to[outer][inner] = value, over the ranges that the tiling has now.
static void fill(const chain_multiplier *w, const char *comment, place to, int outer, int inner,
                 const expr *value) {
    machine *m = &w->tiling->m;
    pool *p = m->pool;
    const expr *index = i_mix(p, range_var(p, inner, range_in(w, inner)), to.row_stride,
                              range_var(p, outer, range_in(w, outer)));
    nest n = nest_of_store(p, comment, to.array, i_add(p, to.index, index),
                           localise(localiser_new(w->tiling, w->stage), value));
    nest_loop(&n, outer, range_in(w, outer));
    nest_loop(&n, inner, range_in(w, inner));
    nest_emit(m, &n);
}

// The same, outside the loops of open_batch.
static void fill_in_batch(const chain_multiplier *w, const char *comment, place to, int outer,
                          int inner, const expr *value) {
    int open = open_batch(w);
    fill(w, comment, to, outer, inner, value);
    while (open--)
        body_close(w->tiling->m.body);
}

// Zeroes `width` elements in each of `lines` rows.
static void clear(const chain_multiplier *w, const char *comment, place to, range lines,
                  int64_t width) {
    machine *m = &w->tiling->m;
    pool *p = m->pool;
    int outer = w->shape.last - 1, inner = w->shape.last;
    const expr *index = i_mix(p, i_var(p, inner, width), to.row_stride, range_var(p, outer, lines));
    nest n = nest_of_store(p, comment, to.array, i_add(p, to.index, index),
                           x_number(p, to.array->dtype, 0));
    nest_loop(&n, outer, lines);
    nest_loop(&n, inner, range_of(p, width));
    nest_emit(m, &n);
}

// Register tiles multiply the rest of the last vector too. What scratch held before may read as
// subnormal, which is very slow.
static void clear_padding(const chain_multiplier *w, range lines, range across) {
    machine *m = &w->tiling->m;
    pool *p = m->pool;
    if (across.multiple % m->lanes == 0 && !m->general)
        return;
    place last = w->panel;
    last.index = i_scale(p, i_div(p, across.count, m->lanes), m->lanes);
    body_if(m->body, x_binary(p, OP_LT, last.index, across.count));
    clear(w, "clear the panel's padding", last, lines, m->lanes);
    body_close(m->body);
}

static place new_matrix(const chain_multiplier *w, int64_t rows, int64_t pitch) {
    machine *m = &w->tiling->m;
    return (place){body_scratch(m->body, w->shape.panel->dtype, rows * pitch), i_const(m->pool, 0),
                   pitch, 1};
}

// Where the block at hand has the array that `load` reads, or the stage writes.
static place in_scratch(const chain_multiplier *w, const array *a, bool by_columns) {
    pool *p = w->tiling->m.pool;
    const scratch_array *kept = tile_scratch(w->tiling, a);
    int64_t pitch = chain_pitch(w->tiling);
    bool is_whole = by_columns && !kept->is_one_block && w->tiling->block.origin;
    return (place){kept->scratch,
                   i_scale(p, is_whole ? w->tiling->block.origin : i_const(p, 0), pitch), pitch, 1};
}

chain_multiplier multiplier_start_task(tiling *t, const stage *s, const product_choice *how) {
    chain_multiplier w = {t, s, chain_product_of(t->group, s), how};
    int strip = t->schedule->strip, last = w.shape.last, column = last - 1;
    int64_t width = round_up(s->extent[last], t->m.lanes);
    if (w.shape.role == CROSSES) {
        w.panel = new_matrix(&w, t->schedule->size[strip], width);
        w.sums = new_matrix(&w, s->extent[column] + NARROW_ROWS, width);
        clear(&w, "start the sums over rows", w.sums, range_in(&w, column), width);
        return w;
    }
    if (w.shape.role == OPENS)
        w.panel = new_matrix(&w, s->extent[last], chain_pitch(t));
    if (!how->packs_rows)
        return w;
    w.packs_each_block = t->schedule->span[strip] == t->schedule->size[strip];
    w.rows = new_matrix(&w, w.packs_each_block ? t->schedule->block : s->extent[column], width);
    if (!w.packs_each_block)
        fill_in_batch(&w, "pack the columns", w.rows, column, last, w.shape.broadcast);
    return w;
}

void multiplier_start_strip(chain_multiplier *w) {
    const tiling *t = w->tiling;
    int strip = t->schedule->strip, last = w->shape.last;
    if (w->shape.role == CLOSES) {
        const scratch_array *kept = tile_scratch(t, w->shape.panel->array);
        w->panel = in_scratch(w, w->shape.panel->array, false);
        clear_padding(
            w, kept->is_one_block ? range_of(t->m.pool, t->schedule->block) : range_in(w, last - 1),
            range_in(w, strip));
        return;
    }
    int outer = w->shape.role == OPENS ? last : strip,
        inner = w->shape.role == OPENS ? strip : last;
    clear_padding(w, range_in(w, outer), range_in(w, inner));
    fill_in_batch(w, "pack the panel", w->panel, outer, inner, w->shape.panel);
}

void multiplier_start_pass(const chain_multiplier *w) {
    if (w->shape.role == CLOSES)
        clear(w, "start the sums", in_scratch(w, w->stage->array, false),
              range_in(w, w->shape.last), chain_pitch(w->tiling));
}

// The block's part of the factor that has columns, as [column][last].
static place block_of_columns(const chain_multiplier *w) {
    const tiling *t = w->tiling;
    pool *p = t->m.pool;
    int last = w->shape.last, column = last - 1;
    place at = w->rows;
    if (w->packs_each_block) {
        fill(w, "pack the columns", at, column, last, w->shape.broadcast);
    } else if (w->how->packs_rows) {
        at.index = i_scale(p, t->block.origin, at.row_stride);
    } else {
        const expr *load = localise(localiser_new(t, w->stage), w->shape.broadcast);
        const expr *first = x_substitute(p, load->in[0], column, i_const(p, 0));
        const expr *given = w->shape.broadcast->in[0];
        at = (place){load->array, x_substitute(p, first, last, i_const(p, 0)),
                     i_stride(given, column), i_stride(given, last)};
    }
    return at;
}

static void add_columns(machine *m, stmt tile, const expr *begin, const expr *end, int vectors) {
    pool *p = m->pool;
    const expr *at = i_var(p, VAR_COLUMNS, max64(end->high, 1));
    body_for(m->body, at, begin, end, (int64_t)vectors * m->lanes);
    tile.to.index = i_add(p, tile.to.index, at);
    tile.panel.index = i_add(p, tile.panel.index, at);
    tile.tile_rows = vectors == 1 ? NARROW_ROWS : tile.tile_rows;
    tile.vectors = vectors;
    body_add(m->body, &tile);
    body_close(m->body);
}

static void add_register_tiles(machine *m, stmt tile, range across) {
    pool *p = m->pool;
    int64_t width = (int64_t)tile.vectors * m->lanes;
    const expr *padded =
        i_scale(p, i_div(p, i_offset(p, across.count, m->lanes - 1), m->lanes), m->lanes);
    const expr *middle = i_scale(p, i_div(p, padded, width), width);
    add_columns(m, tile, i_const(p, 0), middle, tile.vectors);
    if (padded->kind == X_CONST && padded != middle)
        add_columns(m, tile, middle, padded, (int)((padded->value.i - middle->value.i) / m->lanes));
    else if (padded->kind != X_CONST && tile.vectors > 1 && (across.multiple % width || m->general))
        add_columns(m, tile, middle, padded, 1);
}

void multiplier_add_block(const chain_multiplier *w) {
    tiling *t = w->tiling;
    pool *p = t->m.pool;
    int last = w->shape.last, open = open_batch(w);
    range rows = range_in(w, t->schedule->strip), columns = range_in(w, last - 1),
          across = range_in(w, last);
    stmt tile = {S_PRODUCT,
                 .guard = x_bool(p, w->shape.role != OPENS),
                 .panel = w->panel,
                 .rows = columns.count,
                 .tile_rows = w->how->tile_rows,
                 .vectors = w->how->vectors};
    if (w->shape.role == OPENS) {
        tile.from = block_of_columns(w);
        tile.to = in_scratch(w, w->stage->array, true);
        tile.depth = across.count;
    } else if (w->shape.role == CLOSES) {
        place from = block_of_columns(w);
        tile.from = (place){from.array, from.index, from.column_stride, from.row_stride};
        tile.panel = in_scratch(w, w->shape.panel->array, true);
        tile.to = in_scratch(w, w->stage->array, false);
        tile.rows = across.count;
        tile.depth = columns.count;
    } else {
        tile.from = in_scratch(w, w->shape.broadcast->array, true);
        tile.to = w->sums;
        tile.to.index = i_scale(p, t->block.origin, w->sums.row_stride);
        tile.depth = rows.count;
    }
    add_register_tiles(&t->m, tile, w->shape.role == CROSSES ? across : rows);
    while (open--)
        body_close(t->m.body);
}

void multiplier_end_task(const chain_multiplier *w, const partial *part) {
    if (w->shape.role != CROSSES)
        return;
    tiling *t = w->tiling;
    pool *p = t->m.pool;
    const stage *s = w->stage;
    int last = w->shape.last;
    const expr *index = localise(localiser_new(t, s), s->results.at[0].index);
    const expr *kept = i_mix(p, range_var(p, last, range_in(w, last)), w->sums.row_stride,
                             range_var(p, last - 1, range_in(w, last - 1)));
    nest n = nest_of_store(p, "store the sums over rows", part ? part->array : s->array,
                           part ? i_add(p, index, part->offset) : index,
                           x_load(p, w->sums.array, kept, x_bool(p, true)));
    each_bit (v, stage_vars(s) & ~s->along)
        nest_loop(&n, v, range_in(w, v));
    nest_emit(&t->m, &n);
}

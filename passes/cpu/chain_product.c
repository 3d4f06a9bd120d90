// All three roles are plain register tiles. The last index of a result runs across the lanes:
//
//     opens      sheet[column][row] = sum over d of keys[column][d] * queries[d][row]
//     closes     sums[d][row]      += sum over columns of values[column][d] * sheet[column][row]
//     crosses    sums[column][d]   += sum over rows of sheet[column][row] * other[row][d]
//
// The first two may be turned, so that rows go down the tile instead. A factor with rows is packed
// once for each strip, and one with columns once for each task.
#include "passes/cpu/chain_product.h"

#include "base/integer.h"
#include "ir/loop/index.h"

static bool is_read_in_later_pass(const tiling *t, int writer) {
    const group *g = t->group;
    for (int i = writer + 1; i < g->stages.count; i++)
        if (t->schedule->pass_of[i] != t->schedule->pass_of[writer] &&
            stage_address(g->stages.at[i], g->stages.at[writer]->array))
            return true;
    return false;
}

// Arrays have room for whole register tiles.
void place_chain_arrays(tiling *t) {
    const group *g = t->group;
    const cpu_schedule *schedule = t->schedule;
    for (int i = 0; i < g->stages.count; i++) {
        const stage *s = g->stages.at[i];
        if (!group_has_columns(g, s) || !group_is_private(g, s->array) || s->kind == STAGE_REDUCE)
            continue;
        bool closes = s->along == BIT(g->rank);
        bool is_one_block = !closes && !is_read_in_later_pass(t, i);
        bool turned = closes
                          ? chain_is_turned(g, s, &schedule->sweeps[schedule->sweep_of[i]].product)
                          : schedule->columns_across;
        int other = g->rank + closes;
        int64_t rows = schedule->size[schedule->strip];
        int64_t others = is_one_block ? schedule->block : s->extent[other];
        int64_t pitch = round_up(turned ? others : rows, t->m.lanes), strides[MAX_STAGE_VARS];
        for (int v = 0; v < s->var_count; v++) // the batch stays at 0
            strides[v] = v == (turned ? other : schedule->strip) ? 1 : pitch;
        int64_t count = ((turned ? rows : others) + NARROW_ROWS) * pitch;
        tile_place(t, s, s->array->dtype, strides, count)->is_one_block = is_one_block;
    }
}

static range range_in(const chain_multiplier *w, int v) {
    return tile_range(w->tiling, w->stage, v);
}

// A tile has one point of the batch, or none if a limit says so. Returns how many loops that takes.
static int open_batch(const chain_multiplier *w) {
    const tiling *t = w->tiling;
    int open = 0;
    each_bit (v, (BIT(t->group->rank) - 1) & ~BIT(w->row)) {
        range r = range_in(w, v);
        if (r.most > 1)
            body_for(t->m.body, range_var(t->m.pool, v, r), i_const(t->m.pool, 0), r.count, 1);
        open += r.most > 1;
    }
    return open;
}

static void close_batch(const chain_multiplier *w, int open) {
    while (open--)
        body_close(w->tiling->m.body);
}

// Scratch for `lines` along `outer`, each of `width` along `inner`.
static chain_matrix new_matrix(const chain_multiplier *w, int outer, int64_t lines, int inner,
                               int64_t width) {
    machine *m = &w->tiling->m;
    int64_t pitch = round_up(width, m->lanes);
    chain_matrix made = {body_scratch(m->body, w->stage->results.at[0].value->dtype, lines * pitch),
                         i_const(m->pool, 0)};
    made.stride[outer] = pitch;
    made.stride[inner] = 1;
    return made;
}

// The part of a matrix with all the columns that the block at hand has.
static chain_matrix at_block(const chain_multiplier *w, chain_matrix whole) {
    const tiling *t = w->tiling;
    if (t->block.origin)
        whole.index = i_mix(t->m.pool, whole.index, whole.stride[w->column], t->block.origin);
    return whole;
}

// Where the block at hand has a private array: the sheet, or sums along the columns.
static chain_matrix in_scratch(const chain_multiplier *w, const array *a) {
    const scratch_array *kept = tile_scratch(w->tiling, a);
    chain_matrix found = {kept->scratch, i_const(w->tiling->m.pool, 0)};
    vec_each (d, &kept->digits)
        found.stride[d->var] = d->scratch_stride;
    return kept->is_one_block ? found : at_block(w, found);
}

// Stores `value` all over two variables of `to`.
static void fill(const chain_multiplier *w, const char *comment, const chain_matrix *to, int outer,
                 range lines, int inner, range line, const expr *value) {
    machine *m = &w->tiling->m;
    pool *p = m->pool;
    const expr *index = i_mix(p, to->index, to->stride[outer], range_var(p, outer, lines));
    nest n = nest_of_store(p, comment, to->array,
                           i_mix(p, index, to->stride[inner], range_var(p, inner, line)), value);
    n.widens_loads = true;
    nest_loop(&n, outer, lines);
    nest_loop(&n, inner, line);
    nest_emit(m, &n);
}

static void pack(const chain_multiplier *w, const char *comment, const chain_matrix *to, int side,
                 const expr *factor) {
    fill(w, comment, to, side, range_in(w, side), w->last, range_in(w, w->last),
         localise(localiser_new(w->tiling, w->stage), factor));
}

// Zeroes `width` elements across the lanes, in each of `lines`.
static void clear(const chain_multiplier *w, const char *comment, const chain_matrix *to, int outer,
                  range lines, int64_t width) {
    pool *p = w->tiling->m.pool;
    fill(w, comment, to, outer, lines, w->across, range_of(p, width),
         x_number(p, to->array->dtype, 0));
}

// Register tiles multiply the rest of the last vector too. What scratch held before may read as
// subnormal, which is very slow.
static void clear_padding(const chain_multiplier *w, chain_matrix panel, range lines) {
    machine *m = &w->tiling->m;
    pool *p = m->pool;
    range across = range_in(w, w->across);
    if (across.multiple % m->lanes == 0 && !m->general)
        return;
    panel.index = i_scale(p, i_div(p, across.count, m->lanes), m->lanes);
    body_if(m->body, x_binary(p, OP_LT, panel.index, across.count));
    clear(w, "clear the panel's padding", &panel, w->deep, lines, m->lanes);
    body_close(m->body);
}

static void start_columns(chain_multiplier *w) {
    const cpu_schedule *schedule = w->tiling->schedule;
    int64_t width = w->stage->extent[w->last];
    w->packs_each_block = schedule->span[w->row] == schedule->size[w->row];
    int64_t count = w->packs_each_block ? schedule->block : w->stage->extent[w->column];
    w->with_columns = w->across == w->column ? new_matrix(w, w->last, width, w->column, count)
                                             : new_matrix(w, w->column, count, w->last, width);
    if (w->packs_each_block)
        return;
    int open = open_batch(w);
    pack(w, "pack the columns", &w->with_columns, w->column, w->shape.with_columns);
    close_batch(w, open);
}

chain_multiplier multiplier_start_task(tiling *t, const stage *s, const product_choice *how) {
    int row = t->schedule->strip, column = t->group->rank, last = column + 1;
    chain_multiplier w = {t, s, chain_product_of(t->group, s), how, row, column, last};
    bool turned = chain_is_turned(t->group, s, how), crosses = w.shape.role == CROSSES;
    int other = w.shape.role == OPENS ? column : last;
    w.down = crosses ? column : turned ? row : other;
    w.across = crosses || turned ? other : row;
    w.deep = crosses ? row : w.shape.role == OPENS ? last : column;
    int64_t rows = t->schedule->size[row], width = s->extent[last];
    if (w.shape.with_rows)
        w.with_rows = w.across == row ? new_matrix(&w, last, width, row, rows)
                                      : new_matrix(&w, row, rows, last, width);
    if (crosses) {
        w.sums = new_matrix(&w, column, s->extent[column] + NARROW_ROWS, last, width);
        clear(&w, "start the sums over rows", &w.sums, column, range_in(&w, column),
              w.sums.stride[column]);
    } else if (turned ? how->packs_panel : how->packs_rows) {
        start_columns(&w);
    }
    return w;
}

void multiplier_start_strip(const chain_multiplier *w) {
    const tiling *t = w->tiling;
    if (w->shape.with_rows) {
        if (w->down != w->row)
            clear_padding(w, w->with_rows, range_in(w, w->deep));
        int open = open_batch(w);
        pack(w, "pack the rows", &w->with_rows, w->row, w->shape.with_rows);
        close_batch(w, open);
    } else if (w->across == w->row) {
        bool is_one_block = tile_scratch(t, w->shape.sheet->array)->is_one_block;
        clear_padding(w, in_scratch(w, w->shape.sheet->array),
                      is_one_block ? range_of(t->m.pool, t->schedule->block)
                                   : range_in(w, w->column));
    }
}

void multiplier_start_pass(const chain_multiplier *w) {
    if (w->shape.role != CLOSES)
        return;
    chain_matrix sums = in_scratch(w, w->stage->array);
    clear(w, "start the sums", &sums, w->down, range_in(w, w->down), sums.stride[w->down]);
}

// The block's part of the factor that has columns.
static chain_matrix block_of_columns(const chain_multiplier *w) {
    pool *p = w->tiling->m.pool;
    const expr *factor = w->shape.with_columns;
    if (w->packs_each_block) {
        if (w->across == w->column)
            clear_padding(w, w->with_columns, range_in(w, w->deep));
        pack(w, "pack the columns", &w->with_columns, w->column, factor);
        return w->with_columns;
    }
    if (w->with_columns.array)
        return at_block(w, w->with_columns);
    const expr *load = localise(localiser_new(w->tiling, w->stage), factor);
    chain_matrix in_place = {load->array, load->in[0]};
    each_bit (v, BIT(w->column) | BIT(w->last)) {
        in_place.index = x_substitute(p, in_place.index, v, i_const(p, 0));
        in_place.stride[v] = i_stride(factor->in[0], v);
    }
    return in_place;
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
    chain_role role = w->shape.role;
    int open = open_batch(w);
    chain_matrix to = role == CROSSES ? at_block(w, w->sums) : in_scratch(w, w->stage->array);
    chain_matrix first = role == OPENS ? w->with_rows : in_scratch(w, w->shape.sheet->array);
    chain_matrix second = role == CROSSES ? w->with_rows : block_of_columns(w);
    const chain_matrix *panel = w->across == w->row ? &first : &second;
    const chain_matrix *from = w->across == w->row ? &second : &first;
    stmt tile = {S_PRODUCT,
                 .guard = x_bool(w->tiling->m.pool, role != OPENS),
                 .to = {to.array, to.index, to.stride[w->down], 1},
                 .from = {from->array, from->index, from->stride[w->down], from->stride[w->deep]},
                 .panel = {panel->array, panel->index, panel->stride[w->deep], 1},
                 .rows = range_in(w, w->down).count,
                 .depth = range_in(w, w->deep).count,
                 .tile_rows = w->how->tile_rows,
                 .vectors = w->how->vectors};
    if (role == OPENS && w->how->block_depth < w->stage->extent[w->last]) {
        machine *m = &w->tiling->m;
        range depth = range_in(w, w->last);
        const expr *done = i_var(m->pool, VAR_ORIGIN + w->last, depth.most);
        body_for(m->body, done, i_const(m->pool, 0), depth.count, w->how->block_depth);
        tile.from.index = i_mix(m->pool, tile.from.index, tile.from.column_stride, done);
        tile.panel.index = i_mix(m->pool, tile.panel.index, tile.panel.row_stride, done);
        tile.depth = range_part(m, depth, done, w->how->block_depth).count;
        tile.guard = x_binary(m->pool, OP_LT, i_const(m->pool, 0), done);
        open++;
    }
    add_register_tiles(&w->tiling->m, tile, range_in(w, w->across));
    close_batch(w, open);
}

void multiplier_end_task(const chain_multiplier *w, const partial *part) {
    if (w->shape.role != CROSSES)
        return;
    tiling *t = w->tiling;
    pool *p = t->m.pool;
    const stage *s = w->stage;
    const expr *index = localise(localiser_new(t, s), s->results.at[0].index);
    const expr *kept =
        i_mix(p, range_var(p, w->last, range_in(w, w->last)), w->sums.stride[w->column],
              range_var(p, w->column, range_in(w, w->column)));
    nest n = nest_of_store(p, "store the sums over rows", part ? part->array : s->array,
                           part ? i_add(p, index, part->offset) : index,
                           x_load(p, w->sums.array, kept, x_bool(p, true)));
    each_bit (v, stage_vars(s) & ~s->along)
        nest_loop(&n, v, range_in(w, v));
    nest_emit(&t->m, &n);
}

// A contraction's loops within a tile:
//
//     for each block of the sum
//         pack the panel
//         for each chunk of rows
//             pack the chunk, unless it can be read where it lies
//             for each register tile's width of columns
//                 S_PRODUCT
//
// Packing is an ordinary nest, so whatever is inlined into a factor is computed there: a window's
// index and padding, a cast, an activation.
#include "passes/cpu/product.h"

#include "base/integer.h"
#include "ir/loop/index.h"
#include "passes/cpu/packed.h"
#include "passes/cpu/panels.h"

typedef struct packer {
    machine *m;
    product shape;
    product_choice *how;
    range range[MAX_STAGE_VARS]; // of the block or chunk at hand
    int64_t size[MAX_STAGE_VARS];
    int open; // blocks to close
} packer;

// The position along a side, and how many positions there are.
typedef struct flat_side {
    const expr *position, *count;
    int64_t most, multiple;
} flat_side;

static flat_side flatten(const packer *k, const side *s) {
    pool *p = k->m->pool;
    flat_side e = {i_const(p, 0), i_const(p, 1), 1, 1};
    for (int i = 0; i < s->count; i++) {
        range r = k->range[s->var[i]];
        e.position = i_mix(p, e.position, e.most, range_var(p, s->var[i], r));
        e.count = i_mix(p, e.count, e.most, i_offset(p, r.count, -1));
        e.multiple = r.most == 1 ? e.multiple : e.multiple == e.most ? e.most * r.multiple : 1;
        e.most *= r.most;
    }
    return e;
}

// Whether every position up to the count is a real one, which a short inner variable would spoil.
static bool has_no_holes(const packer *k, const side *s) {
    bool ragged = false;
    for (int i = 0; i < s->count; i++) {
        range r = k->range[s->var[i]];
        if (ragged && r.most > 1)
            return false;
        ragged |= !range_is_full(r);
    }
    return true;
}

// Opens a loop over pieces of `v`, and returns where the piece starts. If there is only one piece,
// that takes no loop unless it is wanted `always`.
static const expr *open_pieces(packer *k, int v, int number, int64_t size, bool always) {
    pool *p = k->m->pool;
    range whole = k->range[v];
    if (size >= whole.most && !(always && whole.most > 1))
        return i_const(p, 0);
    size = min64(size, whole.most);
    const expr *origin = i_var(p, number, whole.most);
    body_for_pieces(k->m->body, origin, i_const(p, 0), whole.count, size);
    k->open++;
    k->range[v] = range_part(k->m, whole, origin, size);
    k->size[v] = size;
    const expr *at = i_add(p, origin, range_var(p, v, k->range[v]));
    k->shape.panel = x_substitute(p, k->shape.panel, v, at);
    k->shape.broadcast = x_substitute(p, k->shape.broadcast, v, at);
    return origin;
}

static const expr *at_start(pool *p, const expr *index, uint64_t vars) {
    const expr *zeros[MAX_VARS] = {0};
    each_bit (v, vars)
        zeros[v] = i_const(p, 0);
    return rewrite(&(rewriter){.pool = p, .vars = zeros}, index);
}

// Elements between rows: whole vectors, and an odd number of cache lines so that rows use all sets.
static int64_t pitch(const machine *m, int64_t count, frit_dtype dtype) {
    int64_t line = CACHE_LINE / dtype_size(dtype), padded = round_up(count, m->lanes);
    return padded > 4 * line ||
                   (padded > 2 * (int64_t)m->lanes && padded > line && m->target->vector_bytes < 64)
               ? (ceil_div(padded, line) | 1) * line
               : padded;
}

static const expr *whole_vectors(const machine *m, const expr *count) {
    pool *p = m->pool;
    return i_scale(p, i_div(p, i_offset(p, count, m->lanes - 1), m->lanes), m->lanes);
}

// Copies `factor` into scratch as [outer][inner], and returns that with outer as its rows.
static place pack(packer *k, const char *comment, const expr *factor, const side *outer,
                  const side *inner) {
    pool *p = k->m->pool;
    flat_side rows = flatten(k, outer), columns = flatten(k, inner);
    int64_t stride = pitch(k->m, columns.most, factor->dtype);
    array *packed = body_scratch(k->m->body, factor->dtype, rows.most * stride + k->m->lanes);
    nest n = nest_of_store(p, comment, packed, i_mix(p, columns.position, stride, rows.position),
                           factor);
    n.lines.at[0].overrun = true;
    each_bit (v, outer->mask | inner->mask)
        nest_loop(&n, v, k->range[v]);
    nest_emit(k->m, &n);
    return (place){packed, i_const(p, 0), stride, 1};
}

static place panel_place(packer *k) {
    const product *shape = &k->shape;
    const expr *factor = shape->panel;
    if (k->how->prepacked) {
        int64_t line = line_elements(factor->dtype);
        return (place){factor->array,
                       at_start(k->m->pool, factor->in[0], shape->depth.mask | shape->columns.mask),
                       line, line * factor->array->panels->depth};
    }
    int64_t stride =
        is_unguarded_load(factor) ? side_stride(&shape->depth, k->size, factor->in[0]) : 0;
    flat_side columns = flatten(k, &shape->columns);
    if (!k->how->packs_panel && stride &&
        side_stride(&shape->columns, k->size, factor->in[0]) == 1 &&
        has_no_holes(k, &shape->columns)) {
        bool in_scratch = factor->array->space == SPACE_SCRATCH;
        bool is_small = stride * flatten(k, &shape->depth).most * dtype_size(factor->dtype) <=
                        k->m->target->l1_bytes;
        bool is_read_once = flatten(k, &shape->rows).most <= k->how->tile_rows;
        if (in_scratch ? columns.most % k->m->lanes == 0
                       : (is_small || is_read_once) && columns.multiple % k->m->lanes == 0 &&
                             !k->m->general)
            return (place){
                factor->array,
                at_start(k->m->pool, factor->in[0], shape->depth.mask | shape->columns.mask),
                stride, 1};
    }
    k->how->packs_panel = true;
    return pack(k, "pack the panel", factor, &shape->depth, &shape->columns);
}

// Register tiles multiply the rest of the last vector too, and drop the results. But what scratch
// held before may read as subnormal, and that makes Intel's processors twenty times slower.
static void clear_padding(packer *k, place panel) {
    machine *m = k->m;
    pool *p = m->pool;
    flat_side rows = flatten(k, &k->shape.depth), columns = flatten(k, &k->shape.columns);
    if (panel.array->space != SPACE_SCRATCH || (columns.multiple % m->lanes == 0 && !m->general))
        return;
    const expr *missing = i_mix(p, whole_vectors(m, columns.count), -1, columns.count);
    range down = {rows.count, rows.most, 1}, across = {missing, m->lanes, 1};
    int row = k->shape.depth.var[0], column = k->shape.columns.var[0];
    const expr *index =
        i_add(p, i_add(p, panel.index, columns.count), range_var(p, column, across));
    nest n = nest_of_store(p, "clear the panel's padding", panel.array,
                           i_mix(p, index, panel.row_stride, range_var(p, row, down)),
                           x_number(p, panel.array->dtype, 0));
    nest_loop(&n, row, down);
    nest_loop(&n, column, across);
    body_if(m->body, x_binary(p, OP_LT, i_const(p, 0), missing));
    nest_emit(m, &n);
    body_close(m->body);
}

// Whether `factor` reads neighbouring elements along `s`. What it reads once for each line along
// `other`, such as a mask of rows, is too little to count.
static bool is_contiguous(pool *p, const expr *factor, const side *s, const side *other) {
    expr_vec exprs = expr_list(p, &factor, 1);
    vec_each (e, &exprs)
        if ((*e)->kind == X_LOAD && i_stride((*e)->in[0], s->var[0]) == 1 &&
            (*e)->in[0]->vars & other->mask)
            return true;
    return false;
}

static place rows_place(packer *k) {
    pool *p = k->m->pool;
    const product *shape = &k->shape;
    const expr *factor = shape->broadcast;
    k->how->packs_rows |=
        (k->how->tile_rows > NARROW_ROWS && rows_collide(shape, k->size)) ||
        !broadcasts_in_place(k->m, shape, factor, k->size) || !has_no_holes(k, &shape->rows) ||
        (k->m->general && side_stride(&shape->depth, k->size, factor->in[0]) > SHORT_AXIS);
    if (!k->how->packs_rows)
        return (place){factor->array,
                       at_start(p, factor->in[0], shape->depth.mask | shape->rows.mask),
                       side_stride(&shape->rows, k->size, factor->in[0]),
                       side_stride(&shape->depth, k->size, factor->in[0])};
    // Rows along the sum use whole lines of cache, which repays a transposition.
    if (factor->kind == X_LOAD || is_contiguous(p, factor, &shape->depth, &shape->rows) ||
        !is_contiguous(p, factor, &shape->rows, &shape->depth))
        return pack(k, "pack the rows", factor, &shape->rows, &shape->depth);
    place packed = pack(k, "pack the rows", factor, &shape->depth, &shape->rows);
    return (place){packed.array, packed.index, 1, packed.row_stride};
}

// How far `column`, which is a multiple of `unit`, is from the start of its row of the panel.
static const expr *column_offset(pool *p, const place *panel, const expr *column, int64_t unit) {
    int64_t line = line_elements(panel->array->dtype);
    if (panel->column_stride == 1)
        return column;
    if (unit % line == 0)
        return i_scale(p, column, panel->column_stride / line);
    return i_mix(p, i_mod(p, column, line), panel->column_stride, i_div(p, column, line));
}

static void emit_columns(packer *k, stmt tile, const expr *begin, const expr *end, int vectors) {
    pool *p = k->m->pool;
    const expr *column = i_var(p, VAR_COLUMNS, max64(end->high, 1));
    body_for(k->m->body, column, begin, end, (int64_t)vectors * k->m->lanes);
    tile.to.index = i_add(p, tile.to.index, column);
    tile.panel.index =
        i_add(p, tile.panel.index, column_offset(p, &tile.panel, column, k->m->lanes));
    tile.vectors = vectors;
    tile.tile_rows = vectors == 1 && !(k->how->prepacked && k->how->vectors == 1)
                         ? NARROW_ROWS
                         : k->how->tile_rows;
    body_add(k->m->body, &tile);
    body_close(k->m->body);
}

// What a limit leaves over may be most of the work, so each width has a register tile of its own.
static void emit_any_width(packer *k, stmt tile, const expr *begin, const expr *end) {
    pool *p = k->m->pool;
    const expr *left = i_mix(p, end, -1, begin);
    for (int vectors = 1; vectors < k->how->vectors; vectors++) {
        int64_t width = (int64_t)vectors * k->m->lanes;
        if (width > end->high)
            break;
        body_if(k->m->body, x_binary(p, OP_EQ, left, i_const(p, width)));
        emit_columns(k, tile, begin, end, vectors);
        body_close(k->m->body);
    }
}

static void emit_register_tiles(packer *k, stmt tile) {
    pool *p = k->m->pool;
    flat_side columns = flatten(k, &k->shape.columns);
    int64_t lanes = k->m->lanes, width = k->how->vectors * lanes;
    const expr *padded = whole_vectors(k->m, columns.count);
    const expr *middle = i_scale(p, i_div(p, padded, width), width);
    if (round_up(columns.most, lanes) >= width || k->m->general)
        emit_columns(k, tile, i_const(p, 0), middle, k->how->vectors);
    if (padded->kind == X_CONST && padded != middle)
        emit_columns(k, tile, middle, padded, (int)((padded->value.i - middle->value.i) / lanes));
    else if (padded->kind != X_CONST && k->shape.columns.limited && columns.multiple % width != 0)
        emit_any_width(k, tile, middle, padded);
    else if (padded->kind != X_CONST && (columns.multiple % width != 0 || k->m->general))
        emit_columns(k, tile, middle, padded, 1);
}

static void emit_blocks(packer *k, place to) {
    pool *p = k->m->pool;
    const product *shape = &k->shape;
    int64_t block[MAX_STAGE_VARS];
    side_cut(&shape->depth, k->size, k->how->block_depth, shape->depth.count > 1 ? 1 : k->m->lanes,
             block);
    const expr *done = i_const(p, 0);
    for (int i = shape->depth.count - 1; i >= 0; i--) {
        int v = shape->depth.var[i];
        bool always = k->m->general && shape->depth.count == 1;
        done = i_add(p, done, open_pieces(k, v, VAR_ORIGIN + v, block[v], always));
    }
    body_pass(k->m->body, "a block of the sum");
    k->open++;
    stmt tile = {.kind = S_PRODUCT,
                 .to = to,
                 .panel = panel_place(k),
                 .depth = flatten(k, &shape->depth).count,
                 .guard = x_binary(p, OP_LT, i_const(p, 0), done)};
    clear_padding(k, tile.panel);
    int row = shape->rows.var[0];
    if (flatten(k, &shape->rows).most == k->size[row] &&
        (k->m->general || k->size[row] > 3 * k->how->chunk_rows / 2))
        tile.to.index = i_mix(p, to.index, to.row_stride,
                              open_pieces(k, row, VAR_ROWS, k->how->chunk_rows, true));
    tile.from = rows_place(k);
    tile.rows = flatten(k, &shape->rows).count;
    emit_register_tiles(k, tile);
}

static int64_t set_strides(const packer *k, const side *s, int64_t stride, int64_t *strides) {
    for (int i = 0; i < s->count; i++) {
        strides[s->var[i]] = stride;
        stride *= k->size[s->var[i]];
    }
    return stride;
}

// Results are [batch][rows][columns], with room for whole register tiles.
static place results_place(tiling *t, const stage *s, packer *k) {
    pool *p = t->m.pool;
    const product *shape = &k->shape;
    int64_t strides[MAX_STAGE_VARS], rows = flatten(k, &shape->rows).most;
    int64_t stride = round_up(set_strides(k, &shape->columns, 1, strides), t->m.lanes);
    stride = t->schedule->strip >= 0 ? stride : pitch(&t->m, stride, shape->panel->dtype);
    set_strides(k, &shape->rows, stride, strides);
    int64_t count = stride * max64(round_up(rows, k->how->tile_rows), round_up(rows, NARROW_ROWS));
    const expr *index = i_const(p, 0);
    each_bit (v, stage_vars(s) & ~s->along & ~shape->rows.mask & ~shape->columns.mask) {
        strides[v] = count;
        count *= k->size[v];
        if (k->size[v] == 1)
            continue;
        body_for(t->m.body, range_var(p, v, k->range[v]), i_const(p, 0), k->range[v].count, 1);
        k->open++;
        index = i_mix(p, index, strides[v], range_var(p, v, k->range[v]));
    }
    return (place){tile_place(t, s, shape->panel->dtype, strides, count)->scratch, index, stride,
                   1};
}

// Whether register tiles can store straight to the array of `s`. Its rows may be far apart, so it
// is no place for sums that are taken up again.
static bool stores_directly(const tiling *t, const stage *s, const packer *k) {
    const product *shape = &k->shape;
    const expr *index = s->results.at[0].index;
    int64_t tile_points = 1;
    each_bit (v, stage_vars(s) & ~s->along)
        tile_points *= k->size[v];
    return t->schedule->kind == CPU_PRODUCT && t->group->stages.count == 1 && !t->m.general &&
           s == t->group->stages.at[0] && !group_is_private(t->group, s->array) &&
           s->array->dtype == shape->panel->dtype && !stage_limited_vars(s) &&
           stage_count(s, s->along) <= k->how->block_depth &&
           side_stride(&shape->columns, k->size, index) == 1 &&
           flatten(k, &shape->columns).multiple % t->m.lanes == 0 &&
           side_stride(&shape->rows, k->size, index) && has_no_holes(k, &shape->rows) &&
           has_no_holes(k, &shape->columns) &&
           flatten(k, &shape->rows).most * flatten(k, &shape->columns).most == tile_points;
}

// Copies the tile that `s` has made to where `to` is kept.
static void write_back(tiling *t, const stage *s, const array *to) {
    pool *p = t->m.pool;
    localiser *l = localiser_new(t, s);
    const expr *index = s->results.at[0].index;
    place at = to == s->array ? (place){.array = to, .index = rewrite(&l->to_tile, index)}
                              : localise_place(l, to, index);
    nest n = nest_of_store(p, "store the products", at.array, at.index,
                           localise(l, x_load(p, s->array, index, x_bool(p, true))));
    n.lines.at[0].stream = to == s->array && tile_streams(t, s);
    each_bit (v, stage_vars(s) & ~s->along)
        nest_loop(&n, v, tile_range(t, s, v));
    nest_emit(&t->m, &n);
}

// Whether none of these variables has been cut to nothing by its limit.
static const expr *all_run(const packer *k, const stage *s, uint64_t vars) {
    pool *p = k->m->pool;
    const expr *all = x_bool(p, true);
    each_bit (v, vars & stage_limited_vars(s))
        all = x_binary(p, OP_AND, all, x_binary(p, OP_LT, i_const(p, 0), k->range[v].count));
    return all;
}

// A sum of no terms has no block to write its zeros.
static void clear_if_empty(packer *k, const stage *s, place to) {
    pool *p = k->m->pool;
    const expr *has_terms = all_run(k, s, s->along);
    if (x_is(has_terms, 1))
        return;
    const expr *index = i_add(p, to.index, flatten(k, &k->shape.columns).position);
    nest n = nest_of_store(p, "a sum of no terms", to.array,
                           i_mix(p, index, to.row_stride, flatten(k, &k->shape.rows).position),
                           x_number(p, to.array->dtype, 0));
    each_bit (v, k->shape.rows.mask | k->shape.columns.mask)
        nest_loop(&n, v, k->range[v]);
    body_if(k->m->body, x_unary(p, OP_NOT, has_terms));
    nest_emit(k->m, &n);
    body_close(k->m->body);
}

// Returns whether the results are left in scratch.
static bool emit_products(tiling *t, const stage *s, product_choice *how) {
    packer k = {.m = &t->m, .shape = product_of(&t->m, s, how->second_across), .how = how};
    localiser *l = localiser_new(t, s);
    k.shape.panel =
        localise(l, how->prepacked ? prepacked_load(t->m.pool, s, &k.shape) : k.shape.panel);
    k.shape.broadcast = localise(l, k.shape.broadcast);
    for (int v = 0; v < s->var_count; v++) {
        k.range[v] = tile_range(t, s, v);
        k.size[v] = k.range[v].most;
    }
    each_bit (v, k.shape.columns.mask) // its padding may be what another stage reads
        how->packs_panel |= !how->prepacked && stops_early(t, s, v);
    bool direct = stores_directly(t, s, &k);
    const expr *index = rewrite(&l->to_tile, s->results.at[0].index);
    place to = direct ? (place){s->array, at_start(t->m.pool, index, stage_vars(s)),
                                side_stride(&k.shape.rows, k.size, index), 1}
                      : results_place(t, s, &k);
    clear_if_empty(&k, s, to);
    const expr *has_work = all_run(&k, s, stage_vars(s));
    if (!x_is(has_work, 1)) {
        body_if(t->m.body, has_work);
        k.open++;
    }
    emit_blocks(&k, to);
    while (k.open--)
        body_close(t->m.body);
    return !direct;
}

void product_emit(tiling *t, const stage *s, sweep_choice *how) {
    stage own = *s;
    if (s->shares_array) {
        // The other stages that write it know nothing of register tiles and their padding.
        own.array = array_new(t->m.pool, SPACE_MEMORY, s->array->dtype, s->array->count);
        own.shares_array = false;
        tile_keep(t, s);
    }
    bool in_scratch = true;
    if (how->kind == SWEEP_PACKED)
        packed_emit(t, &own, &how->packed);
    else
        in_scratch = emit_products(t, s->shares_array ? &own : s, &how->product);
    if (in_scratch && (s->shares_array || !group_is_private(t->group, s->array)))
        write_back(t, &own, s->array);
}

// The two kinds of sum in a slab. Both add their terms in an order that no box can change.
//
// A product with panels lists where its rows start and how far from there its terms are. With those
// two tables a register tile reads any window where it lies, whatever its rank, stride or dilation.
//
// In pooling and depthwise convolution each lane has a window of its own. A few neighbouring
// windows are taken at once, so that they share their loads.
#include "base/integer.h"
#include "ir/loop/index.h"
#include "passes/cpu/limited.h"
#include "passes/cpu/slab.h"
#include "passes/stage/limit.h"

// The variable of `vars` that moves `address` least.
static int innermost(uint64_t vars, const expr *address) {
    int best = next_bit(vars, 0);
    each_bit (v, vars)
        best = abs64(i_stride(address, v)) <= abs64(i_stride(address, best)) ? v : best;
    return best;
}

int open_box_loops(machine *m, const range *ranges, uint64_t vars, const expr *address) {
    if (!vars)
        return 0;
    int v = innermost(vars, address), open = open_box_loops(m, ranges, vars & ~BIT(v), address);
    if (ranges[v].most == 1)
        return open;
    body_for(m->body, range_var(m->pool, v, ranges[v]), i_const(m->pool, 0), ranges[v].count, 1);
    return open + 1;
}

void close_box_loops(machine *m, int open) {
    while (open--)
        body_close(m->body);
}

// The terms of `index` that have one of `vars`.
static const expr *part_along(pool *p, const expr *index, const range *ranges, uint64_t vars) {
    const expr *part = i_const(p, 0);
    each_bit (v, vars)
        part = i_mix(p, part, i_stride(index, v), range_var(p, v, ranges[v]));
    return part;
}

static const expr *without(pool *p, const expr *index, uint64_t vars) {
    const expr *zeros[MAX_VARS] = {0};
    each_bit (v, vars)
        zeros[v] = i_const(p, 0);
    return rewrite(&(rewriter){.pool = p, .vars = zeros}, index);
}

// A table with an entry for each point of `vars`, in the order of `address`. An entry is how far
// that point moves each of the `count` indices.
static place list_offsets(machine *m, const char *comment, const range *ranges, uint64_t vars,
                          const expr *address, const expr *const *indices, int count) {
    pool *p = m->pool;
    int64_t entries = count;
    each_bit (v, vars)
        entries *= ranges[v].most;
    array *table = body_scratch(m->body, FRIT_I64, entries);
    body_pass(m->body, comment);
    const expr *next = body_local(m->body, i_const(p, 0), false);
    int open = open_box_loops(m, ranges, vars, address);
    for (int i = 0; i < count; i++) {
        body_store(m->body, table, next, part_along(p, indices[i], ranges, vars), x_bool(p, true));
        body_assign(m->body, next, x_binary(p, OP_ADD, next, i_const(p, 1)));
    }
    close_box_loops(m, open + 1);
    return (place){table, i_const(p, 0)};
}

// Opens the loops over the blocks of the sum. Those always have a pass, which writes the zeros of a
// sum that its limits leave with no terms.
static int open_blocks(machine *m, const boxed_stage *s, stmt *tile) {
    pool *p = m->pool;
    const panel_product *form = &s->member->product;
    const stage *own = s->member->stage;
    uint64_t outer = own->along & ~form->inner & ~BIT(form->split);
    range ranges[MAX_STAGE_VARS];
    const expr *done = s->parts_done, *has_terms = x_bool(p, true);
    each_bit (v, outer | BIT(form->split)) {
        ranges[v] = s->range[v];
        ranges[v].count = limit_max(p, s->range[v].count, i_const(p, 1));
        has_terms =
            x_binary(p, OP_AND, has_terms, x_binary(p, OP_LT, i_const(p, 0), s->range[v].count));
        done = i_add(p, done, range_var(p, v, ranges[v]));
    }
    int open = open_box_loops(m, ranges, outer, tile->panel.index);
    const expr *start = range_var(p, form->split, ranges[form->split]);
    body_for_pieces(m->body, start, i_const(p, 0), ranges[form->split].count, form->piece);
    const expr *piece = range_part(m, ranges[form->split], start, form->piece).count;
    tile->depth =
        x_where(p, has_terms, i_scale(p, piece, stage_count(own, form->inner)), i_const(p, 0));
    tile->guard = x_binary(p, OP_LT, i_const(p, 0), done);
    return open + 1;
}

void emit_panel_product(machine *m, const boxed_stage *s) {
    pool *p = m->pool;
    const panel_product *form = &s->member->product;
    const result *r = &s->results.at[0];
    const expr *from = r->value->in[0], *panel = r->factor->in[0];
    uint64_t listed = form->rows | form->inner;
    int64_t width = s->range[form->lane].most;
    int64_t strip = form->vectors * m->target->vector_bytes / dtype_size(s->to->dtype);
    listed |= strip == width ? BIT(form->lane) : 0;
    stmt tile = {.kind = S_INDIRECT,
                 .to = {s->to, without(p, r->index, listed)},
                 .from = {r->value->array, without(p, from, listed)},
                 .panel = {r->factor->array, without(p, panel, listed), width},
                 .rows = i_const(p, 1),
                 .tile_rows = form->tile_rows,
                 .vectors = (int)(strip / m->lanes)};
    range block[MAX_STAGE_VARS];
    each_bit (v, form->inner | BIT(form->split))
        block[v] = v == form->split ? range_of(p, form->piece) : s->range[v];
    int64_t most = 1;
    each_bit (v, form->rows)
        tile.rows = count_product(p, tile.rows, s->range[v].count, most *= s->range[v].most);
    tile.row_table = list_offsets(m, "where the rows start, and where their sums go", s->range,
                                  form->rows, from, (const expr *[]){from, r->index}, 2);
    tile.term_table = list_offsets(m, "where a row's terms are", block,
                                   form->inner | BIT(form->split), panel, &from, 1);
    body_pass(m->body, "products with panels");
    int open = open_box_loops(m, s->range, form->outer, panel);
    open += open_blocks(m, s, &tile);
    if (strip < width)
        body_for(m->body, i_var(p, form->lane, width), i_const(p, 0), i_const(p, width), strip);
    open += strip < width;
    body_add(m->body, &tile);
    close_box_loops(m, open + 1);
}

typedef struct windower {
    machine *m;
    const boxed_stage *s;
    int lane, walk;     // the variables across the lanes, and from window to window, or -1
    uint64_t unrolled;  // of those in a window
    const expr *within; // which lanes are in range
} windower;

static const expr *guard_loads(rewriter *r, const expr *e, const expr *const *in) {
    if (e->kind != X_LOAD || !in[0]->varying)
        return NULL;
    return x_load(r->pool, e->array, in[0], x_binary(r->pool, OP_AND, in[1], r->context));
}

// Term number `term` of the window at `position`.
static result term_at(const windower *w, const expr *position, int64_t term) {
    pool *p = w->m->pool;
    const expr *vars[MAX_VARS] = {0};
    vars[w->lane] = i_add(p, range_var(p, w->lane, w->s->range[w->lane]), i_lane(p, w->m->lanes));
    if (w->walk >= 0)
        vars[w->walk] = position;
    for (int v = MAX_STAGE_VARS - 1; v >= 0; v--)
        if (w->unrolled & BIT(v)) {
            vars[v] = i_const(p, term % w->s->range[v].most);
            term /= w->s->range[v].most;
        }
    rewriter r = {p, vars, guard_loads, (void *)w->within};
    const result *own = &w->s->results.at[0];
    return (result){rewrite(&r, own->index), rewrite(&r, own->value), rewrite(&r, own->factor)};
}

// The `count` windows from `first` on.
static void emit_neighbours(const windower *w, const expr *first, int count) {
    pool *p = w->m->pool;
    body *b = w->m->body;
    const stage *own = w->s->member->stage;
    const expr *sums[MOST_NEIGHBOURS],
        *start = x_identity(p, own->combine, own->results.at[0].value->dtype);
    for (int i = 0; i < count; i++)
        sums[i] = body_local(b, start, w->s->range[w->lane].most > 1);
    each_bit (v, own->along & ~w->unrolled)
        body_for(b, range_var(p, v, w->s->range[v]), i_const(p, 0), w->s->range[v].count, 1);
    for (int64_t term = 0; term < stage_count(own, w->unrolled); term++)
        for (int i = 0; i < count; i++) {
            result r = term_at(w, i_offset(p, first, i), term);
            body_assign(b, sums[i],
                        r.factor ? x_fma(p, r.value, r.factor, sums[i])
                                 : x_binary(p, own->combine, sums[i], r.value));
        }
    close_box_loops(w->m, __builtin_popcountll(own->along & ~w->unrolled));
    for (int i = 0; i < count; i++)
        body_store(b, w->s->to, term_at(w, i_offset(p, first, i), 0).index,
                   x_cast(p, w->s->to->dtype, sums[i]), w->within);
}

// Where there are surely enough windows, the last few overlap those before them.
static void walk_windows(const windower *w) {
    pool *p = w->m->pool;
    const expr *zero = i_const(p, 0);
    if (w->walk < 0) {
        emit_neighbours(w, zero, 1);
        return;
    }
    range r = w->s->range[w->walk];
    const expr *at = range_var(p, w->walk, r), *done = zero;
    const stage *own = w->s->member->stage;
    bool has_room =
        w->m->target->vector_registers >= 32 && stage_count(own, own->along) > UNROLLED_TAPS;
    int64_t wanted = !own->results.at[0].factor ? 1 : has_room ? MOST_NEIGHBOURS : NEIGHBOURS;
    int count = (int)(w->m->general ? wanted : ceil_div(r.most, ceil_div(r.most, wanted)));
    bool overlaps = r.count->low >= count;
    if (count > 1) {
        done = overlaps ? r.count : i_scale(p, i_div(p, r.count, count), count);
        body_for(w->m->body, at, zero, done, count);
        bool is_even = r.multiple % count == 0 || !overlaps;
        emit_neighbours(w, is_even ? at : x_binary(p, OP_MIN, at, i_offset(p, r.count, -count)),
                        count);
        body_close(w->m->body);
    }
    if (done != r.count) {
        body_for(w->m->body, at, done, r.count, 1);
        emit_neighbours(w, at, 1);
        body_close(w->m->body);
    }
}

void emit_windows(machine *m, const boxed_stage *s) {
    pool *p = m->pool;
    const stage *own = s->member->stage;
    const expr *index = s->results.at[0].index;
    windower w = {m, s, s->member->lane, -1};
    for (int v = own->var_count - 1; v >= 0; v--) {
        if (own->along & BIT(v) && stage_count(own, w.unrolled | BIT(v)) > UNROLLED_TAPS)
            break;
        w.unrolled |= own->along & BIT(v);
    }
    uint64_t others = index->vars & stage_vars(own) & ~BIT(w.lane);
    w.walk = others ? innermost(others, index) : -1;
    others &= others ? ~BIT(w.walk) : 0;
    uint64_t rows = others ? BIT(innermost(others, index)) : 0;

    // The weights of a few channels stay in registers, and the rows that they meet in L1.
    body_pass(m->body, "windows");
    int open = open_box_loops(m, s->range, others & ~rows, index);
    range channels = s->range[w.lane];
    const expr *channel = range_var(p, w.lane, channels);
    bool has_lanes = channels.most > 1; // A box of one channel has no variable for them.
    w.within = !has_lanes || channels.multiple % m->lanes == 0
                   ? x_bool(p, true)
                   : x_binary(p, OP_LT, i_add(p, channel, i_lane(p, m->lanes)), channels.count);
    if (has_lanes)
        body_for(m->body, channel, i_const(p, 0), channels.count, m->lanes);
    open += has_lanes + open_box_loops(m, s->range, rows, index);
    walk_windows(&w);
    close_box_loops(m, open + 1);
}

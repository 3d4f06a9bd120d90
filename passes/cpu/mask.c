// A comparison of positions, as in a causal mask or a sliding window, bounds the loop over blocks.
// Any other mask is looked through once for each strip, which leaves a flag for each block.
#include "passes/cpu/mask.h"

#include "base/integer.h"
#include "ir/loop/index.h"
#include "passes/fuse/hidden.h"
#include "passes/stage/limit.h"

struct masking {
    tiling *t;
    const stage *model; // the one that goes least far: masks may be read wherever it runs
    range columns;
    const expr *provided;
    int last_tried;
    const expr *begin, *end; // of what comparisons leave
    const array *seen;       // by block; NULL if comparisons say all
    const expr *skips;       // a local: whether blocks are still left out
};

// `e` as an i64 index expression, or NULL.
static const expr *as_index(pool *p, const expr *e) {
    if (!dtype_is_integer(e->dtype) || e->depth > 4 || !x_within(e, -(1 << 30), 1 << 30))
        return NULL;
    if (e->kind == X_CONST)
        return i_const(p, e->value.i);
    if (e->kind != X_OP)
        return e->dtype == FRIT_I64 ? e : NULL;
    bool exact = e->dtype >= FRIT_I32 && (e->op == OP_CAST || e->op == OP_ADD || e->op == OP_SUB);
    const expr *a = exact ? as_index(p, e->in[0]) : NULL;
    if (!a || e->op == OP_CAST)
        return a;
    const expr *b = as_index(p, e->in[1]);
    return b ? i_mix(p, a, e->op == OP_ADD ? 1 : -1, b) : NULL;
}

// The largest value in the tile of `bound`, an affine function of the grid; or NULL.
static const expr *highest_in_tile(const tiling *t, const expr *bound) {
    pool *p = t->m.pool;
    const expr *corner[MAX_VARS] = {0};
    each_bit (v, bound->vars) {
        int64_t stride = i_stride(bound, v);
        if (v >= t->group->rank || stride == IRREGULAR)
            return NULL;
        corner[v] =
            stride < 0 ? t->origin[v] : i_add(p, t->origin[v], i_offset(p, t->range[v].count, -1));
    }
    return rewrite(&(rewriter){.pool = p, .vars = corner}, bound);
}

// Narrows the columns to where `condition` can hold, if it compares positions.
static bool take_comparison(masking *k, const expr *condition) {
    pool *p = k->t->m.pool;
    int column = k->t->group->rank;
    bool denies = condition->kind == X_OP && condition->op == OP_NOT;
    const expr *e = denies ? condition->in[0] : condition;
    if (e->kind != X_OP || (e->op != OP_LT && e->op != OP_LE))
        return false;
    const expr *a = as_index(p, e->in[denies]), *b = as_index(p, e->in[!denies]);
    // The condition is that this is not negative.
    const expr *slack =
        a && b ? i_offset(p, i_mix(p, b, -1, a), -((e->op == OP_LT) != denies)) : NULL;
    int64_t stride = slack ? i_stride(slack, column) : 0, extent = k->columns.most;
    const expr *most =
        abs64(stride) == 1
            ? highest_in_tile(k->t, i_mix(p, slack, -stride, i_var(p, column, extent)))
            : NULL;
    if (most && stride < 0)
        k->end = limit_min(p, k->end, limit_clamp(p, i_offset(p, most, 1), 0, extent));
    else if (most)
        k->begin = limit_max(p, k->begin, limit_clamp(p, i_scale(p, most, -1), 0, extent));
    return most;
}

// cell = whether `condition` holds at any point of `vars` (OP_MAX), or at all of them (OP_MIN).
static void reduce_condition(const masking *k, const char *comment, const array *cell, op combine,
                             const expr *condition, uint64_t vars) {
    tiling *t = k->t;
    pool *p = t->m.pool;
    nest n = nest_of_store(p, comment, cell, i_const(p, 0), x_cast(p, FRIT_I32, condition));
    each_bit (v, vars)
        nest_loop(&n, v, tile_range(t, k->model, v));
    n.lines.at[0].combine = combine;
    n.lines.at[0].reduced = n.vars;
    nest_emit(&t->m, &n);
}

static const expr *is_set(pool *p, const array *flags, const expr *at) {
    return x_binary(p, OP_NE, x_load(p, flags, at, x_bool(p, true)), x_number(p, FRIT_I32, 0));
}

// Sets `local` to whether the flag in `cell` and it are both set.
static void and_flag(const masking *k, const expr *local, const array *cell) {
    body *b = k->t->m.body;
    pool *p = k->t->m.pool;
    body_pass(b, NULL);
    body_assign(b, local, x_binary(p, OP_AND, local, is_set(p, cell, i_const(p, 0))));
    body_close(b);
}

// Most blocks that are seen at all are seen by the strip's first row, which is quick to try.
static void look_through_block(const masking *k, const expr *condition, const expr *seen) {
    tiling *t = k->t;
    pool *p = t->m.pool;
    body *b = t->m.body;
    uint64_t row = BIT(t->schedule->strip), vars = condition->vars;
    const array *cell = body_scratch(b, FRIT_I32, 1);
    const expr *local = localise(localiser_new(t, k->model), condition);
    bool tries = vars & row && !stops_early(t, k->model, t->schedule->strip);
    if (tries) {
        reduce_condition(k, "whether the first row sees the block", cell, OP_MAX,
                         x_substitute(p, local, t->schedule->strip, i_const(p, 0)), vars & ~row);
        body_pass(b, NULL);
        body_if(b, x_unary(p, OP_NOT, is_set(p, cell, i_const(p, 0))));
    }
    reduce_condition(k, "whether any row sees the block", cell, OP_MAX, local, vars);
    for (int i = 0; tries && i < 2; i++)
        body_close(b);
    and_flag(k, seen, cell);
}

static const expr *block_number(const tiling *t) {
    return i_div(t->m.pool, t->block.origin, t->schedule->block);
}

static void look_through(masking *k, const expr_vec *conditions) {
    tiling *t = k->t;
    pool *p = t->m.pool;
    body *b = t->m.body;
    k->seen = body_scratch(b, FRIT_I32, ceil_div(k->columns.most, t->schedule->block) + 1);
    body_pass(b, "find the blocks that are seen");
    int open = tile_open_blocks(t, k->begin, (range){k->end, k->columns.most, 1});
    const expr *seen = body_local(b, x_bool(p, true), false);
    vec_each (condition, conditions)
        look_through_block(k, *condition, seen);
    body_store(b, k->seen, block_number(t), x_cast(p, FRIT_I32, seen), x_bool(p, true));
    tile_close_blocks(t, open);
    body_close(b);
}

// A stage whose ranges are within those of all the others, or NULL.
static const stage *shortest_stage(const tiling *t) {
    const group *g = t->group;
    vec_each (candidate, &g->stages) {
        bool fits = group_has_columns(g, *candidate);
        vec_each (s, &g->stages)
            for (int v = 0; fits && group_has_columns(g, *s) && v <= g->rank; v++)
                fits = limit_at_most(t->m.pool, stage_length(t->m.pool, *candidate, v),
                                     stage_length(t->m.pool, *s, v));
        if (fits)
            return *candidate;
    }
    return NULL;
}

// Whether the model runs as far as all others, but for a first column that they keep in any case.
static bool covers_all(const masking *k) {
    const group *g = k->t->group;
    pool *p = k->t->m.pool;
    vec_each (s, &g->stages)
        for (int v = 0; group_has_columns(g, *s) && v <= g->rank; v++) {
            const expr *own = stage_length(p, k->model, v);
            if (!limit_at_most(p, stage_length(p, *s, v),
                               v == g->rank ? limit_max(p, own, i_const(p, 1)) : own))
                return false;
        }
    return true;
}

// Whether `s` must run only once: it adds to sums that outlast the strip, or may overwrite what it
// reads.
static bool leaves_a_trace(const group *g, const stage *s) {
    vec_each (use, &s->accesses)
        if (s->kind == STAGE_MAP && !group_is_private(g, s->array) &&
            !group_writer(g, use->array) && use->array->count == s->array->count)
            return true;
    return s->along & (BIT(g->rank) - 1);
}

// Sets `last_tried`, and returns whether those passes could run again.
static bool can_try(masking *k) {
    const group *g = k->t->group;
    const uint8_t *pass_of = k->t->schedule->pass_of;
    expr_vec all = expr_list(k->t->m.pool, &k->provided, 1);
    for (int i = 0; i < g->stages.count; i++)
        vec_each (e, &all)
            if ((*e)->kind == X_LOAD && (*e)->array == g->stages.at[i]->array)
                k->last_tried = (int)max64(k->last_tried, pass_of[i]);
    for (int i = 0; i < g->stages.count; i++)
        if (pass_of[i] > 0 && pass_of[i] <= k->last_tried && leaves_a_trace(g, g->stages.at[i]))
            return false;
    return true;
}

masking *masking_start(tiling *t, range columns) {
    pool *p = t->m.pool;
    body *b = t->m.body;
    chain_masks masks = find_masks(p, t->group, false);
    masking *k = NEW(p->arena, masking);
    *k = (masking){t,
                   shortest_stage(t),
                   columns,
                   masks.provided,
                   .begin = i_const(p, 0),
                   .end = columns.count};
    if (!masks.visible.count || !k->model || !covers_all(k) || !can_try(k))
        return NULL;
    expr_vec others = {0};
    vec_each (condition, &masks.visible)
        if (!take_comparison(k, *condition) && (*condition)->vars >> t->group->rank)
            vec_push(p->arena, &others, *condition);
    // A register tile that adds to the sums of columns must not be cut short.
    int64_t block = t->schedule->block, unit = 1;
    vec_each (s, &t->group->stages)
        unit = (*s)->along & (BIT(t->group->rank) - 1) ? CHAIN_UNIT : unit;
    k->begin = i_scale(p, i_div(p, k->begin, block), block);
    if (k->end != columns.count)
        k->end = limit_min(p, i_scale(p, limit_pieces(p, k->end, unit), unit), columns.count);
    if (others.count)
        look_through(k, &others);
    // With no columns to go by, the first one shows a row that has nothing.
    k->skips = body_local(
        b, x_binary(p, OP_LT, i_const(p, 0), stage_length(p, k->model, t->group->rank)), false);
    if (k->last_tried) {
        const expr *attempt = i_var(p, VAR_ROWS, 2);
        body_for(b, attempt, i_const(p, 0), i_const(p, 2), 1);
        body_if(b, x_binary(p, OP_OR, x_binary(p, OP_EQ, attempt, i_const(p, 0)),
                            x_unary(p, OP_NOT, k->skips)));
    }
    return k;
}

int masking_last_tried_pass(const masking *k) { return k->last_tried; }

void masking_end_try(masking *k) {
    tiling *t = k->t;
    const array *cell = body_scratch(t->m.body, FRIT_I32, 1);
    reduce_condition(k, "whether hidden elements add nothing", cell, OP_MIN,
                     localise(localiser_new(t, k->model), k->provided), k->provided->vars);
    and_flag(k, k->skips, cell);
    for (int i = 0; k->last_tried && i < 2; i++)
        body_close(t->m.body);
}

int masking_open_blocks(const masking *k) {
    tiling *t = k->t;
    pool *p = t->m.pool;
    body *b = t->m.body;
    // As values of their own, these no longer depend on a local.
    const array *bounds = body_scratch(b, FRIT_I64, 2);
    ((array *)bounds)->low = 0;
    ((array *)bounds)->high = k->columns.most;
    const expr *always = x_bool(p, true), *ends[] = {i_const(p, 0), k->columns.count};
    for (int i = 0; i < 2; i++) {
        const expr *narrowed = i ? k->end : k->begin;
        if (narrowed == ends[i])
            continue;
        body_store(b, bounds, i_const(p, i), x_where(p, k->skips, narrowed, ends[i]), always);
        ends[i] = x_load(p, bounds, i_const(p, i), always);
    }
    range columns = k->end == k->columns.count ? k->columns : (range){ends[1], k->columns.most, 1};
    int open = tile_open_blocks(t, ends[0], columns);
    if (k->seen)
        body_if(b, x_binary(p, OP_OR, x_unary(p, OP_NOT, k->skips),
                            is_set(p, k->seen, block_number(t))));
    return open + (k->seen != NULL);
}

// The loops of a chain's task:
//
//     pack the factors that have columns
//     for each strip
//         for each pass
//             for each block of columns that is not masked
//                 the contractions that open, the maps and sums, the other contractions
//             the work on each row that this has made possible
//     store the sums over rows
#include "passes/cpu/chain.h"

#include "base/integer.h"
#include "ir/loop/index.h"
#include "passes/cpu/chain_product.h"
#include "passes/cpu/mask.h"
#include "passes/stage/limit.h"

typedef struct chain_writer {
    tiling *t;
    const map *partials;
    sweep_vec sweeps;
    int *pass_of;                  // by sweep
    chain_multiplier *multipliers; // by sweep; unused for those that are no contraction
    range columns;                 // as far as any stage goes
    masking *masking;              // or NULL
} chain_writer;

static range all_columns(const tiling *t) {
    const group *g = t->group;
    const expr *limit = NULL;
    int64_t extent = 0;
    bool is_limited = true;
    vec_each (s, &g->stages) {
        if (!group_has_columns(g, *s))
            continue;
        const expr *own = (*s)->limit[g->rank];
        extent = (*s)->extent[g->rank];
        is_limited &= own != NULL;
        limit = own && limit ? limit_max(t->m.pool, limit, own) : own;
    }
    return range_limited(&t->m, is_limited ? limit : NULL, extent);
}

static void start_reduction(const chain_writer *w, const stage *s) {
    tiling *t = w->t;
    if (s->kind != STAGE_REDUCE || !(s->along & BIT(t->group->rank)) ||
        map_find(w->partials, (uint64_t)s->array->id))
        return;
    tile_keep(t, s);
    place to = localise_place(localiser_new(t, s), s->array, s->results.at[0].index);
    nest n = nest_of_store(t->m.pool, "start a reduction", to.array, to.index,
                           x_identity(t->m.pool, s->combine, s->array->dtype));
    each_bit (v, stage_vars(s) & ~s->along)
        nest_loop(&n, v, tile_range(t, s, v));
    nest_emit(&t->m, &n);
}

static void emit_sweeps_of(const chain_writer *w, int pass) {
    for (int i = 0; i < w->sweeps.count; i++) {
        if (w->pass_of[i] != pass)
            continue;
        if (w->multipliers[i].stage)
            multiplier_add_block(&w->multipliers[i]);
        else
            emit_sweep(w->t, &w->sweeps, i, w->partials);
    }
}

static void emit_pass(const chain_writer *w, int pass) {
    tiling *t = w->t;
    if (!is_column_pass(pass)) {
        emit_sweeps_of(w, pass);
        return;
    }
    for (int i = 0; i < w->sweeps.count; i++) {
        if (w->pass_of[i] != pass)
            continue;
        if (w->multipliers[i].stage)
            multiplier_start_pass(&w->multipliers[i]);
        vec_each (s, &w->sweeps.at[i].stages)
            start_reduction(w, *s);
    }
    body_pass(t->m.body, "a pass along the columns");
    int open = w->masking ? masking_open_blocks(w->masking)
                          : tile_open_blocks(t, i_const(t->m.pool, 0), w->columns);
    emit_sweeps_of(w, pass);
    tile_close_blocks(t, open);
    body_close(t->m.body);
}

static void emit_strip(chain_writer *w) {
    int passes = w->pass_of[w->sweeps.count - 1] + 1, pass = 1;
    emit_pass(w, 0);
    for (int i = 0; i < w->sweeps.count; i++)
        if (w->multipliers[i].stage)
            multiplier_start_strip(&w->multipliers[i]);
    w->masking = masking_start(w->t, w->columns);
    for (; w->masking && pass <= masking_last_tried_pass(w->masking); pass++)
        emit_pass(w, pass);
    if (w->masking)
        masking_end_try(w->masking);
    for (; pass < passes; pass++)
        emit_pass(w, pass);
}

void emit_chain(tiling *t, const map *partials, int (*open_strips)(tiling *)) {
    arena *a = t->m.pool->arena;
    int count = t->schedule->sweep_count;
    chain_writer w = {t,
                      partials,
                      sweeps_of(t),
                      NEW_ARRAY(a, int, count),
                      NEW_ARRAY(a, chain_multiplier, count),
                      all_columns(t)};
    place_chain_arrays(t);
    for (int i = 0; i < t->group->stages.count; i++) {
        int number = t->schedule->sweep_of[i];
        w.pass_of[number] = t->schedule->pass_of[i];
        if (t->schedule->sweeps[number].kind == SWEEP_PRODUCT)
            w.multipliers[number] = multiplier_start_task(t, t->group->stages.at[i],
                                                          &t->schedule->sweeps[number].product);
    }
    int open = open_strips(t);
    emit_strip(&w);
    while (open--)
        body_close(t->m.body);
    for (int i = 0; i < count; i++) {
        const stage *s = w.multipliers[i].stage;
        const map_value *part = s ? map_find(partials, (uint64_t)s->array->id) : NULL;
        if (s)
            multiplier_end_task(&w.multipliers[i], part ? part->constant : NULL);
    }
}

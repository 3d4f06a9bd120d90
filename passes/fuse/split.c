// Splits a contraction with a small result and a long sum, such as a weight's gradient over a whole
// batch: c[i][j] = sum over k becomes part[p][i][j] = sum over the k of part p, and a sum over p.
// Cutting the result into enough tiles for every thread would pack each operand many times; cutting
// the sum packs it once.
#include "passes/fuse/split.h"

#include "base/integer.h"
#include "ir/loop/index.h"

enum {
    GOOD_TILE = 128 * 256,
    WANTED_TILES = 32,
    FEW_TILES = 4,
    SHORTEST_PART = 1024,
    LEAST_POINTS = 1 << 22
};

// The most parts, up to `most`, that `extent` divides into.
static int64_t even_parts(int64_t extent, int64_t most) {
    while (most > 1 && extent % most != 0)
        most--;
    return max64(most, 1);
}

// Turns `s` into the batch, over the outer part of variable `v`, and returns the reduction.
static stage *split_stage(pool *p, stage *s, int v, int64_t parts) {
    result *r = &s->results.at[0];
    int64_t count = s->array->count;
    array *batch = array_new(p, SPACE_MEMORY, r->value->dtype, parts * count);
    stage *total = NEW(p->arena, stage);
    *total = (stage){.kind = STAGE_REDUCE,
                     .combine = OP_ADD,
                     .var_count = 2,
                     .extent = {parts, count},
                     .along = 1,
                     .array = s->array,
                     .shares_array = s->shares_array,
                     .era = s->era,
                     .nodes = s->nodes,
                     .reason = s->reason};
    const expr *element = i_var(p, 1, count);
    const expr *part =
        x_load(p, batch, i_mix(p, element, count, i_var(p, 0, parts)), x_bool(p, true));
    vec_push(p->arena, &total->results, (result){element, part, NULL});
    stage_update(p, total);

    if (parts < s->extent[v])
        stage_split(p, s, v, s->extent[v] / parts);
    s->along &= ~BIT(v);
    r->index = i_mix(p, r->index, count, i_var(p, v, parts));
    s->array = batch;
    s->shares_array = false;
    s->reason = "its sum is taken in parts";
    stage_update(p, s);
    return total;
}

static stage *split_if_deep(pool *p, stage *s) {
    int64_t tiles = ceil_div(s->array->count, GOOD_TILE);
    if (s->kind != STAGE_CONTRACT || tiles >= FEW_TILES || s->points < LEAST_POINTS ||
        s->var_count == MAX_STAGE_VARS)
        return NULL;
    int v = next_bit(s->along, 0);
    int64_t most = min64(WANTED_TILES / tiles, stage_count(s, s->along) / SHORTEST_PART);
    int64_t parts = even_parts(s->extent[v], most);
    return parts >= FEW_TILES ? split_stage(p, s, v, parts) : NULL;
}

void split_deep_contractions(pool *p, staged_graph *cut) {
    stage_vec stages = {0};
    vec_each (s, &cut->stages) {
        stage *total = split_if_deep(p, *s);
        vec_push(p->arena, &stages, *s);
        if (total)
            vec_push(p->arena, &stages, total);
    }
    cut->stages = stages;
}

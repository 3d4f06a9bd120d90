// Splits a contraction with a small result and a long sum, such as a weight's gradient over a whole
// batch: c[i][j] = sum over k becomes part[p][i][j] = sum over the k of part p, and a sum over p.
// Cutting the result into enough tiles for every thread would pack each operand many times; cutting
// the sum packs it once. Terms that are left over by equal parts are a contraction of their own.
#include "passes/fuse/split.h"

#include "base/integer.h"
#include "ir/loop/index.h"
#include "ir/target/cpu_tuning.h"
#include "passes/fuse/sheet.h"
#include "passes/stage/partial.h"

// The most parts, up to `most`, that `extent` divides into.
static int64_t even_parts(int64_t extent, int64_t most) {
    while (most > 1 && extent % most != 0)
        most--;
    return max64(most, 1);
}

// A copy of `s` that takes `count` values of `v` from `first`, and has an array of its own.
static stage *some_terms(pool *p, const stage *s, int v, int64_t first, int64_t count) {
    stage *part = stage_copy(p, s);
    const expr *vars[MAX_VARS] = {0};
    vars[v] = i_offset(p, i_var(p, v, count), first);
    part->extent[v] = count;
    part->array = partials_new(p, s, 1);
    part->shares_array = false;
    part->base = NULL;
    part->reason = "its sum is taken in parts";
    stage_rewrite(p, part, &(rewriter){.pool = p, .vars = vars});
    stage_update(p, part);
    return part;
}

// The stage that fills the array of `s` with the sum of two others' arrays.
static stage *sum_of_two(pool *p, const stage *s, const stage *a, const stage *b) {
    stage *sum = stage_copy(p, s);
    sum->var_count = 0;
    sum->along = 0;
    const expr *at = stage_add_var(p, sum, s->array->count, false), *always = x_bool(p, true);
    sum->results.at[0] = (result){
        at, x_binary(p, OP_ADD, x_load(p, a->array, at, always), x_load(p, b->array, at, always))};
    stage_make_map(p, sum);
    stage_update(p, sum);
    return sum;
}

static void add_in_parts(pool *p, stage_vec *stages, stage *s, int v, int64_t parts) {
    if (parts < s->extent[v])
        stage_split(p, s, v, s->extent[v] / parts);
    stage *total = stage_leave_parts(p, s, BIT(v), BY_ADDRESS);
    vec_push(p->arena, stages, s);
    vec_push(p->arena, stages, total);
}

// The most parts that are worth making of `s`.
static int64_t wanted_parts(const stage *s) {
    int64_t tiles = ceil_div(s->array->count, GOOD_TILE);
    if (tiles >= FEW_TILES || s->points < LEAST_SPLIT_WORK || s->var_count == MAX_STAGE_VARS ||
        stage_limited_vars(s) || s->in_slabs)
        return 1;
    return min64(WANTED_TILES / tiles, stage_count(s, s->along) / SHORTEST_PART);
}

static void add_stage(pool *p, stage_vec *stages, stage *s) {
    int64_t most = wanted_parts(s);
    uint64_t long_vars = 0;
    each_bit (v, most >= FEW_TILES ? s->along : 0)
        long_vars |= s->extent[v] >= FEW_TILES ? BIT(v) : 0;
    if (!long_vars) {
        vec_push(p->arena, stages, s);
        return;
    }
    int v = next_bit(long_vars, 0);
    int64_t extent = s->extent[v], even = even_parts(extent, most);
    if (even >= FEW_TILES) {
        add_in_parts(p, stages, s, v, even);
        return;
    }
    // A variable has at least two values, so that many are left over.
    int64_t parts = min64(most, extent - 2), taken = (extent - 2) / parts * parts;
    stage *bulk = some_terms(p, s, v, 0, taken), *rest = some_terms(p, s, v, taken, extent - taken);
    stage *sum = sum_of_two(p, s, bulk, rest);
    add_in_parts(p, stages, bulk, v, parts);
    vec_push(p->arena, stages, rest);
    vec_push(p->arena, stages, sum);
}

// Whether `s` is the sink of a sheet, and so has a kernel of another kind.
static bool is_chained(const sheet_vec *sheets, const stage *s) {
    vec_each (h, sheets)
        if (sheet_writer(*h, s->array))
            return true;
    return false;
}

void split_deep_contractions(pool *p, staged_graph *cut, const target *t) {
    stage_uses uses = find_stage_uses(p, &cut->stages);
    sheet_vec sheets = find_sheets(p, t, &uses, &cut->stages);
    stage_vec stages = {0};
    vec_each (s, &cut->stages) {
        if ((*s)->kind != STAGE_CONTRACT || is_chained(&sheets, *s))
            vec_push(p->arena, &stages, *s);
        else
            add_stage(p, &stages, *s);
    }
    cut->stages = stages;
}

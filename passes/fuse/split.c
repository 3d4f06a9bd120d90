// Splits a contraction with a small result and a long sum, such as a weight's gradient over a whole
// batch: c[i][j] = sum over k becomes part[p][i][j] = sum over the k of part p, and a sum over p.
// Cutting the result into enough tiles for every thread would pack each operand many times; cutting
// the sum packs it once.
#include "passes/fuse/split.h"

#include "base/integer.h"
#include "ir/target/cpu_tuning.h"
#include "passes/fuse/sheet.h"
#include "passes/stage/partial.h"

// The most parts, up to `most`, that `extent` divides into.
static int64_t even_parts(int64_t extent, int64_t most) {
    while (most > 1 && extent % most != 0)
        most--;
    return max64(most, 1);
}

static stage *split_if_deep(pool *p, stage *s) {
    int64_t tiles = ceil_div(s->array->count, GOOD_TILE);
    if (s->kind != STAGE_CONTRACT || tiles >= FEW_TILES || s->points < LEAST_SPLIT_WORK ||
        s->var_count == MAX_STAGE_VARS || s->in_slabs)
        return NULL;
    int v = next_bit(s->along, 0);
    int64_t most = min64(WANTED_TILES / tiles, stage_count(s, s->along) / SHORTEST_PART);
    int64_t parts = even_parts(s->extent[v], most);
    if (parts < FEW_TILES || stage_limited_vars(s))
        return NULL;
    if (parts < s->extent[v])
        stage_split(p, s, v, s->extent[v] / parts);
    return stage_leave_parts(p, s, BIT(v), BY_ADDRESS);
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
        stage *total =
            (*s)->kind != STAGE_CONTRACT || is_chained(&sheets, *s) ? NULL : split_if_deep(p, *s);
        vec_push(p->arena, &stages, *s);
        if (total)
            vec_push(p->arena, &stages, total);
    }
    cut->stages = stages;
}

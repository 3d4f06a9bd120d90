// A long scatter in which the last write wins, without running in order. An atomic maximum elects
// the last writer of each element, and then every writer stores what the winner would.
#include "ir/loop/index.h"
#include "ir/loop/rewrite.h"
#include "passes/cuda/job.h"

#include "base/integer.h"

enum { SHORT_SCATTER = 64, MANY_LINES = 32768 };

static void add_variant(job *j, const stage *s, array *to, op combine, const expr *value) {
    stage *variant = stage_copy(j->pool, s);
    variant->array = to;
    variant->combine = combine;
    variant->along = 0;
    variant->results.at[0].value = value;
    stage_update(j->pool, variant);
    job_add_stage(j, variant);
}

bool schedule_overwrite(job *j, const group *g) {
    pool *p = j->pool;
    const stage *s = g->stages.at[0];
    int64_t count = stage_count(s, s->along);
    if (count <= SHORT_SCATTER || stage_count(s, ~s->along) >= MANY_LINES)
        return false;
    int along = next_bit(s->along, 0);
    const result *r = &s->results.at[0];
    array *winners =
        array_new(p, SPACE_MEMORY, count > INT32_MAX ? FRIT_I64 : FRIT_I32, s->array->count);
    winners->low = 0;
    winners->high = count - 1;
    const expr *winner = x_cast(p, FRIT_I64, x_load(p, winners, r->index, x_bool(p, true)));
    add_variant(j, s, winners, OP_COUNT, x_number(p, winners->dtype, 0));
    add_variant(j, s, winners, OP_MAX, x_cast(p, winners->dtype, i_var(p, along, count)));
    add_variant(j, s, s->array, OP_COUNT, x_substitute(p, r->value, along, winner));
    return true;
}

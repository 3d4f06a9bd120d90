// A long scatter in which the last write wins, without running in order. An atomic maximum elects
// the last writer of each element, and then every writer stores what the winner would.
#include "ir/loop/index.h"
#include "ir/loop/rewrite.h"
#include "passes/cuda/partition.h"

#include "base/integer.h"

static void add_variant(kernel_list *list, const stage *s, array *to, op combine,
                        const expr *value) {
    stage *variant = stage_copy(list->pool, s);
    variant->array = to;
    variant->combine = combine;
    variant->along = 0;
    variant->results.at[0].value = value;
    stage_update(list->pool, variant);
    add_stage(list, variant);
}

static const void *match(pool *p, const group *g) {
    (void)p;
    const stage *s = g->stages.at[0];
    return s->kind == STAGE_SCATTER && s->combine == OP_COUNT ? s : NULL;
}

static bool choose(pool *p, const target *t, const void *form, cuda_schedule *s) {
    (void)p, (void)t, (void)s;
    const stage *only = form;
    return stage_count(only, only->along) > SHORT_SCATTER &&
           stage_count(only, ~only->along) < MANY_LINES;
}

static bool emit(kernel_list *list, const void *form, const cuda_schedule *schedule) {
    (void)schedule;
    pool *p = list->pool;
    const stage *s = form;
    int64_t count = stage_count(s, s->along);
    int along = next_bit(s->along, 0);
    const result *r = &s->results.at[0];
    array *winners =
        array_new(p, SPACE_MEMORY, count > INT32_MAX ? FRIT_I64 : FRIT_I32, s->array->count);
    winners->low = 0;
    winners->high = count - 1;
    const expr *winner = x_cast(p, FRIT_I64, x_load(p, winners, r->index, x_bool(p, true)));
    add_variant(list, s, winners, OP_COUNT, x_number(p, winners->dtype, 0));
    add_variant(list, s, winners, OP_MAX, x_cast(p, winners->dtype, i_var(p, along, count)));
    add_variant(list, s, s->array, OP_COUNT, x_substitute(p, r->value, along, winner));
    return true;
}

const cuda_method overwrite_method = {match, choose, emit};

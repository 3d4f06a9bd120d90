// Both halves of a reduction in parts are the reduction itself, with other variables and arrays.
#include "passes/stage/partial.h"

#include "base/integer.h"
#include "ir/loop/index.h"

array *partials_new(pool *p, const stage *s, int64_t parts) {
    return array_new(p, SPACE_MEMORY, s->results.at[0].value->dtype, parts * s->array->count);
}

const expr *partial_index(pool *p, const stage *s, const expr *index, const expr *part) {
    return i_mix(p, index, s->array->count, part);
}

stage *combining_stage(pool *p, const stage *s, const array *partials, element_order order) {
    stage *total = order == BY_ADDRESS ? stage_copy(p, s) : stage_with_last(p, s, s->along);
    total->kind = STAGE_REDUCE;
    total->var_count = order == BY_ADDRESS ? 0 : s->var_count - __builtin_popcountll(s->along);
    total->along = 0;
    const expr *part = stage_add_var(p, total, partials->count / s->array->count, true);
    if (order == BY_ADDRESS) {
        total->results.count = 1;
        total->results.at[0].index = stage_add_var(p, total, s->array->count, false);
    }
    vec_each (r, &total->results) {
        const expr *index = partial_index(p, s, r->index, part);
        *r = (result){.index = r->index, .value = x_load(p, partials, index, x_bool(p, true))};
    }
    if (!total->along)
        stage_make_map(p, total);
    stage_update(p, total);
    return total;
}

stage *stage_leave_parts(pool *p, stage *s, uint64_t vars, element_order order) {
    array *partials = partials_new(p, s, stage_count(s, vars));
    stage *total = combining_stage(p, s, partials, order);
    const expr *part = i_const(p, 0);
    each_bit (v, vars)
        part = i_mix(p, i_var(p, v, s->extent[v]), s->extent[v], part);
    vec_each (r, &s->results)
        r->index = partial_index(p, s, r->index, part);
    s->along &= ~vars;
    s->array = partials;
    s->shares_array = false;
    s->reason = "its sum is taken in parts";
    if (!s->along)
        stage_make_map(p, s);
    stage_update(p, s);
    return total;
}

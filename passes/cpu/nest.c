// Ranges, and the making of nests.
#include "passes/cpu/nest.h"

#include "base/integer.h"
#include "ir/loop/index.h"
#include "passes/cpu/general.h"
#include "passes/stage/limit.h"

range range_of(pool *p, int64_t count) { return (range){i_const(p, count), count, count}; }

range range_whole(const machine *m, int64_t count) {
    const expr *exact = i_const(m->pool, count);
    return (range){count > 1 ? general_count(m, exact, count) : exact, count, count};
}

range range_limited(const machine *m, const expr *limit, int64_t extent) {
    if (!limit)
        return range_whole(m, extent);
    int64_t multiple = gcd64(limit_divisor(limit), extent);
    return (range){limit, extent, multiple < extent ? multiple : 1};
}

range range_part(const machine *m, range whole, const expr *origin, int64_t size) {
    pool *p = m->pool;
    if (size == 1 || (whole.multiple % size == 0 && !m->general))
        return range_of(p, size);
    const expr *left = i_mix(p, whole.count, -1, origin);
    const expr *count = x_binary(p, OP_MIN, left, general_count(m, i_const(p, size), size));
    return (range){general_count(m, count, size), size, gcd64(whole.multiple, size)};
}

const expr *range_var(pool *p, int v, range r) {
    return r.most > 1 ? i_var(p, v, r.most) : i_const(p, 0);
}

void nest_loop(nest *n, int v, range r) {
    n->range[v] = r;
    n->vars |= (uint64_t)(r.most > 1) << v;
}

nest nest_of_store(pool *p, const char *comment, const array *to, const expr *index,
                   const expr *value) {
    nest n = {.comment = comment};
    vec_push(p->arena, &n.lines,
             (line){.to = to, .index = index, .value = value, .combine = OP_COUNT});
    return n;
}

bool nest_combines(const nest *n) {
    vec_each (l, &n->lines)
        if (l->combine != OP_COUNT)
            return true;
    return n->serial;
}

nest whole_nest(pool *p, const stage *s) {
    nest n = {.serial = stage_serial_vars(s),
              .begin = s->begin,
              .end = s->end,
              .mean_segment = stage_mean_segment(s)};
    for (int v = 0; v < s->var_count; v++)
        nest_loop(&n, v, range_of(p, s->extent[v]));
    vec_each (r, &s->results)
        vec_push(p->arena, &n.lines,
                 (line){s->array, r->index, r->value, r->factor, s->combine,
                        .reduced = s->kind == STAGE_SCATTER || s->kind == STAGE_SORT ? 0 : s->along,
                        .running = s->kind == STAGE_CUMULATIVE});
    return n;
}

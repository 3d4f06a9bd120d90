// A side's variables are ordered by how far they move an address, so that the innermost is the one
// along which memory is contiguous.
#include "passes/cpu/product_shape.h"

#include "base/integer.h"
#include "ir/loop/index.h"

const expr *first_address(pool *p, const expr *factor, uint64_t vars) {
    expr_vec exprs = expr_list(p, &factor, 1);
    const expr *best = factor;
    int most = 0;
    vec_each (e, &exprs)
        if ((*e)->kind == X_LOAD && __builtin_popcountll((*e)->in[0]->vars & vars) > most) {
            best = (*e)->in[0];
            most = __builtin_popcountll(best->vars & vars);
        }
    return best;
}

// A limit leaves gaps in whatever is outside its variable, so that goes last unless it is
// contiguous.
static int64_t distance(const side *s, const expr *address, int v) {
    int64_t stride = abs64(i_stride(address, v));
    return s->limited & BIT(v) && stride != 1 ? INT64_MAX : stride;
}

static side side_by(const stage *of, uint64_t vars, const expr *address) {
    side s = {.mask = vars, .limited = vars & stage_limited_vars(of)};
    each_bit (v, vars) {
        int at = s.count++;
        for (; at > 0 && distance(&s, address, s.var[at - 1]) >= distance(&s, address, v); at--)
            s.var[at] = s.var[at - 1];
        s.var[at] = v;
    }
    return s;
}

int64_t side_stride(const side *s, const int64_t *size, const expr *index) {
    int64_t stride = 0, span = 1;
    for (int i = 0; i < s->count; i++) {
        int64_t own = i_stride(index, s->var[i]);
        if (size[s->var[i]] == 1)
            continue;
        stride = span == 1 ? own : stride;
        if (own == IRREGULAR || own <= 0 || own != stride * span)
            return 0;
        span *= size[s->var[i]];
    }
    return span == 1 ? 1 : stride;
}

bool broadcasts_in_place(const machine *m, const product *p, const expr *factor,
                         const int64_t *size) {
    if (!is_unguarded_load(factor))
        return false;
    int64_t rows = side_stride(&p->rows, size, factor->in[0]);
    int64_t depth = side_stride(&p->depth, size, factor->in[0]), bytes = dtype_size(factor->dtype);
    // Far apart, each step of the sum would take a new line, and all from a few cache sets.
    return rows && depth &&
           (depth * bytes <= NEAR_STEP || factor->array->count * bytes <= m->target->l1_bytes);
}

void side_cut(const side *s, const int64_t *extent, int64_t wanted, int64_t unit, int64_t *size) {
    int64_t inner = 1;
    for (int i = 0; i < s->count; i++) {
        int v = s->var[i];
        int64_t most = max64(wanted / inner, 1), step = unit / gcd64(unit, inner);
        // Pieces that come in twos and fours share out evenly.
        int64_t pieces = ceil_div(extent[v], most);
        size[v] = ceil_div(extent[v], pieces == 1 ? 1 : round_up(pieces, pieces < 8 ? 2 : 4));
        if (size[v] < extent[v] && step <= most)
            size[v] = min64(round_up(size[v], step), extent[v]);
        inner = size[v] < extent[v] || s->limited & BIT(v) ? INT32_MAX : inner * size[v];
    }
}

product product_of(const machine *m, const stage *s, bool second_across) {
    const result *r = &s->results.at[0];
    product p = {.panel = second_across ? r->factor : r->value,
                 .broadcast = second_across ? r->value : r->factor,
                 .columns = side_by(s, stage_side(s, second_across), r->index),
                 .rows = side_by(s, stage_side(s, !second_across), r->index)};
    p.depth = side_by(s, s->along, first_address(m->pool, p.broadcast, s->along));
    if (!broadcasts_in_place(m, &p, p.broadcast, s->extent))
        p.depth = side_by(s, s->along, first_address(m->pool, p.panel, s->along));
    return p;
}

bool rows_collide(const product *shape, const int64_t *size) {
    const expr *factor = shape->broadcast;
    return is_unguarded_load(factor) &&
           side_stride(&shape->rows, size, factor->in[0]) * dtype_size(factor->dtype) % CACHE_WAY ==
               0;
}

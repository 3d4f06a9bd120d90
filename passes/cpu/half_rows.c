// The weights must be contiguous along the sum, so that each vector is widened where it is loaded.
#include "passes/cpu/half_rows.h"

#include "base/integer.h"

static bool is_half_matrix(const stage *s, const expr *factor, const target *t) {
    const expr *load = factor->kind == X_OP && factor->op == OP_CAST ? factor->in[0] : factor;
    return load->kind == X_LOAD && dtype_is_half(load->dtype) &&
           i_stride(load->in[0], next_bit(s->along, 0)) == 1 &&
           stage_count(s, load->vars) * dtype_size(load->dtype) >= t->l1_bytes;
}

// The one variable that the other factor has to itself, or -1.
static int rows_of(const stage *s, const target *t) {
    const result *r = &s->results.at[0];
    for (int second = 1; second >= 0 && __builtin_popcountll(s->along) == 1; second--) {
        uint64_t rows = stage_side(s, !second);
        if (is_half_matrix(s, second ? r->factor : r->value, t) && __builtin_popcountll(rows) == 1)
            return next_bit(rows, 0);
    }
    return -1;
}

const group *as_plain_sums(pool *p, const group *g, const target *t, int *rows) {
    *rows = -1;
    vec_each (s, &g->stages) {
        if ((*s)->kind != STAGE_CONTRACT)
            continue;
        int own = rows_of(*s, t);
        if (own < 0 || own >= g->rank || (*rows >= 0 && own != *rows))
            return NULL;
        *rows = own;
    }
    if (*rows < 0 || group_is_chain(g))
        return NULL;
    group *copy = arena_copy(p->arena, g, 1, sizeof *g);
    copy->stages = (stage_vec){0};
    vec_each (original, &g->stages) {
        stage *s = stage_copy(p, *original);
        s->kind = s->kind == STAGE_CONTRACT ? STAGE_REDUCE : s->kind;
        stage_update(p, s);
        vec_push(p->arena, &copy->stages, s);
    }
    return copy;
}

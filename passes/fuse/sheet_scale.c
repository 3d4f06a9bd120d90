// A number that a whole contraction is multiplied or divided by can go into a factor, which has far
// fewer elements. That changes the rounding, so it is done for all of a sheet's chains or for none.
#include "base/integer.h"
#include "passes/fuse/sheet.h"

static bool is_load_of(const expr *e, const array *a) {
    return e && e->kind == X_LOAD && e->array == a;
}

// The one expression through which the sheet reads `a`, if that only scales it.
static const expr *only_scaling(const sheet *h, const array *a) {
    const expr *found = NULL;
    vec_each (m, &h->members) {
        const result *r = &m->aligned->results.at[0];
        if (is_load_of(r->value, a) || is_load_of(r->factor, a))
            return NULL;
        vec_each (at, &m->aligned->exprs)
            for (int i = 0; i < (*at)->arity; i++) {
                const expr *e = *at;
                if (!is_load_of(e->in[i], a))
                    continue;
                if (e->kind != X_OP || (e->op != OP_MUL && (e->op != OP_DIV || i)) ||
                    e->in[!i]->vars || !x_is(e->in[i]->in[1], 1) || (found && found != e))
                    return NULL;
                found = e;
            }
    }
    return found;
}

void sheet_fold_scales(pool *p, sheet *h) {
    vec_each (m, &h->members) {
        stage *s = m->aligned;
        result *r = &s->results.at[0];
        const expr *scaled = s->kind == STAGE_CONTRACT && !m->is_sink && !m->is_stored
                                 ? only_scaling(h, s->array)
                                 : NULL;
        if (!scaled || scaled->dtype != r->value->dtype)
            continue;
        bool is_first = is_load_of(scaled->in[0], s->array);
        const expr **factor = r->value->vars & BIT(h->row) ? &r->value : &r->factor;
        *factor = x_binary(p, scaled->op, *factor, scaled->in[is_first]);
        stage_update(p, s);
        vec_each (reader, &h->members) {
            rewriter unscaled = {.pool = p};
            rewrite_as(&unscaled, scaled, scaled->in[!is_first]);
            stage_rewrite(p, reader->aligned, &unscaled);
        }
    }
}

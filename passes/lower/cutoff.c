// However a comparison was written, it comes to the one form `position < length`, so that the masks
// of one axis are seen to be the same.
#include "passes/lower/cutoff.h"

#include "base/integer.h"
#include "ir/loop/index.h"
#include "passes/stage/limit.h"
#include "passes/stage/masked.h"

#include <math.h>

// Sums and differences of a few such values cannot wrap.
static bool is_moderate(const expr *e) { return x_within(e, -MAX_ELEMENTS, MAX_ELEMENTS); }

// The integer `e` in i64, as index arithmetic wherever intervals show that it did not wrap.
static const expr *widened(pool *p, const expr *e) {
    bool wraps = e->low == dtype_lowest(e->dtype).i && e->high == dtype_highest(e->dtype).i;
    if (e->kind != X_OP || wraps || e->depth > 2 * DEEPEST_INDEX || !is_moderate(e))
        return x_cast(p, FRIT_I64, e);
    if (e->op == OP_CAST && dtype_is_integer(e->in[0]->dtype))
        return widened(p, e->in[0]);
    if ((e->op != OP_ADD && e->op != OP_SUB) || !is_moderate(e->in[0]) || !is_moderate(e->in[1]) ||
        (e->in[0]->kind == X_OP && e->in[0] == e->in[1]))
        return x_cast(p, FRIT_I64, e);
    return i_mix(p, widened(p, e->in[0]), e->op == OP_ADD ? 1 : -1, widened(p, e->in[1]));
}

// The terms of `e` that have variables.
static const expr *moving_part(pool *p, const expr *e) {
    if (e->kind != X_AFFINE)
        return e->vars ? e : i_const(p, 0);
    const expr *part = i_const(p, 0);
    for (int i = 0; i < e->arity; i++)
        part = i_mix(p, part, e->in[i]->vars ? e->factor[i] : 0, e->in[i]);
    return part;
}

// The term of `position` that moves it furthest.
static const expr *widest_term(const expr *position, int64_t *factor) {
    const expr *widest = position;
    double most = -1;
    *factor = 1;
    for (int i = 0; position->kind == X_AFFINE && i < position->arity; i++) {
        const expr *term = position->in[i];
        double width = fabs((double)position->factor[i]) * ((double)term->high - (double)term->low);
        if (width > most) {
            most = width;
            widest = term;
            *factor = position->factor[i];
        }
    }
    return widest;
}

// The cutoff at which `difference` changes sign. Sets whether it is negative on the near side.
static bool sign_changes(pool *p, const expr *difference, cutoff *found, bool *negative_near) {
    const expr *moving = moving_part(p, difference), *rest = i_mix(p, difference, -1, moving);
    if (!moving->vars || rest->kind == X_CONST || !is_moderate(moving))
        return false;
    int64_t factor = 0;
    widest_term(moving, &factor);
    *negative_near = factor > 0;
    const expr *position = factor > 0 ? moving : i_scale(p, moving, -1);
    const expr *length = factor > 0 ? i_scale(p, rest, -1) : i_offset(p, rest, 1);
    *found = (cutoff){position, limit_clamp(p, length, position->low, position->high + 1)};
    return true;
}

bool cutoff_between(pool *p, const expr *position, const expr *length, cutoff *found) {
    bool rises = false;
    return sign_changes(p, i_mix(p, position, -1, length), found, &rises) && rises;
}

// `e`, kept close enough to `other` for their difference not to wrap; or NULL.
static const expr *comparable(pool *p, const expr *e, const expr *other) {
    if (is_moderate(e))
        return e;
    return e->vars || !is_moderate(other) ? NULL
                                          : limit_clamp(p, e, other->low - 1, other->high + 1);
}

bool comparison_switches(pool *p, const expr *e, switched *found) {
    if (e->kind != X_OP || (e->op != OP_LT && e->op != OP_LE) || !e->vars ||
        !dtype_is_integer(e->in[0]->dtype) || e->in[0]->kind == X_CONST ||
        e->in[1]->kind == X_CONST)
        return false;
    const expr *left = widened(p, e->in[0]), *right = widened(p, e->in[1]);
    const expr *a = comparable(p, left, right), *b = comparable(p, right, left);
    cutoff at;
    bool near = false;
    if (!a || !b ||
        !sign_changes(p, i_offset(p, i_mix(p, a, -1, b), -(e->op == OP_LE)), &at, &near))
        return false;
    *found = (switched){e, at, x_bool(p, near), x_bool(p, !near)};
    return true;
}

int cutoff_var(pool *p, cutoff at, const expr **limit) {
    int64_t factor = 0;
    const expr *var = widest_term(at.position, &factor);
    if (var->kind != X_VAR)
        return -1;
    // With the variable at 0, the position is at its lowest.
    const expr *distance = i_offset(p, at.length, -at.position->low);
    *limit = limit_clamp(p, limit_pieces(p, distance, factor), 0, var->high + 1);
    return (int)var->value.i;
}

// A mask may also be added, as 0 or -inf.
static const expr *absorb(rewriter *r, const expr *e, const expr *const *in) {
    const expr *position = r->context;
    for (int i = 0; e->kind == X_OP && e->op == OP_ADD && i < 2; i++)
        if (x_is_float(in[i], -INFINITY))
            return in[i];
    return x_absorbed(r->pool, e, in, position->vars);
}

rewriter *far_rewriter(pool *p, const switched_vec *known, cutoff at, bool loosely) {
    rewriter *r = NEW(p->arena, rewriter);
    *r = (rewriter){p, .rule = loosely ? absorb : NULL, .context = (void *)at.position};
    vec_each (s, known)
        if (s->at.position == at.position && s->at.length == at.length && s->far &&
            (loosely || !s->loosely))
            rewrite_as(r, s->expr, s->far);
    return r;
}

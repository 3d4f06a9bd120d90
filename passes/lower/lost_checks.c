// A check is part of its index's expression, so whatever folds the index away takes the check too:
// an axis that is 1 long, an operand that repeats, a comparison that the index's range settles.
// Instead of foreseeing each of those, this looks at what the finished stages still contain.
#include "passes/lower/lost_checks.h"

static void keep_checking_stages(pool *p, const staged_graph *cut) {
    bool *read = NEW_ARRAY(p->arena, bool, p->arrays);
    for (int i = cut->stages.count - 1; i >= 0; i--) {
        const stage *s = cut->stages.at[i];
        s->array->is_output |= s->has_check && !read[s->array->id];
        if (!s->array->is_output && !read[s->array->id])
            continue;
        vec_each (use, &s->accesses)
            read[use->array->id] = true;
        if (s->base)
            read[s->base->id] = true;
    }
}

static bool can_fail_inline(const node_facts *f, const check *c) {
    for (const site *s = f->sites; s && !f->builders; s = s->next)
        if (s->value->check == c)
            return true;
    return false;
}

bool find_lost_checks(const lowering *l, const staged_graph *cut, bool *lost) {
    keep_checking_stages(l->pool, cut);
    map present = {0};
    vec_each (s, &cut->stages)
        for (int i = 0; (*s)->has_check && i < (*s)->exprs.count; i++)
            map_slot(l->pool->arena, &present, (uintptr_t)(*s)->exprs.at[i]->check);
    bool any = false;
    for (ref r = 0; r < l->graph->nodes.count; r++) {
        const node *n = node_at(l->graph, r);
        if (n->op == OP_CHECK && can_fail_inline(&l->facts[r], &n->check) &&
            !map_find(&present, (uintptr_t)&n->check))
            any = lost[r] = true;
    }
    return any;
}

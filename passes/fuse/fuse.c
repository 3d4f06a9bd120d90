// Fusion takes the stages last to first. Each tries the group that first needs its array, which
// saves writing and reading that; then a group that reads the same large array, which saves reading
// it twice; then the next group if both are small, which saves a launch. A second round does the
// same with the groups that came of the first. Work only ever moves later, and never past a reader,
// so there can be no cycles.
#include "passes/fuse/fuse.h"

#include "base/integer.h"

#include <string.h>

// Groups are numbered from 1 as they are made, which is from the end of the plan backwards. So a
// higher number runs earlier, and 0 means none.
typedef struct array_facts {
    int earliest, latest; // of the groups that use it
    int changer;          // the earliest group that starts from it, and so would overwrite it
    bool in_memory;       // has a base, or is one
} array_facts;

typedef struct fuser {
    pool *pool;
    const target *target;
    bool early_checks;
    group_vec groups;
    array_facts *arrays;
    bool *products; // by array id; NULL once every contraction has had its turn
} fuser;

// A kernel finds the limits of all its loops before it runs any of them.
static bool gives_a_limit(pool *p, const group *g, const stage *s) {
    each_bit (v, stage_limited_vars(s)) {
        expr_vec parts = expr_list(p, &s->limit[v], 1);
        vec_each (e, &parts)
            if ((*e)->kind == X_LOAD && group_writer(g, (*e)->array))
                return true;
    }
    return false;
}

// What rules out one kernel whatever its grid is, or NULL.
static const char *obstacle(const fuser *f, const group *earlier, const group *later) {
    map seen = {0};
    int size = 0, inputs = 0, count = earlier->stages.count + later->stages.count;
    bool checks = false;
    for (int i = 0; i < count; i++) {
        bool is_later = i >= earlier->stages.count;
        const stage *s =
            is_later ? later->stages.at[i - earlier->stages.count] : earlier->stages.at[i];
        if (is_later && s->base && group_writer(earlier, s->base))
            return "its result is then changed in place";
        if (is_later && gives_a_limit(f->pool, earlier, s))
            return "its user's loops stop at a length that it computes";
        if (is_later && f->early_checks && checks && !s->has_check)
            return "its check comes before anything is overwritten";
        checks |= !is_later && s->has_check;
        size += s->size + (stage_is_product(s) ? PRODUCT_SIZE : 0);
        vec_each (use, &s->accesses)
            if (map_slot(f->pool->arena, &seen, (uint64_t)use->array->id)->number++ == 0)
                inputs += use->array->space == SPACE_VALUE ? 1 : ARRAY_INPUTS;
    }
    if (size > 2 * MAX_STAGE_SIZE || inputs > 2 * MAX_STAGE_INPUTS || count > MOST_STAGES)
        return "one kernel would be too large";
    return NULL;
}

static bool has_product(const group *g) {
    vec_each (s, &g->stages)
        if (stage_is_product(*s))
            return true;
    return false;
}

// Whether `g` could yet be the epilogue of a contraction, which needs the whole of its grid.
static bool awaits_product(const fuser *f, const group *g) {
    vec_each (s, &g->stages)
        vec_each (use, &(*s)->accesses)
            if (f->products && f->products[use->array->id] && use->index->vars == BIT(g->rank) - 1)
                return true;
    return false;
}

// How `both`, the union of the two groups, would spoil the tiles of a contraction, or NULL.
static const char *harm_to_product(const fuser *f, const group *earlier, const group *later,
                                   const group *both, const array *through) {
    bool loses_grid = both->rank < later->rank;
    bool only_shares_a_read = !group_writer(earlier, through);
    bool is_slight = group_work(earlier) * SLIGHT < group_work(later);
    if (only_shares_a_read && (has_product(earlier) || (has_product(later) && loses_grid)))
        return "the contraction needs tiles of another shape";
    if (loses_grid && !has_product(earlier) && awaits_product(f, later))
        return "its user is better fused with a contraction";
    if (loses_grid && has_product(later) && is_slight)
        return "the contraction needs tiles of another shape";
    return NULL;
}

static bool must_precede(const fuser *f, const group *g, int number) {
    vec_each (s, &g->stages)
        vec_each (use, &(*s)->accesses)
            if (f->arrays[use->array->id].changer >= number &&
                reads_little_of((*s)->points, use->array->count))
                return true;
    return false;
}

// Puts `g` in group `number` and returns NULL, or says why not. Both use `through`, if it is set.
// Small groups join even when they have no good grid in common, and then run one after the other.
static const char *try_join(fuser *f, int number, const group *g, const array *through) {
    group **later = &f->groups.at[number - 1];
    if (g->slab || (*later)->slab)
        return "a convolution's slabs end here";
    bool is_small = group_work(*later) + group_work(g) <= SMALL_WORK;
    if (!through && !is_small)
        return "its user needs all of it first";
    if (!is_small && g->stages.at[0]->era != (*later)->stages.at[0]->era)
        return "a checkpoint lies between it and its user";
    if (must_precede(f, g, number))
        return "what it reads is then changed in place";
    const char *why = obstacle(f, g, *later);
    if (why)
        return why;
    if (group_is_chain(g) || group_is_chain(*later)) {
        group *both = chain_union(f->pool, f->target, g, *later, through);
        *later = both ? both : *later;
        return both ? NULL : "the contraction needs tiles of another shape";
    }
    const group *matched =
        g->stages.count > 1 ? g : group_to_match(f->pool, g->stages.at[0], *later, through);
    group *both = group_union(f->pool, matched, *later, through);
    why = is_small ? NULL : harm_to_product(f, g, *later, both, through);
    why = why ? why : group_refusal(f->pool, f->target, both);
    if (why && !is_small)
        return why;
    *later = why ? group_union(f->pool, g, *later, NULL) : both;
    return NULL;
}

// Whether `s` reads much of a large array once, so that sharing the read is worth a lot.
static bool is_main_input(const fuser *f, const stage *s, const array_use *use) {
    int64_t count = min64(stage_count(s, use->index->vars), use->array->count);
    return use->load && !stage_is_product(s) && (double)count * 4 >= s->points &&
           count * dtype_size(use->array->dtype) > f->target->l1_bytes;
}

// The number of a group after `user` that reads a large array of `g`'s and has taken `g`, or 0.
static int join_sibling(fuser *f, const group *g, int user) {
    vec_each (s, &g->stages)
        vec_each (use, &(*s)->accesses) {
            int sibling = f->arrays[use->array->id].earliest;
            if (sibling >= user && sibling && !group_writer(g, use->array) &&
                is_main_input(f, *s, use) && !try_join(f, sibling, g, use->array))
                return sibling;
        }
    return 0;
}

static int place_group(fuser *f, group *g) {
    int user = 0, newest = f->groups.count;
    const stage *needed = NULL;
    vec_each (s, &g->stages)
        if (f->arrays[(*s)->array->id].earliest >= max64(user, 1)) {
            user = f->arrays[(*s)->array->id].earliest;
            needed = *s;
        }
    g->boundary = needed ? try_join(f, user, g, needed->shares_array ? NULL : needed->array)
                         : vec_last(&g->stages)->reason;
    if (!g->boundary)
        return user;
    int sibling = join_sibling(f, g, user);
    if (sibling)
        return sibling;
    if (newest > user && !try_join(f, newest, g, NULL))
        return newest;
    vec_push(f->pool->arena, &f->groups, g);
    return f->groups.count;
}

static void note_use(fuser *f, const array *a, int number) {
    array_facts *facts = &f->arrays[a->id];
    facts->earliest = (int)max64(facts->earliest, number);
    facts->latest = facts->latest ? (int)min64(facts->latest, number) : number;
}

// One round. Both `parts` and the fuser's groups are from last to first.
static void place_all(fuser *f, group_vec parts) {
    f->groups = (group_vec){0};
    memset(f->arrays, 0, (size_t)f->pool->arrays * sizeof *f->arrays);
    vec_each (g, &parts) {
        int number = place_group(f, *g);
        vec_each (at, &(*g)->stages) {
            const stage *s = *at;
            vec_each (use, &s->accesses)
                note_use(f, use->array, number);
            if (s->base) {
                note_use(f, s->base, number);
                f->arrays[s->base->id].changer = (int)max64(f->arrays[s->base->id].changer, number);
                f->arrays[s->base->id].in_memory = f->arrays[s->array->id].in_memory = true;
            }
        }
    }
}

static void finish_group(fuser *f, group *g) {
    if (!g->slab)
        group_join_vars(f->pool, g);
    vec_each (s, &g->stages) {
        const array *a = (*s)->array;
        const array_facts *facts = &f->arrays[a->id];
        if (facts->earliest == facts->latest && !facts->in_memory && !a->is_output &&
            !group_is_private(g, a))
            vec_push(f->pool->arena, &g->private_arrays, a);
    }
}

// The groups from last to first. Small work that only leads to outputs, such as the last
// steps of a loss, is put off to the end, where it stands between no producer and its large user.
static group_vec last_to_first(pool *p, const group_vec *groups) {
    group_vec last = {0}, rest = {0};
    bool *needed = NEW_ARRAY(p->arena, bool, p->arrays),
         *changed = NEW_ARRAY(p->arena, bool, p->arrays);
    for (int i = groups->count - 1; i >= 0; i--) {
        group *g = groups->at[i];
        const stage *s = g->stages.at[0];
        bool can_wait = !group_is_chain(g) && !g->slab && !needed[s->array->id] && !s->has_check &&
                        stage_work(s) <= SMALL_WORK;
        vec_each (use, &s->accesses)
            can_wait &= !changed[use->array->id] || !reads_little_of(s->points, use->array->count);
        vec_push(p->arena, can_wait ? &last : &rest, g);
        vec_each (each, &g->stages)
            vec_each (use, &(*each)->accesses)
                needed[use->array->id] |= !can_wait;
        if (s->base) {
            needed[s->base->id] |= !can_wait;
            changed[s->base->id] = true;
        }
    }
    vec_each (g, &rest)
        vec_push(p->arena, &last, *g);
    return last;
}

group_vec fuse_stages(pool *p, const staged_graph *cut, const target *t, bool early_checks) {
    group_vec first = form_slabs(p, form_chains(p, &cut->stages, t), t, cut->fixed_shapes);
    fuser f = {p, t, early_checks, .arrays = NEW_ARRAY(p->arena, array_facts, p->arrays),
               .products = NEW_ARRAY(p->arena, bool, p->arrays)};
    group_vec ordered = {0};
    vec_each (g, &first)
        f.products[(*g)->stages.at[0]->array->id] =
            has_product(*g) && !group_is_chain(*g) && !(*g)->slab;
    place_all(&f, last_to_first(p, &first));
    f.products = NULL;
    place_all(&f, f.groups);
    for (int i = f.groups.count - 1; i >= 0; i--) {
        finish_group(&f, f.groups.at[i]);
        vec_push(p->arena, &ordered, f.groups.at[i]);
    }
    return ordered;
}

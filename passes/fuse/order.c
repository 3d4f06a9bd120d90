// Fusion moves work late: a weight's gradient sinks to the optimiser at the end of the step, and
// would keep a layer's activations alive until then. So groups run in their own order, except that
// one which frees at least as much as it takes runs as soon as it can.
#include "passes/fuse/order.h"

#include "base/integer.h"

typedef struct array_state {
    int_vec users;  // groups, in order
    int writer;     // the last so far, plus one
    int waiting;    // users that have not run
    bool temporary; // neither a parameter nor an output
    bool allocated;
    const array *replaced; // the parameter whose memory it may take
} array_state;

typedef struct group_state {
    VEC(const array *) arrays; // distinct, and in memory
    int_vec followers;
    int waiting; // for groups that it follows
    bool done;
} group_state;

typedef struct orderer {
    arena *arena;
    array_state *arrays;
    group_state *groups;
    int last_check; // plus one
    int_vec candidates;
} orderer;

static void follow(orderer *o, int number, int earlier) {
    if (earlier < 0 || earlier == number)
        return;
    vec_push(o->arena, &o->groups[earlier].followers, number);
    o->groups[number].waiting++;
}

static void add_user(orderer *o, int number, const array *a) {
    array_state *state = &o->arrays[a->id];
    if (state->users.count && vec_last(&state->users) == number)
        return;
    follow(o, number, state->writer - 1);
    vec_push(o->arena, &state->users, number);
    vec_push(o->arena, &o->groups[number].arrays, a);
    state->waiting++;
}

// Writing over `old` is only possible after its other readers, and after every check.
static void follow_readers(orderer *o, int number, const array *old) {
    if (!old)
        return;
    vec_each (user, &o->arrays[old->id].users)
        follow(o, number, *user);
    follow(o, number, o->last_check - 1);
}

static void add_group(orderer *o, int number, const group *g) {
    vec_each (at, &g->stages) {
        const stage *s = *at;
        vec_each (use, &s->accesses)
            if (!group_is_private(g, use->array))
                add_user(o, number, use->array);
        if (s->base)
            add_user(o, number, s->base);
        follow_readers(o, number, s->base);
        follow_readers(o, number, o->arrays[s->array->id].replaced);
        o->arrays[s->array->id].writer = number + 1;
        o->arrays[s->array->id].temporary = !s->array->is_output;
        if (s->has_check) {
            follow(o, number, o->last_check - 1);
            o->last_check = number + 1;
        }
    }
}

static bool frees_enough(const orderer *o, const group_state *g) {
    int64_t taken = 0;
    vec_each (a, &g->arrays) {
        const array_state *state = &o->arrays[(*a)->id];
        int64_t bytes = state->temporary ? (*a)->count * dtype_size((*a)->dtype) : 0;
        taken += !state->allocated ? bytes : state->waiting == 1 ? -bytes : 0;
    }
    return taken <= 0;
}

static void finish(orderer *o, group_state *g) {
    g->done = true;
    vec_each (a, &g->arrays) {
        array_state *state = &o->arrays[(*a)->id];
        state->allocated = true;
        bool one_left = --state->waiting == 1;
        for (int i = 0; one_left && i < state->users.count; i++)
            vec_push(o->arena, &o->candidates, state->users.at[i]);
    }
    vec_each (follower, &g->followers)
        if (--o->groups[*follower].waiting == 0)
            vec_push(o->arena, &o->candidates, *follower);
}

group_vec order_groups(pool *p, const staged_graph *cut, const group_vec *groups,
                       const int *replaces) {
    arena *a = p->arena;
    orderer o = {a, NEW_ARRAY(a, array_state, p->arrays),
                 .groups = NEW_ARRAY(a, group_state, groups->count)};
    for (int i = 0; replaces && i < cut->output_count; i++)
        if (cut->outputs[i] && replaces[i] >= 0)
            o.arrays[cut->outputs[i]->id].replaced = cut->params[replaces[i]];
    for (int i = 0; i < groups->count; i++)
        add_group(&o, i, groups->at[i]);
    group_vec ordered = {0};
    for (int next = 0, tried = 0; next < groups->count;) {
        bool early = tried < o.candidates.count;
        int number = early ? o.candidates.at[tried++] : next++;
        group_state *g = &o.groups[number];
        if (g->done || (early && (g->waiting || !frees_enough(&o, g))))
            continue;
        finish(&o, g);
        vec_push(a, &ordered, groups->at[number]);
    }
    return ordered;
}

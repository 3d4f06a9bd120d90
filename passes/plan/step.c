// Walking a plan. It recurses only into loops, which nest no deeper than callees do.
#include "passes/plan/step.h"

static frit_status walk_loop(const step *loop, const step_visitor *visitor, void *context) {
    for (int64_t done = 0;; done++) {
        bool again = false;
        TRY(visitor->pass(context, loop, done, &again));
        if (!again)
            return FRIT_OK;
        TRY(steps_walk(loop->body.at, loop->body.count, visitor, context));
    }
}

frit_status steps_walk(const step *steps, int count, const step_visitor *visitor, void *context) {
    for (int i = 0; i < count; i++)
        TRY(steps[i].kind == STEP_LOOP ? walk_loop(&steps[i], visitor, context)
                                       : visitor->leaf(context, &steps[i]));
    return FRIT_OK;
}

typedef struct lister {
    arena *arena;
    step_list list;
} lister;

static frit_status list_step(void *context, const step *s) {
    lister *l = context;
    vec_push(l->arena, &l->list, (step *)s);
    return FRIT_OK;
}

static frit_status list_loop(void *context, const step *loop, int64_t done, bool *again) {
    *again = done == 0;
    return *again ? list_step(context, loop) : FRIT_OK;
}

step_list steps_list(arena *a, const step_vec *steps) {
    lister l = {.arena = a};
    steps_walk(steps->at, steps->count, &(step_visitor){list_step, list_loop}, &l);
    return l.list;
}

step_vec steps_copy(arena *a, const step_vec *steps) {
    step_vec copy = {arena_copy(a, steps->at, steps->count, sizeof(step)), steps->count,
                     steps->count};
    vec_each (s, &copy) {
        s->homes = arena_copy(a, s->homes, s->home_count, sizeof(home));
        s->cursors.at = arena_copy(a, s->cursors.at, s->cursors.count, sizeof(cursor));
        s->body = steps_copy(a, &s->body);
        s->kernel = NULL;
        s->graph = s->body_graph = NULL;
        s->nodes = (int_vec){0};
        s->boundary = NULL;
    }
    return copy;
}

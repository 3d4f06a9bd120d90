// Nobody knows how much longer a program will run, so it waits until it has taken as long as the
// compiler would. Then compiling at most doubles the time. One thread makes the exact program, and
// the general one goes on running until all of that is compiled.
#include "runtime/program/specialise.h"

#include "runtime/cpu/tiers.h"
#include "runtime/host/settings.h"

#include <string.h>

enum { KERNEL_COMPILE_TIME = 250 * 1000 * 1000 }; // nanoseconds, by hand

typedef struct specialiser {
    program_maker maker;
    const graph *graph;
    const int *replaces;
    size_policy sizes;
    const weight_kind *weights;
    int settings;           // their epoch, since others might give other bits
    _Atomic int64_t unpaid; // nanoseconds
    atomic_bool taken;      // by a thread that works on `exact`, or for good if that has failed
    atomic_bool ready;
    program *exact;
} specialiser;

static int distinct_kernels(const program *p) {
    int count = 0;
    uint64_t seen[16] = {0}; // a bit for each hash, which is near enough
    for (const launch *l = p->launches; l < p->launches + p->launch_count; l++) {
        uint64_t *word = &seen[l->activity.identity / 64 % 16];
        uint64_t bit = (uint64_t)1 << l->activity.identity % 64;
        count += !(*word & bit);
        *word |= bit;
    }
    return count;
}

static void release_exact(void *object) {
    const specialiser *s = object;
    s->maker.release(s->exact);
}

void specialise_later(program *p, const graph *g, const int *replaces, size_policy sizes,
                      const weight_kind *weights, program_maker maker) {
    arena *a = &p->arena;
    specialiser *s = p->specialiser = NEW(a, specialiser);
    s->maker = maker;
    s->graph = graph_copy(a, g);
    s->replaces = replaces ? arena_copy(a, replaces, g->outputs.count, sizeof *replaces) : NULL;
    s->weights = weights ? arena_copy(a, weights, g->params.count, sizeof *weights) : NULL;
    s->sizes = sizes == SIZES_MANY ? SIZES_FIXED : SIZES_HOT;
    s->settings = settings_epoch();
    s->unpaid = (int64_t)distinct_kernels(p) * KERNEL_COMPILE_TIME;
    arena_defer(a, release_exact, s);
}

// Takes the exact program a step further. Returns false if it never will be ready.
static bool advance(const program *p, frit_status *status) {
    specialiser *s = p->specialiser;
    if (!s->exact) {
        if (s->settings != settings_epoch())
            return false;
        *status = s->maker.make(s->graph, p->device, s->replaces, s->sizes, s->weights, &s->exact);
        if (!s->exact)
            return *status == FRIT_ERROR_INTERRUPTED;
        if (s->settings != settings_epoch() ||
            memcmp(s->exact->in_place, p->in_place, (size_t)p->output_count) != 0)
            return false;
        tiers_hasten(s->exact);
    }
    *status = s->exact->interprets ? tiers_review(s->exact) : FRIT_OK;
    s->ready = !s->exact->interprets;
    return *status == FRIT_OK || *status == FRIT_ERROR_INTERRUPTED;
}

program *specialised(program *p) { return p->specialiser->ready ? p->specialiser->exact : p; }

// Only an interrupt is a failure: without a compiler or memory, the general program still works.
frit_status specialise_and_run(program *p, void *const *params, void *const *outputs) {
    specialiser *s = p->specialiser;
    if (!s->ready && s->unpaid < 0 && !atomic_exchange(&s->taken, true)) {
        frit_status status = FRIT_OK;
        s->taken = !advance(p, &status);
        if (status == FRIT_ERROR_INTERRUPTED)
            return status;
    }
    if (s->ready && !p->preparation && !s->exact->preparation)
        return p->backend->run(s->exact, params, outputs);
    if (p->interprets)
        return p->backend->run(p, params, outputs);
    int64_t start = clock_now();
    frit_status status = p->backend->run(p, params, outputs);
    s->unpaid -= clock_now() - start;
    return status;
}

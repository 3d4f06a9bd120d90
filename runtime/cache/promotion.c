// Nobody knows how often a kernel will run. Compiling it once interpreting has cost as much as
// compiling would is never worse than twice the best choice, whatever comes.
//
// That compiler runs in the background, on the processors that the program's own thread leaves. It
// is a child process and needs no thread here: whichever thread interprets looks in on it every few
// milliseconds. The process waits for it at exit, so that the next finds those kernels on disk.
// With one processor there is nothing to gain, and a forked process seldom calls exit, so these two
// wait for the compiler at once.
#include "runtime/cache/promotion.h"

#include "runtime/cache/batch.h"
#include "runtime/cache/kernel_cache.h"
#include "runtime/host/progress.h"
#include "runtime/host/quota.h"
#include "runtime/host/settings.h"

#include <stdlib.h>
#include <unistd.h>

static const double RUN_COST = 30e6; // nanoseconds, to start a compiler, link and load
// A kernel that has spent this much of its cost may go along with others that make up for it.
static const double LEAST_SHARE = 1.0 / 16;
enum {
    REVIEW_NANOSECONDS = 5000000,
    EXIT_ATTEMPTS = 100, // a millisecond apart, to take over from another thread
};

// Candidates that are being compiled together.
typedef struct promotion {
    arena *arena;
    prospect_vec prospects;
    batch *batch;
} promotion;

static _Atomic int64_t next_review;
static _Atomic pid_t reviewer; // this process, while one of its threads reviews
static pid_t first_process;    // which loaded the library

// Only the reviewer touches these. A forked process leaves them alone, as they are its parent's.
static arena background_memory;
static promotion background;

static double yield_of(const prospect *p) { return p->worth / p->candidate->cost; }

static int best_first(const void *a, const void *b) {
    return (yield_of(a) < yield_of(b)) - (yield_of(a) > yield_of(b));
}

int promotion_choose(prospect_vec prospects) {
    if (prospects.count)
        qsort(prospects.at, prospects.count, sizeof *prospects.at, best_first);
    double surplus = -RUN_COST;
    int chosen = 0;
    for (int i = 0; i < prospects.count && yield_of(&prospects.at[i]) >= LEAST_SHARE; i++) {
        surplus += prospects.at[i].worth - prospects.at[i].candidate->cost;
        chosen = surplus >= 0 ? i + 1 : chosen;
    }
    return chosen;
}

void promotion_hasten(candidate *c) {
    if ((double)c->spent <= c->cost + RUN_COST)
        c->spent = (int64_t)(c->cost + RUN_COST) + 1;
}

bool promotion_is_possible(arena *a) { return cpu_backend.toolchain.maker(a) != 0; }

static void gather(promotion *p) {
    const device cpu = {DEVICE_CPU, 0};
    arena *a = p->arena;
    p->batch = batch_new(a, a, cpu, &p->prospects.at[0].candidate->target);
    vec_each (each, &p->prospects)
        if (!kernel_cache_find(a, cpu, each->candidate->key))
            batch_add(p->batch,
                      arena_copy(a, &each->candidate->request, 1, sizeof(kernel_request)));
}

static void fulfil(const promotion *p) {
    vec_each (each, &p->prospects)
        arena_require(p->arena, candidate_fulfil(each->candidate));
}

void promotion_force(arena *a, prospect_vec prospects, const char *reason) {
    if (!prospects.count)
        return;
    promotion p = {a, prospects};
    gather(&p);
    batch_compile(p.batch, reason);
    fulfil(&p);
}

// Those of one target that are worth compiling by now.
static prospect_vec choose_hot(arena *a) {
    prospect_vec hot = {0}, chosen = {0};
    if (settings_compile_policy() == COMPILE_NEVER)
        return chosen;
    candidate_vec warm = candidates_list(a, LEAST_SHARE);
    vec_each (c, &warm)
        vec_push(a, &hot, (prospect){*c, (double)(*c)->spent});
    hot.count = promotion_choose(hot);
    if (!hot.count || !promotion_is_possible(a))
        return chosen;
    vec_each (each, &hot)
        if (each->candidate->target.isa == hot.at[0].candidate->target.isa)
            vec_push(a, &chosen, *each);
    return chosen;
}

static void compile_hot(arena *a, void *context) {
    promotion *p = context;
    p->prospects = choose_hot(a);
    promotion_force(a, p->prospects, "for hot kernels");
}

static void start_hot(arena *a, void *context) {
    promotion *p = context;
    p->prospects = choose_hot(a);
    if (!p->prospects.count)
        return;
    gather(p);
    batch_start(p->batch);
}

static void collect(promotion *p, bool wait) {
    if (!batch_finish(p->batch, wait))
        return;
    p->batch = NULL;
    fulfil(p);
}

static void glance_at(arena *a, void *context) {
    (void)a;
    collect(context, false);
}

static void wait_for(arena *a, void *context) {
    (void)a;
    collect(context, true);
}

// Takes `p` a step on, and clears it unless that leaves a compiler running.
static frit_status advance(promotion *p, void (*step)(arena *a, void *context)) {
    frit_status status = arena_try(p->arena, step, p);
    if (status == FRIT_OK && p->batch)
        return FRIT_OK;
    vec_each (each, &p->prospects)
        if (status != FRIT_OK && status != FRIT_ERROR_INTERRUPTED)
            each->candidate->failed = true;
    arena_free(p->arena);
    *p = (promotion){p->arena};
    return status == FRIT_ERROR_INTERRUPTED ? status : FRIT_OK;
}

static frit_status compile_and_wait(void) {
    arena a = {0};
    progress_begin();
    frit_status status = advance(&(promotion){&a}, compile_hot);
    progress_end();
    return status;
}

// A process that was forked during a review finds its parent's number here, and takes over.
static bool become_reviewer(void) {
    pid_t self = getpid();
    return atomic_exchange(&reviewer, self) != self;
}

static void finish_at_exit(void) {
    if (getpid() != first_process)
        return;
    for (int attempt = 0; !become_reviewer(); attempt++, usleep(1000))
        if (attempt == EXIT_ATTEMPTS)
            return;
    frit_set_interrupt(NULL, NULL); // the host may be gone
    progress_begin();
    if (background.batch)
        advance(&background, wait_for);
    compile_and_wait();
    progress_end();
}

static bool may_use_background(void) {
    static bool decided;
    if (getpid() != first_process)
        return false;
    if (!decided && processor_count() > 1 && atexit(finish_at_exit) == 0)
        background.arena = &background_memory;
    decided = true;
    return background.arena;
}

bool promotion_is_due(int64_t now) { return now >= next_review; }

frit_status promotion_review(void) {
    if (!promotion_is_due(clock_now()) || !become_reviewer())
        return FRIT_OK;
    frit_status status = FRIT_OK;
    if (may_use_background()) {
        if (background.batch)
            advance(&background, glance_at);
        if (!background.batch)
            advance(&background, start_hot);
    } else {
        status = compile_and_wait();
    }
    next_review = clock_now() + REVIEW_NANOSECONDS;
    reviewer = 0;
    return status;
}

__attribute__((constructor)) static void note_first_process(void) { first_process = getpid(); }

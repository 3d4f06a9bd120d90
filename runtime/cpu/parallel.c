// Each thread starts on a contiguous share of the tasks, the same one in every kernel, so streams
// are long and its cache holds what it wrote before. It takes that share a chunk at a time, and
// then chunks of the others', so a slow or late thread delays nobody for long.
#include "runtime/cpu/parallel.h"

#include "base/integer.h"
#include "runtime/host/process.h"
#include "runtime/host/settings.h"

#include <fenv.h>
#include <omp.h>
#include <stdatomic.h>

enum { MAX_SHARES = 64, CHUNKS_IN_SHARE = 16 };

typedef struct share {
    _Alignas(64) _Atomic int64_t next; // on a cache line of its own
    int64_t end;
} share;

typedef struct crew {
    task_function *work;
    void *context;
    int64_t chunk;
    int share_count;
    femode_t mode; // the caller's rounding and flushing, which every task must see
    // OpenMP orders memory already, but ThreadSanitizer sees only what these do.
    atomic_int started, finished;
    share shares[MAX_SHARES];
} crew;

int parallel_threads(void) {
    return process_lost_threads() || omp_in_parallel() ? 1 : frit_get_num_threads();
}

static void drain(const crew *c, share *s, int thread) {
    while (s->next < s->end) {
        int64_t first = atomic_fetch_add_explicit(&s->next, c->chunk, memory_order_relaxed);
        if (first < s->end)
            c->work(c->context, first, min64(first + c->chunk, s->end), thread);
    }
}

__attribute__((noinline)) static void join(crew *c, int thread) {
    (void)atomic_load(&c->started);
    femode_t own;
    fegetmode(&own);
    fesetmode(&c->mode);
    for (int i = 0; i < c->share_count; i++)
        drain(c, &c->shares[(thread + i) % c->share_count], thread);
    fesetmode(&own);
    c->finished++;
}

// The team always has every thread, since libgomp ends those that a smaller team leaves out.
__attribute__((no_sanitize("thread"))) static void run_crew(crew *c, int threads) {
#pragma omp parallel num_threads(threads)
    join(c, omp_get_thread_num());
}

void parallel_for(int threads, int64_t tasks, bool even_split, task_function *work, void *context) {
    if (threads == 1 || tasks <= 1) {
        work(context, 0, tasks, 0);
        return;
    }
    crew c;
    c.work = work;
    c.context = context;
    fegetmode(&c.mode);
    c.chunk = ceil_div(tasks, (int64_t)threads * (even_split ? 1 : CHUNKS_IN_SHARE));
    c.share_count = (int)min64(min64(threads, tasks), MAX_SHARES);
    for (int i = 0; i < c.share_count; i++) {
        atomic_init(&c.shares[i].next, tasks * i / c.share_count);
        c.shares[i].end = tasks * (i + 1) / c.share_count;
    }
    atomic_init(&c.finished, 0);
    atomic_store_explicit(&c.started, 1, memory_order_release);
    run_crew(&c, threads);
    (void)atomic_load(&c.finished);
}

// Each thread starts on a contiguous share of the tasks, the same one in every kernel, so streams
// are long and its cache holds what it wrote before. It takes that share a chunk at a time, and
// then chunks of the others', so a slow or late thread delays nobody for long.
#include "runtime/cpu/parallel.h"

#include "base/integer.h"
#include "runtime/cpu/threads.h"
#include "runtime/host/openmp.h"
#include "runtime/host/process.h"
#include "runtime/host/settings.h"

#include <fenv.h>
#include <stdatomic.h>

enum { MAX_SHARES = 64, CHUNKS_IN_SHARE = 16 };

typedef struct share {
    _Alignas(64) _Atomic int64_t next; // on a cache line of its own
    int64_t end;
} share;

typedef struct task_list {
    task_function *work;
    void *context;
    int64_t chunk; // tasks taken at a time
    int share_count;
    femode_t mode; // the caller's rounding and flushing, which every task must see
    share shares[MAX_SHARES];
} task_list;

int parallel_threads(void) {
    const openmp *host = openmp_found();
    return process_lost_threads() || (host && host->in_parallel()) ? 1 : frit_get_num_threads();
}

static void drain(const task_list *l, share *s, int thread) {
    while (s->next < s->end) {
        int64_t first = atomic_fetch_add_explicit(&s->next, l->chunk, memory_order_relaxed);
        if (first < s->end)
            l->work(l->context, first, min64(first + l->chunk, s->end), thread);
    }
}

static void take_part(void *context, int thread) {
    task_list *l = context;
    femode_t own;
    fegetmode(&own);
    fesetmode(&l->mode);
    for (int i = 0; i < l->share_count; i++)
        drain(l, &l->shares[(thread + i) % l->share_count], thread);
    fesetmode(&own);
}

void parallel_for(int threads, int64_t tasks, bool even_split, task_function *work, void *context) {
    if (threads == 1 || tasks <= 1) {
        work(context, 0, tasks, 0);
        return;
    }
    task_list l;
    l.work = work;
    l.context = context;
    fegetmode(&l.mode);
    l.chunk = ceil_div(tasks, (int64_t)threads * (even_split ? 1 : CHUNKS_IN_SHARE));
    l.share_count = (int)min64(min64(threads, tasks), MAX_SHARES);
    for (int i = 0; i < l.share_count; i++) {
        atomic_init(&l.shares[i].next, tasks * i / l.share_count);
        l.shares[i].end = tasks * (i + 1) / l.share_count;
    }
    threads_run(threads, take_part, &l);
}

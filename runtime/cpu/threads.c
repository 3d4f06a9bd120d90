// Each thread that runs kernels has a crew of workers. Between kernels they spin for a while,
// because waking a thread takes longer than a small kernel does.
//
// OpenMP's threads spin too, and two sets of spinning threads fight for the processors. So in a
// host that has OpenMP, such as one that uses PyTorch, kernels run on the host's threads instead.
// But OpenMP ends the process if it cannot start a thread. So a crew is always started first, and
// makes way for OpenMP only if all of it could be.
#include "runtime/cpu/threads.h"

#include "runtime/host/openmp.h"
#include "runtime/host/process.h"
#include "runtime/host/profiler.h"
#include "runtime/host/settings.h"

#include <limits.h>
#include <linux/futex.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { SPINS_BETWEEN_YIELDS = 256 }; // about 10 microseconds

// A number that threads wait on.
typedef struct beacon {
    atomic_int value, sleepers;
} beacon;

typedef struct worker {
    struct crew *crew;
    pthread_t handle;
    pid_t id;
} worker;

typedef struct crew {
    _Alignas(64) beacon round; // advances for each call, and to dismiss the workers
    atomic_bool dismissed;
    _Alignas(64) beacon inside; // the workers that may be in `body`
    atomic_bool open;           // whether more may enter
    thread_function *body;
    void *context;
    int size;
    worker workers[];
} crew;

static _Thread_local struct {
    int asked;     // the threads that were last asked for, the caller among them
    bool complete; // whether they could all be started
    crew *crew;    // NULL if none could, or if it has made way for OpenMP
} mine;

static void relax(void) {
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#endif
}

// Yielding lets the awaited thread run if it has been given the same processor.
static bool changes_soon(const beacon *b, int value) {
    int64_t patience = settings_spin_nanoseconds();
    for (int64_t start = clock_now(); clock_now() - start < patience; sched_yield())
        for (int i = 0; i < SPINS_BETWEEN_YIELDS; i++) {
            if (b->value != value)
                return true;
            relax();
        }
    return false;
}

static void beacon_wait(beacon *b, int value) {
    if (changes_soon(b, value))
        return;
    b->sleepers++;
    while (b->value == value)
        syscall(SYS_futex, &b->value, FUTEX_WAIT_PRIVATE, value, NULL);
    b->sleepers--;
}

static void beacon_add(beacon *b, int amount) {
    atomic_fetch_add(&b->value, amount);
    if (b->sleepers)
        syscall(SYS_futex, &b->value, FUTEX_WAKE_PRIVATE, INT_MAX);
}

static void *serve(void *context) {
    worker *w = context;
    crew *c = w->crew;
    w->id = (pid_t)syscall(SYS_gettid);
    for (int round = c->round.value; !c->dismissed; round = c->round.value) {
        c->inside.value++;
        if (c->open)
            c->body(c->context, 1 + (int)(w - c->workers));
        beacon_add(&c->inside, -1);
        beacon_wait(&c->round, round);
    }
    return NULL;
}

// Only the workers that have entered are waited for, so one that has no processor delays nobody.
static void crew_run(crew *c, thread_function *body, void *context) {
    c->body = body;
    c->context = context;
    c->open = true;
    beacon_add(&c->round, 1);
    body(context, 0);
    c->open = false;
    for (int inside = c->inside.value; inside; inside = c->inside.value)
        beacon_wait(&c->inside, inside);
}

// A thread counts against the system's limits until a moment after it has been joined.
static void await_end(const worker *w) {
    pthread_join(w->handle, NULL);
    while (syscall(SYS_tgkill, getpid(), w->id, 0) == 0)
        sched_yield();
}

static void dismiss_crew(void) {
    crew *c = mine.crew;
    if (!c)
        return;
    c->dismissed = true;
    beacon_add(&c->round, 1);
    for (int i = 0; i < c->size && !process_lost_threads(); i++)
        await_end(&c->workers[i]);
    free(c);
    mine.crew = NULL;
}

static pthread_key_t thread_exit;
static bool watches_exits;

static void forget_crew(void *unused) {
    (void)unused;
    dismiss_crew();
    mine.asked = 0;
}

static void watch_exits(void) {
    watches_exits = pthread_key_create(&thread_exit, forget_crew) == 0;
}

// Returns how many workers could be started.
static int start_crew(int size) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_exits);
    dismiss_crew();
    void *memory = NULL;
    if (!watches_exits || pthread_setspecific(thread_exit, &mine) != 0 ||
        posix_memalign(&memory, _Alignof(crew), sizeof(crew) + size * sizeof(worker)) != 0)
        return 0;
    crew *c = mine.crew = memory;
    *c = (crew){0};
    for (worker *w = c->workers; c->size < size; w++, c->size++) {
        w->crew = c;
        if (pthread_create(&w->handle, NULL, serve, w) != 0)
            break;
    }
    return c->size;
}

// A crew that falls short has taken the last of something, such as processes or address space. It
// gives half back, since the compiler, the tensors and the host need some too.
static void recruit(int threads) {
    int started = start_crew(threads - 1);
    mine.asked = threads;
    mine.complete = started == threads - 1;
    if (mine.complete)
        return;
    started = start_crew(started / 2);
    static atomic_bool told;
    if (!atomic_exchange(&told, true))
        (void)fprintf(stderr, "frit: cannot start %d threads, so going on with %d\n", threads,
                      started + 1);
}

void threads_make_room(void) {
    if (!mine.complete)
        forget_crew(NULL);
}

typedef struct region {
    thread_function *body;
    void *context;
    // OpenMP orders memory already, but ThreadSanitizer sees only what this does.
    atomic_int order;
} region;

static void enter_region(void *context) {
    region *r = context;
    (void)atomic_load(&r->order);
    r->body(r->context, openmp_found()->thread_num());
    r->order++;
}

// The region always has every thread, since libgomp ends those that a smaller one leaves out.
static void region_run(const openmp *host, int threads, region *r) {
    atomic_store_explicit(&r->order, 0, memory_order_release);
    host->parallel(enter_region, r, threads, 0);
    (void)atomic_load(&r->order);
}

void threads_run(int threads, thread_function *body, void *context) {
    if (threads != mine.asked)
        recruit(threads);
    const openmp *host = mine.complete ? openmp_found() : NULL;
    if (host) {
        dismiss_crew();
        region_run(host, threads, &(region){.body = body, .context = context});
    } else if (mine.crew) {
        crew_run(mine.crew, body, context);
    } else {
        body(context, 0);
    }
}

// Every lock is held across a fork, so that the child finds the runtime's tables whole and free.
#include "runtime/host/process.h"

#include <pthread.h>
#include <sys/single_threaded.h>

static pthread_mutex_t locks[LOCK_COUNT] = {[0 ... LOCK_COUNT - 1] = PTHREAD_MUTEX_INITIALIZER};
static bool had_threads, lost_threads;

// A fork is the writer, and goes first, or busy threads could keep it waiting forever.
#define OPEN_GATE PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP
static pthread_rwlock_t gate = OPEN_GATE;
static _Thread_local bool postponing;

void lock_take(lock_name name) { pthread_mutex_lock(&locks[name]); }
void lock_drop(lock_name name) { pthread_mutex_unlock(&locks[name]); }
bool process_lost_threads(void) { return lost_threads; }

void forks_postpone(void) {
    pthread_rwlock_rdlock(&gate);
    postponing = true;
}

bool forks_allow(void) {
    if (!postponing)
        return false;
    postponing = false;
    pthread_rwlock_unlock(&gate);
    return true;
}

void fork_begin(void) { pthread_rwlock_wrlock(&gate); }
void fork_end_in_parent(void) { pthread_rwlock_unlock(&gate); }

static void before_fork(void) {
    for (lock_name name = 0; name < LOCK_COUNT; name++)
        lock_take(name);
    had_threads = !__libc_single_threaded;
}

static void after_fork(void) {
    for (lock_name name = 0; name < LOCK_COUNT; name++)
        lock_drop(name);
}

static void after_fork_in_child(void) {
    lost_threads |= had_threads;
    gate = (pthread_rwlock_t)OPEN_GATE;
    after_fork();
}

// At load time, since the host may use OpenMP and fork before it first calls the library.
__attribute__((constructor(101))) static void watch_forks(void) {
    pthread_atfork(before_fork, after_fork, after_fork_in_child);
}

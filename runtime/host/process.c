// Every lock is held across a fork, so that the child finds the runtime's tables whole and free.
#include "runtime/host/process.h"

#include <pthread.h>
#include <stdatomic.h>
#include <sys/stat.h>
#include <time.h>

static pthread_mutex_t locks[LOCK_COUNT] = {[0 ... LOCK_COUNT - 1] = PTHREAD_MUTEX_INITIALIZER};
static bool had_threads, lost_threads;

// A fork closes the gate first, or busy threads could keep it waiting forever.
static pthread_mutex_t gate = PTHREAD_MUTEX_INITIALIZER;
static atomic_bool gate_is_closed;
static atomic_int postponers;
static _Thread_local bool postponing;

void lock_take(lock_name name) { pthread_mutex_lock(&locks[name]); }
void lock_drop(lock_name name) { pthread_mutex_unlock(&locks[name]); }
bool process_lost_threads(void) { return lost_threads; }

// Either the fork sees the count, or this sees the gate closed. So a call needs no lock of it.
void forks_postpone(void) {
    for (postponers++; gate_is_closed; postponers++) {
        postponers--;
        pthread_mutex_lock(&gate);
        pthread_mutex_unlock(&gate);
    }
    postponing = true;
}

bool forks_allow(void) {
    if (!postponing)
        return false;
    postponing = false;
    postponers--;
    return true;
}

void fork_begin(void) {
    pthread_mutex_lock(&gate);
    gate_is_closed = true;
    while (postponers)
        nanosleep(&(struct timespec){.tv_nsec = 100000}, NULL);
}

void fork_end(void) {
    gate_is_closed = false;
    pthread_mutex_unlock(&gate);
}

// glibc has this from version 2.32.
extern char glibc_single_threaded __asm__("__libc_single_threaded") __attribute__((weak));

static bool may_have_threads(void) {
    if (&glibc_single_threaded)
        return !glibc_single_threaded;
    struct stat tasks; // The folder has two links, and one more for each thread.
    return stat("/proc/self/task", &tasks) != 0 || tasks.st_nlink != 3;
}

static void before_fork(void) {
    for (lock_name name = 0; name < LOCK_COUNT; name++)
        lock_take(name);
    had_threads = may_have_threads();
}

static void after_fork(void) {
    for (lock_name name = 0; name < LOCK_COUNT; name++)
        lock_drop(name);
}

static void after_fork_in_child(void) {
    lost_threads |= had_threads;
    postponers = 0; // A thread that is gone may have been about to turn back.
    after_fork();
}

// At load time, since the host may use OpenMP and fork before it first calls the library.
__attribute__((constructor(101))) static void watch_forks(void) {
    pthread_atfork(before_fork, after_fork, after_fork_in_child);
}

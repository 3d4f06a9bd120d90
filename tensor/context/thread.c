// A thread's state, the lock, and eager mode.
#include "tensor/context/thread.h"

#include <frit/realize.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t run_ended = PTHREAD_COND_INITIALIZER;
static pthread_once_t started = PTHREAD_ONCE_INIT;
static _Thread_local thread state;
static atomic_bool eager;

thread *lock_holder;

void lock(thread *t) {
    pthread_mutex_lock(&mutex);
    lock_holder = t;
}

void unlock(void) { pthread_mutex_unlock(&mutex); }

void wait_for_a_run(void) {
    thread *t = lock_holder;
    pthread_cond_wait(&run_ended, &mutex);
    lock_holder = t;
}

void announce_run(void) { pthread_cond_broadcast(&run_ended); }

void forget_waiters(void) { pthread_cond_init(&run_ended, NULL); }

static void read_eager_mode(void) {
    const char *mode = getenv("FRIT_EAGER");
    eager = mode && *mode && strcmp(mode, "0") != 0 && strcasecmp(mode, "false") != 0 &&
            strcasecmp(mode, "off") != 0 && strcasecmp(mode, "no") != 0;
}

thread *this_thread(void) {
    thread *t = &state;
    if (!t->writes.next) {
        ring_init(&t->siblings);
        ring_init(&t->writes);
        ring_init(&t->unread);
    }
    return t;
}

void frit_set_eager(bool on) {
    pthread_once(&started, read_eager_mode);
    eager = on;
}

bool frit_is_eager(void) {
    pthread_once(&started, read_eager_mode);
    return eager;
}

bool grad_mode(void) { return !this_thread()->modes.no_grad; }
void set_grad_mode(bool enabled) { this_thread()->modes.no_grad = !enabled; }

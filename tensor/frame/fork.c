// A fork waits for the runs that are overwriting memory, and for the lock. Any other work that a
// thread was doing without the lock has changed nothing yet, so the child can take it up afresh.
#include "tensor/frame/fork.h"

#include "runtime/host/process.h"
#include "tensor/storage/storage.h"

#include <pthread.h>

static ring threads = {&threads, &threads};

void thread_enlist(thread *t) {
    if (ring_is_empty(&t->siblings))
        ring_append(&threads, &t->siblings);
}

// A write to a shared storage is pending only until its operation returns, which it never will.
void thread_discharge(thread *t) {
    while (!ring_is_empty(&t->writes)) {
        storage *s = (storage *)t->writes.next;
        if (storage_is_shared(s))
            storage_roll_back(s);
        ring_remove(&s->writes);
    }
    while (!ring_is_empty(&t->unread))
        ring_remove(t->unread.next);
    ring_remove(&t->siblings);
}

static void before_fork(void) {
    fork_begin();
    lock(this_thread());
}

static void after_fork(void) {
    unlock();
    fork_end();
}

static void after_fork_in_child(void) {
    forget_waiters();
    for (ring *r = threads.next, *next = r->next; r != &threads; r = next, next = r->next) {
        thread *t = (thread *)r;
        if (t == lock_holder)
            continue;
        for (claim *c = t->claims; c; c = c->outer)
            c->withdraw(c);
        thread_discharge(t);
    }
    after_fork();
}

// After the runtime's handlers, so that a fork takes its locks last. At load time, so that no
// thread can take the lock during a fork that does not know of it.
__attribute__((constructor(102))) static void watch_forks(void) {
    pthread_atfork(before_fork, after_fork, after_fork_in_child);
}

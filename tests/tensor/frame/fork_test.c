// Children that are forked while another thread is storing, planning or overwriting.
#include "tests/support/modes.h"
#include "tests/support/sandbox.h"

#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>

static frit_tensor state, pending;
static frit_function *step;
static sem_t inside, forked;
static atomic_bool done;
static _Thread_local bool pauses;

static bool holds(frit_tensor t, double expected) {
    double item = 0;
    return frit_item(frit_sum(t, FRIT_NO_DIMS, false), &item) == FRIT_OK && item == expected;
}

// A host's handler may wait for the thread that forks, as Python's does for its interpreter lock.
static bool pause_until_forked(void *unused) {
    (void)unused;
    if (pauses) {
        pauses = false;
        sem_post(&inside);
        sem_wait(&forked);
    }
    return false;
}

static void *write_and_realize(void *unused) {
    (void)unused;
    frit_scope_begin();
    frit_add_(state, pending);
    pauses = true;
    return frit_realize(pending) == FRIT_OK ? NULL : &state;
}

__attribute__((unused)) static void *record_something(void *unused) {
    frit_scope_begin();
    frit_neg_(F32S(1));
    return unused;
}

// A new thread takes the stack of the lost one.
static bool takes_up_the_work(void) {
#ifndef __SANITIZE_THREAD__ // which allows a child no threads
    pthread_t other;
    if (pthread_create(&other, NULL, record_something, NULL) || pthread_join(other, NULL))
        return false;
#endif
    return holds(pending, 5) && holds(state, 35) && frit_data_ptr(state);
}

// Without a compiler it pauses before the run, and with one while it compiles.
TEST_IN(MODE_REFERENCE | MODE_FUSED, fork, child_computes_what_another_thread_was_storing) {
    if (frit_get_device().type == FRIT_CUDA)
        return;
    EXPECT_OK(frit_set_cache_dir(""));
    state = F32S(10, 20);
    pending = frit_square(F32S(1, 2));
    sem_init(&inside, 0, 0);
    sem_init(&forked, 0, 0);
    frit_set_interrupt(pause_until_forked, NULL);
    pthread_t other;
    cr_assert_eq(pthread_create(&other, NULL, write_and_realize, NULL), 0);
    sem_wait(&inside);
    cr_assert(in_child(takes_up_the_work));
    sem_post(&forked);
    void *failed = NULL;
    pthread_join(other, &failed);
    cr_assert_null(failed);
    EXPECT_VALUES(state, 11, 24);
}

static void *keep_stepping(void *unused) {
    frit_scope_begin();
    for (int i = 0; !done; i++) {
        frit_scope scope = frit_scope_begin();
        if (i % 2)
            frit_call(step, NULL, 0, NULL, 0);
        else
            frit_realize(frit_add_(state, frit_scalar_int(1)));
        frit_scope_end(scope);
        if (i == 1)
            sem_post(&inside);
    }
    return unused;
}

static bool finds_whole_steps(void) {
    const int32_t *elements = frit_data_ptr(state);
    return elements && elements[0] == elements[frit_numel(state) - 1];
}

TEST_IN(MODE_FUSED, fork, child_never_finds_memory_half_overwritten) {
    if (frit_get_device().type != FRIT_CPU)
        return;
    state = frit_zeros(FRIT_DIMS(1 << 20), FRIT_I32);
    frit_scope trace = frit_trace_begin();
    frit_add_(state, frit_scalar_int(1));
    EXPECT_OK(frit_compile(NULL, 0, NULL, 0, &step));
    EXPECT_OK(frit_scope_end(trace));
    sem_init(&inside, 0, 0);
    pthread_t other;
    cr_assert_eq(pthread_create(&other, NULL, keep_stepping, NULL), 0);
    sem_wait(&inside);
    for (int i = 0; i < 20; i++)
        cr_assert(in_child(finds_whole_steps));
    done = true;
    pthread_join(other, NULL);
    frit_function_free(step);
}

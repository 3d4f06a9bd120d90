// frit's own threads, in a host that has no OpenMP: they help, they end, and they may fail to
// start.
#include "runtime/cpu/threads.h"
#include "tests/runtime/probe.h"

#include <dlfcn.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

TestSuite(worker_threads, .init = use_cpu, .timeout = 120);

// ThreadSanitizer does not see libgomp's locks, and allows no new thread after a fork among
// threads.
#ifdef __SANITIZE_THREAD__
enum { RACES_ARE_CHECKED = true };
#else
enum { RACES_ARE_CHECKED = false };
#endif

typedef struct meeting {
    unsigned everyone; // a bit for each thread
    atomic_uint arrived;
    int visits[8];
} meeting;

static void meet(void *context, int thread) {
    meeting *m = context;
    m->arrived |= 1U << thread;
    while (m->arrived != m->everyone)
        sched_yield();
    m->visits[thread]++;
}

static bool all_meet(int threads) {
    meeting m = {.everyone = (1U << threads) - 1};
    threads_run(threads, meet, &m);
    for (int i = 0; i < threads; i++)
        if (!m.visits[i])
            return false;
    return true;
}

static void meet_repeatedly(const char *policy) {
    setenv("OMP_WAIT_POLICY", policy, 1);
    for (int round = 0; round < 60; round++) {
        cr_assert(all_meet(2 + round / 20));
        if (round % 20 == 10)
            usleep(20000); // long enough for them to fall asleep
    }
}

Test(worker_threads, come_to_every_call_when_they_spin) { meet_repeatedly(""); }
Test(worker_threads, come_to_every_call_when_they_sleep) { meet_repeatedly("passive"); }

static void *meet_and_leave(void *met) {
    *(bool *)met = all_meet(4);
    return NULL;
}

static bool caller_meets_and_leaves(void) {
    pthread_t caller;
    bool met = false;
    return pthread_create(&caller, NULL, meet_and_leave, &met) == 0 &&
           pthread_join(caller, NULL) == 0 && met;
}

Test(worker_threads, end_with_the_thread_that_they_helped) {
    cr_assert(caller_meets_and_leaves());
    int before = threads_alive();
    for (int i = 0; i < 5; i++)
        cr_assert(caller_meets_and_leaves());
    cr_expect_leq(threads_alive(), before + 1); // the last caller may still be on its way out
}

Test(worker_threads, make_way_for_an_openmp_that_is_loaded_later, .disabled = RACES_ARE_CHECKED) {
    frit_set_num_threads(3);
    EXPECT_OK(probe_parallel());
    int before = threads_alive();
    void *openmp = dlopen("libgomp.so.1", RTLD_NOW | RTLD_GLOBAL);
    cr_assert(openmp);
    EXPECT_OK(probe_sized(1, 1 << 20));
    void (*parallel)(int (*)(void), void *, unsigned, unsigned) = dlsym(openmp, "GOMP_parallel");
    parallel(sched_yield, NULL, 3, 0);
    cr_expect_eq(threads_alive(), before);
}

static bool parallel_probe_succeeds(void) { return probe_parallel() == FRIT_OK; }

Test(worker_threads, are_not_waited_for_in_a_forked_child, .disabled = RACES_ARE_CHECKED) {
    frit_set_num_threads(3);
    EXPECT_OK(probe_parallel());
    cr_expect(in_child(parallel_probe_succeeds));
}

// The kernel is compiled first, since the compiler is a process too.
static void compute_under_a_limit_on_processes(rlim_t limit) {
    use_empty_cache();
    frit_set_num_threads(1);
    EXPECT_OK(probe_parallel());
    cr_assert(drop_privileges() && setrlimit(RLIMIT_NPROC, &(struct rlimit){limit, limit}) == 0);
    int before = threads_alive();
    frit_set_num_threads(200);
    for (int i = 0; i < 3; i++)
        EXPECT_OK(probe_parallel());
    cr_expect_leq(threads_alive(), before + (int)limit / 2);
    cr_expect_eq(frit_get_num_threads(), 200);
}

Test(worker_threads, none_may_start, .disabled = SANITIZED) {
    compute_under_a_limit_on_processes(1);
}

Test(worker_threads, only_some_may_start_and_they_make_room_for_the_compiler,
     .disabled = SANITIZED) {
    int before = threads_alive();
    compute_under_a_limit_on_processes(40);
    EXPECT_OK(probe(1));
    cr_expect_eq(threads_alive(), before);
    EXPECT_OK(probe_parallel());
}

Test(worker_threads, limit_on_address_space_leaves_some_and_room_for_tensors,
     .disabled = SANITIZED) {
    int before = threads_alive();
    frit_set_num_threads(1000);
    cr_assert(limit_address_space(200 << 20));
    EXPECT_OK(probe_parallel());
    cr_expect(threads_alive() > before && threads_alive() < 1000);
    EXPECT_OK(probe_sized(0, 1 << 22));
}

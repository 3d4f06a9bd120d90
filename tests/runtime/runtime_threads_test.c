// Threads share the kernel cache, the pool, the settings and the profile.
#include "tests/runtime/probe.h"

#include <pthread.h>
#include <stdatomic.h>

enum { THREADS = 8, ROUNDS = 12 };

TestSuite(runtime_threads, .init = use_cpu);

static atomic_int failures, turn;
static atomic_bool done;

static void *compute(void *unused) {
    int mine = turn++;
    for (int round = 0; round < ROUNDS; round++) {
        failures +=
            probe_sized(round % 2, round % 4 ? 4096 + 64 * (mine + round) : 1 << 19) != FRIT_OK;
        failures += frit_set_num_threads(1 + (mine + round) % 3) != FRIT_OK;
        if (round % 5 == mine)
            frit_empty_cache();
    }
    return unused;
}

Test(runtime_threads, eight_compute_while_kernels_are_unloaded_and_settings_change) {
    frit_set_kernel_limit(1);
    frit_profile_start();
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        cr_assert_eq(pthread_create(&threads[i], NULL, compute, NULL), 0);
    char *table = NULL;
    EXPECT_OK(frit_profile_table(&table));
    free(table);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    cr_expect_eq(failures, 0);
    cr_expect_eq(COUNTER(KERNELS), THREADS * ROUNDS);
    cr_expect_eq(COUNTER(LIVE_BYTES), 0);
}

static void *keep_busy(void *unused) {
    while (!done) {
        failures += probe_sized(0, 4096) != FRIT_OK;
        frit_empty_cache();
    }
    return unused;
}

static bool computes(void) { return probe_sized(0, 4096) == FRIT_OK; }

Test(runtime_threads, fork_in_the_middle_of_another_threads_work_leaves_no_lock_held) {
    cr_assert(computes());
    pthread_t thread;
    cr_assert_eq(pthread_create(&thread, NULL, keep_busy, NULL), 0);
    for (int i = 0; i < 100 && !failures; i++)
        failures += !in_child(computes);
    done = true;
    pthread_join(thread, NULL);
    cr_expect_eq(failures, 0);
}

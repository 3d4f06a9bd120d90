// Sharing work among threads changes nothing that can be seen.
#include "runtime/cpu/parallel.h"
#include "runtime/device/device.h"
#include "tests/runtime/probe.h"

TestSuite(cpu, .init = use_cpu);

typedef struct tally {
    atomic_int visits[1000], calls, busy[70], clashes;
} tally;

static void visit(void *context, int64_t first, int64_t end, int thread) {
    tally *t = context;
    t->clashes += t->busy[thread]++;
    t->calls++;
    for (int64_t task = first; task < end; task++)
        t->visits[task]++;
    t->busy[thread]--;
}

Test(cpu, every_task_is_done_once) {
    const int threads[] = {1, 2, 3, 70}, tasks[] = {1, 2, 5, 63, 64, 65, 1000};
    for (int i = 0; i < 4 * 7 * 2; i++) {
        tally t = {0};
        int count = tasks[i / 2 % 7], team = threads[i / 14], wrong = 0;
        parallel_for(team, count, i % 2, visit, &t);
        for (int task = 0; task < 1000; task++)
            wrong += t.visits[task] != (task < count);
        cr_expect(!wrong && !t.clashes, "%d tasks on %d threads", count, team);
        if (i % 2 && team <= 64)
            cr_expect_leq(t.calls, team);
    }
}

Test(cpu, large_fills_and_copies_reach_every_byte_and_no_more) {
    enum { COUNT = 300001 };
    static char filled[8 * COUNT + 2], copied[sizeof filled];
    const device cpu = {DEVICE_CPU, 0};
    frit_set_num_threads(3);
    for (int size = 1; size <= 8; size *= 2) {
        EXPECT_OK(device_fill(cpu, filled + 1, "abcdefgh", size, COUNT));
        EXPECT_OK(device_copy(cpu, copied + 1, cpu, filled + 1, size * COUNT));
        int wrong = 0;
        for (int i = 0; i < size * COUNT; i++)
            wrong += copied[1 + i] != 'a' + i % size;
        cr_expect(!wrong && !copied[0] && !copied[1 + size * COUNT] && !filled[1 + size * COUNT]);
    }
}

Test(cpu, first_bad_index_is_the_one_reported_on_any_number_of_threads) {
    enum { COUNT = 1 << 20 };
    static int64_t indices[COUNT];
    for (int i = COUNT / 2 - 5000; i < COUNT; i += 1001)
        indices[i] = i;
    frit_scope scope = frit_scope_begin();
    frit_tensor index = frit_from_data(indices, FRIT_DIMS(COUNT), FRIT_I64);
    for (int threads = 1; threads <= 7; threads++) {
        frit_set_num_threads(threads);
        EXPECT_ERROR(frit_gather(F32S(1, 2, 3), 0, index), FRIT_ERROR_INDEX, "519288");
    }
    frit_scope_end(scope);
}

Test(cpu, sums_have_the_same_bits_on_any_number_of_threads) {
    frit_scope scope = frit_scope_begin();
    frit_tensor x = frit_randn(FRIT_DIMS(1500, 701), FRIT_F32), first[2];
    EXPECT_OK(frit_realize(x));
    for (int threads = 1; threads <= 64; threads = threads * 2 + 1) {
        frit_set_num_threads(threads);
        frit_tensor sums[] = {frit_sum(x, FRIT_NO_DIMS, false), frit_sum(x, FRIT_DIMS(0), false)};
        EXPECT_OK(frit_realize_all(sums, 2));
        if (threads == 1)
            memcpy(first, sums, sizeof sums);
        EXPECT_SAME(sums[0], first[0], 0);
        EXPECT_SAME(sums[1], first[1], 0);
    }
    frit_scope_end(scope);
}

Test(cpu, every_target_that_the_processor_has_gives_the_answer) {
    const char *names[] = {"avx512", "avx2", "neon", "baseline", "baseline32", "baseline64"};
    int usable = 0;
    for (int i = 0; i < 6; i++) {
        frit_status status = frit_set_cpu_target(names[i]);
        if (status != FRIT_OK) {
            EXPECT_FAILURE(status, FRIT_ERROR_DEVICE, "this processor cannot run");
            continue;
        }
        cr_expect_str_eq(frit_get_cpu_target(), names[i]);
        EXPECT_OK(probe_sized(1, 77));
        cr_expect_eq(COUNTER(PLANS), ++usable);
    }
    cr_expect(usable >= 3 && usable < 6);
}

// The allocator reuses memory, and keeps only so much of it.
#include "runtime/cpu/allocator.h"
#include "tests/support/modes.h"
#include "tests/support/sandbox.h"

#include <sys/resource.h>

enum { MEGABYTE = 1 << 20 };

static void *touched(int64_t bytes) {
    void *data = NULL;
    cr_assert_eq(cpu_allocate(bytes, &data), FRIT_OK);
    return memset(data, 1, bytes);
}

static long page_faults(void) {
    struct rusage usage;
    getrusage(RUSAGE_THREAD, &usage);
    return usage.ru_minflt;
}

Test(allocator, blocks_of_every_size_are_aligned_and_whole) {
    for (int64_t power = 1; power <= 4 * MEGABYTE; power *= 2)
        for (int64_t bytes = power; bytes <= power + 1; bytes++) {
            void *data = touched(bytes);
            cr_expect_eq((uintptr_t)data % 64, 0);
            cpu_release(data, bytes);
        }
}

Test(allocator, steady_loop_takes_no_page_faults) {
    const int64_t sizes[] = {200000, 3 * MEGABYTE, 900000, 40 * MEGABYTE};
    long faults = 0;
    for (int step = 0; step < 6; step++) {
        faults = step == 2 ? page_faults() : faults;
        void *held[4];
        for (int i = 0; i < 4; i++)
            held[i] = touched(sizes[i]);
        for (int i = 0; i < 4; i++)
            cpu_release(held[i], sizes[i]);
    }
    cr_expect_lt(page_faults() - faults, 10);
}

Test(allocator, large_neighbours_start_at_different_places_in_their_pages) {
    bool taken[64] = {0};
    void *held[8];
    for (int i = 0; i < 8; i++) {
        held[i] = touched(2 * MEGABYTE);
        bool *line = &taken[(uintptr_t)held[i] % 4096 / 64];
        cr_expect_not(*line);
        *line = true;
    }
    for (int i = 0; i < 8; i++)
        cpu_release(held[i], 2 * MEGABYTE);
}

Test(allocator, sizes_that_never_recur_do_not_pile_up_and_emptying_returns_the_rest) {
    int64_t before = resident_bytes(), total = 0;
    for (int64_t bytes = 4 * MEGABYTE; bytes < 40 * MEGABYTE; bytes += bytes / 8) {
        cpu_release(touched(bytes), bytes);
        total += bytes;
    }
    cr_assert_gt(total, 280 * MEGABYTE);
    cr_expect_lt(resident_bytes() - before, 120 * MEGABYTE);
    frit_empty_cache();
    cr_expect_lt(resident_bytes() - before, 8 * MEGABYTE);
}

Test(allocator, impossible_request_is_an_error_that_gives_its_size) {
    void *data = NULL;
    EXPECT_FAILURE(cpu_allocate((int64_t)1 << 59, &data), FRIT_ERROR_MEMORY,
                   "576460752303423488 bytes");
    cpu_release(touched(MEGABYTE), MEGABYTE);
}

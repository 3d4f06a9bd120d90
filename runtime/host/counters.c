// Counters are relaxed atomics: they order nothing, and cost one instruction to keep.
#include "runtime/host/counters.h"

#include "base/integer.h"

#include <stdatomic.h>

static const char *const names[] = {
    [FRIT_COUNTER_KERNELS] = "kernels",
    [FRIT_COUNTER_COMPILES] = "compiles",
    [FRIT_COUNTER_PLANS] = "plans",
    [FRIT_COUNTER_PLAN_HITS] = "plan_hits",
    [FRIT_COUNTER_MEMORY_HITS] = "memory_hits",
    [FRIT_COUNTER_DISK_HITS] = "disk_hits",
    [FRIT_COUNTER_ALLOCATIONS] = "allocations",
    [FRIT_COUNTER_LIVE_BYTES] = "live_bytes",
    [FRIT_COUNTER_PEAK_BYTES] = "peak_bytes",
    [FRIT_COUNTER_PLAN_NS] = "plan_ns",
    [FRIT_COUNTER_PLANS_FOR_NEW_SIZES] = "plans_for_new_sizes",
    [FRIT_COUNTER_COMPILE_NS] = "compile_ns",
    [FRIT_COUNTER_KERNELS_COMPILED] = "kernels_compiled",
    [FRIT_COUNTER_KERNELS_RECOMPILED] = "kernels_recompiled",
    [FRIT_COUNTER_KERNELS_INTERPRETED] = "kernels_interpreted",
    [FRIT_COUNTER_INTERPRET_NS] = "interpret_ns",
};

static _Atomic int64_t values[COUNT_OF(names)];

void counter_add(frit_counter counter, int64_t amount) {
    atomic_fetch_add_explicit(&values[counter], amount, memory_order_relaxed);
}

void counter_add_bytes(int64_t bytes) {
    int64_t live = bytes + atomic_fetch_add(&values[FRIT_COUNTER_LIVE_BYTES], bytes);
    int64_t peak = values[FRIT_COUNTER_PEAK_BYTES];
    while (live > peak &&
           !atomic_compare_exchange_weak(&values[FRIT_COUNTER_PEAK_BYTES], &peak, live)) {
    }
}

const char *frit_counter_name(frit_counter counter) {
    return (unsigned)counter < COUNT_OF(names) ? names[counter] : NULL;
}

int64_t frit_counter_value(frit_counter counter) {
    return frit_counter_name(counter) ? values[counter] : -1;
}

void frit_reset_counters(void) {
    for (int counter = 0; counter < COUNT_OF(names); counter++)
        if (counter != FRIT_COUNTER_LIVE_BYTES)
            values[counter] = 0;
    counter_add_bytes(0);
}

// A small computation with a known answer, for tests of what surrounds a kernel.
#pragma once

#include "tests/support/modes.h"
#include "tests/support/sandbox.h"

#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#define COUNTER(name) frit_counter_value(FRIT_COUNTER_##name)

// Squares 0, 1, 2, ... modulo 100 and adds them `variant` times, so each variant is a kernel of
// its own. A wrong answer is FRIT_ERROR_INTERNAL. It asserts nothing, so a child may call it.
static inline frit_status probe_sized(int variant, int count) {
    frit_scope scope = frit_scope_begin();
    float *values = calloc(count, sizeof *values);
    for (int i = 0; i < count; i++)
        values[i] = (float)(i % 100);
    frit_tensor x = frit_from_data(values, FRIT_DIMS(count), FRIT_F32), y = frit_mul(x, x);
    for (int i = 0; i < variant; i++)
        y = frit_add(y, x);
    frit_status status = frit_read(y, values, count, FRIT_F32);
    for (int i = 0; status == FRIT_OK && i < count; i++)
        if (values[i] != (float)(i % 100 * (i % 100 + variant)))
            status = FRIT_ERROR_INTERNAL;
    free(values);
    frit_scope_end(scope);
    return status;
}

static inline frit_status probe(int variant) { return probe_sized(variant, 64); }

// Large enough to be shared among threads.
static inline frit_status probe_parallel(void) { return probe_sized(0, 1 << 20); }

static inline int threads_alive(void) { return count_files("/proc/self/task/*"); }

// A sanitizer ends the process when it cannot map memory or start a thread of its own.
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define SANITIZED true
#else
#define SANITIZED false
#endif

// Lets the process map only `bytes` more than it has.
static inline bool limit_address_space(rlim_t bytes) {
    bytes += strtoll(file_text("/proc/self/statm"), NULL, 10) * sysconf(_SC_PAGESIZE);
    return setrlimit(RLIMIT_AS, &(struct rlimit){bytes, bytes}) == 0;
}

// These tests are about the fused CPU device, whatever the environment says.
static inline void use_cpu(void) {
    unsetenv("FRIT_DEVICE");
    unsetenv("FRIT_EAGER");
}

static inline void use_empty_cache(void) {
    use_cpu();
    frit_set_cache_dir(sandbox_path("cache"));
}

// Building kernels by hand, and running many of them for one compiler run.
#pragma once

#include "codegen/c/c.h"
#include "ir/loop/index.h"
#include "tests/codegen/toolchain.h"

typedef struct trial {
    kernel kernel;
    VEC(void *) data; // of each argument; the run's results replace it
    bool general;     // runs with every hole as a run-time argument
    kernel_fault fault;
    const array *untidy; // an argument of which some elements are left as anything
} trial;

typedef struct workshop {
    arena *arena;
    pool *pool;
    const toolchain *toolchain;
    VEC(trial *) trials;
} workshop;

// Calls `test` in a new folder, if the toolchain is installed.
void with_workshop(const toolchain *t, void (*test)(workshop *w));

trial *new_trial(workshop *w, int lanes);
// A zeroed argument of the trial's kernel.
const array *add_array(workshop *w, trial *t, frit_dtype dtype, int64_t count, bool written);
void *data_of(const trial *t, const array *a);
scalar element_of(const trial *t, const array *a, int64_t i);
void set_element(const trial *t, const array *a, int64_t i, scalar value);

stmt *add_statement(workshop *w, stmt *parent, stmt s);
// A loop over variable 0, which `*position` follows, with the lane added if `step` is above 1.
stmt *add_loop(workshop *w, stmt *parent, int64_t count, int step, const expr **position);
// Returns `value`, having given it a name.
const expr *add_let(workshop *w, stmt *parent, const expr *value);
stmt *add_store(workshop *w, stmt *parent, const array *to, const expr *index, const expr *value);

// Compiles every trial with warnings as errors. Returns whether this machine could run them too.
// Those that need no emulator are also interpreted, which must give the same bits and faults.
bool run_trials(workshop *w);

// What the compiler makes of them, as text.
char *assemble_trials(workshop *w);

uint64_t next_random(uint64_t *state);
// Equal bits, or both NaN.
bool same_scalar(frit_dtype dtype, scalar a, scalar b);

// Defines a test for each toolchain, from a function of a workshop.
#define ON_TOOLCHAIN(suite, test, name, ...)                                                       \
    Test(suite, test##_##name) { with_workshop(&(toolchain){__VA_ARGS__}, test); }
#define ON_GCC(suite, test)                                                                        \
    ON_TOOLCHAIN(suite, test, gcc_baseline, "gcc", BASELINE_TARGET, "")                            \
    ON_TOOLCHAIN(suite, test, gcc_avx2, "gcc", AVX2_TARGET, "")                                    \
    ON_TOOLCHAIN(suite, test, gcc_avx512, "gcc", AVX512_TARGET, "")                                \
    ON_TOOLCHAIN(suite, test, gcc_neon, ARM_GCC, NEON_TARGET, ARM_EMULATOR)
#define ON_CLANG(suite, test)                                                                      \
    ON_TOOLCHAIN(suite, test, clang_wide_baseline, "clang", WIDE_BASELINE_TARGET, "")              \
    ON_TOOLCHAIN(suite, test, clang_avx2, "clang", AVX2_TARGET, "")                                \
    ON_TOOLCHAIN(suite, test, clang_avx512, "clang", AVX512_TARGET, "")                            \
    ON_TOOLCHAIN(suite, test, clang_neon, ARM_CLANG, NEON_TARGET, ARM_EMULATOR)

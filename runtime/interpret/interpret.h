// An interpreter of the CPU's kernels, for work that is too small to wait for a compiler. It gives
// the results of the compiled kernel bit for bit, apart from which NaN a NaN is, and the same
// fault.
#pragma once

#include "codegen/source/abi.h"
#include "ir/loop/loop.h"
#include "ir/target/target.h"

// A kernel as the instructions of runtime/interpret/instruction.h, with its sizes built in.
typedef struct register_code {
    const void *instructions;
    int argument_count;
    int64_t register_bytes; // a multiple of 64
    int64_t base;           // where among those bytes register 0 is
} register_code;

// Runs inside arena_try on both arenas. The result is in `keeper`, and keeps nothing of `k`.
const register_code *interpreter_translate(arena *a, arena *keeper, const kernel *k,
                                           const target *t);

// As kernel_function. `registers` are for this call alone, and aligned to 64.
void interpreter_run(const register_code *code, void *const *arguments, int64_t first, int64_t end,
                     void *scratch, kernel_fault *fault, char *registers);

// Roughly how many nanoseconds of one processor that takes for all the tasks, beyond what the
// compiled kernel would. Runs inside arena_try.
double interpreter_estimate(arena *a, const kernel *k);

// How a compiled C kernel is called. A kernel links nothing and starts no threads: its caller
// shares the tasks out, so that the library and an exported function can each do so their own way.
#pragma once

#include <stdint.h>

// Part of every cache key. Raise it when this file changes.
enum { KERNEL_ABI_VERSION = 1 };

// A kernel fills in a zeroed record at its first failed check, and leaves a filled one alone. It
// does so without atomics, so calls that run at the same time need a record each.
typedef struct kernel_fault {
    int64_t check; // one more than the position in kernel.checks, or 0
    int64_t value; // what failed it
} kernel_fault;

// Does the tasks from `first` up to `end`.
//   arguments  an address for each of kernel.arguments, by-value ones too, aligned to its element
//   sizes      from source_sizes; may be NULL if no hole is general
//   scratch    kernel.scratch_bytes for this call alone, aligned to 64
typedef void kernel_function(void *const *arguments, const int64_t *sizes, int64_t first,
                             int64_t end, void *scratch, kernel_fault *fault);

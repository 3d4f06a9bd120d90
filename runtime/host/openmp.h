// The host's OpenMP runtime, if it has one. frit links none.
#pragma once

typedef struct openmp {
    // What `#pragma omp parallel` calls. GNU's, LLVM's and Intel's runtimes all have it.
    void (*parallel)(void (*body)(void *context), void *context, unsigned threads, unsigned flags);
    int (*thread_num)(void), (*in_parallel)(void), (*max_threads)(void);
} openmp;

// Looks for a runtime, which the host may load at any time, as `import torch` does. This takes
// about a microsecond, so it is done for each new plan and not for each kernel.
void openmp_search(void);

// The runtime that a search has found, or NULL.
const openmp *openmp_found(void);

// Kernels of the CPU that are in use but not compiled, with the time that this has cost. There is
// one for each key, whichever plans need it. Any thread may use them.
#pragma once

#include "runtime/cache/kernel_request.h"

#include <sys/queue.h>

typedef struct candidate {
    kernel_request request; // with a source of its own, and no kernel
    target target;
    digest key;
    double cost;           // nanoseconds that the compiler will take over it, once it has started
    _Atomic int64_t spent; // nanoseconds that having it compiled might have saved
    atomic_bool failed;    // to compile, when nobody was waiting for it
    void *_Atomic entry;   // once it is compiled

    // The table's own.
    int holders;
    arena memory, hold;
    LIST_ENTRY(candidate) in_bucket;
    TAILQ_ENTRY(candidate) in_queue;
} candidate;

// Those that take an arena run inside arena_try on it, and the candidates that they give last at
// least until it is freed.

// NULL if there is none with this key, or it has been compiled.
candidate *candidate_find(arena *a, digest key);
// The candidate for `r`, which is made if need be.
candidate *candidate_add(arena *a, const kernel_request *r, const target *t);

typedef VEC(candidate *) candidate_vec;
// Those that have not failed and have spent at least this share of their cost.
candidate_vec candidates_list(arena *a, double share);

// Gives `c` its entry, if the kernel cache has it now.
frit_status candidate_fulfil(candidate *c);

// Forgets the candidates that nothing holds, except the `kept` that were held most recently.
void candidates_trim(int64_t kept);

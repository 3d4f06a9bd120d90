// A kernel that a plan needs, and which of its sizes are compiled in. See codegen/source/source.h
// for templates and holes.
#pragma once

#include "runtime/device/backend.h"

typedef struct kernel_request {
    const kernel *kernel;
    const kernel_source *source;
    digest template_hash;        // with the target
    const bool *general;         // for each hole, or NULL if none is
    void *entry;                 // once it has been found or compiled
    struct candidate *candidate; // what stands for the entry, if the kernel is to be interpreted
} kernel_request;

kernel_request kernel_request_new(const kernel *k, const kernel_source *source, const target *t);
// Equal for requests that can share compiled code.
digest kernel_request_key(const kernel_request *r);

// Sets `general` in the requests that have no entry yet. Runs inside arena_try.
void kernel_requests_generalise(arena *a, kernel_request *requests, int count, size_policy sizes);

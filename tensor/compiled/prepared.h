// Keeping prepared values from one call to the next. Everything here is guarded by the lock.
#pragma once

#include "runtime/program/preparation.h"
#include "tensor/storage/storage.h"

// Names what a storage holds now, and nothing that it has held or will. Zero if it is shared.
typedef struct version {
    uint64_t value, overwrites;
} version;

version storage_version(const storage *s);

// The values that one function keeps alive. A zeroed one is empty.
typedef struct kept_values {
    struct kept **at;
    int count;
} kept_values;

void kept_values_free(kept_values *k);

// One call's prepared values. The arrays are by parameter.
typedef struct provisions {
    const preparation *preparation;
    plan_key *keys; // zero for a value that must not be kept
    buffer **values;
    bool complete; // they were all found
} provisions;

// Finds those values of `p` that any function has kept for parameters of these versions, and lets
// go of those in `k` that are out of date. The operation owns the result.
provisions *provisions_find(const preparation *p, const version *versions, kept_values *k);
// Keeps them in `k`, once preparation_run has made the rest.
void provisions_keep(const provisions *found, kept_values *k);

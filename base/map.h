// A hash table in an arena from 64-bit keys to pointers or numbers. A zeroed one is empty.
#pragma once

#include "base/arena.h"

typedef union map_value {
    void *pointer;
    const void *constant;
    int64_t number;
} map_value;

typedef struct map {
    struct map_entry *entries;
    size_t count, capacity;
} map;

// The value of `key`, or NULL. The pointer lasts until the next insertion.
map_value *map_find(const map *m, uint64_t key);
// The value of `key`, inserted as zero if it is new.
map_value *map_slot(arena *a, map *m, uint64_t key);

// Folds `value` into a running hash. For tables only: cache keys use xxHash.
static inline uint64_t hash_mix(uint64_t hash, uint64_t value) {
    hash = (hash ^ value) * 0x9e3779b97f4a7c15U + 1;
    return hash ^ (hash >> 29);
}

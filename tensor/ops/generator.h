// The random generator, inside an operation. A draw is a function of its seed and a counter.
#pragma once

#include "tensor/record/record.h"

// The process's generator. Seeding it sets the counter to 0.
typedef struct generator {
    uint64_t seed, counter;
} generator;
extern generator random_generator; // guarded by the lock

// OP_RANDOM of this shape, with the next counter of the process's generator.
value *record_random(int rank, const int64_t *dims);

// The seed, and the first of the next `draws` counters, as i64 scalars.
void record_random_key(uint64_t draws, value *key[2]);

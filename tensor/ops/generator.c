// A trace cannot know the generator of a later call, so it counts its draws from an unknown one.
#include "tensor/ops/generator.h"

#include "tensor/record/vmap_guard.h"
#include "tensor/storage/trace.h"

#include <string.h>

generator random_generator;

void record_random_key(uint64_t draws, value *key[2]) {
    trace *t = lock_holder->modes.trace;
    if (t) {
        key[0] = trace_random_base(0);
        value *drawn = record_const(&key[0]->type, (scalar){.i = (int64_t)t->draws});
        key[1] = record_binary(OP_ADD, trace_random_base(1), drawn);
        t->draws += draws;
        return;
    }
    key[0] = record_scalar(FRIT_I64, (scalar){.i = (int64_t)random_generator.seed});
    key[1] = record_scalar(FRIT_I64, (scalar){.i = (int64_t)random_generator.counter});
    random_generator.counter += draws;
}

value *record_random(int rank, const int64_t *dims) {
    value *key[2];
    record_random_key(1, key);
    key[1] = counter_under_vmap(key[1]);
    node n = {.op = OP_RANDOM, .arity = 2, .type = {FRIT_I32, rank, {0}}};
    memcpy(n.type.dims, dims, (size_t)rank * sizeof *dims);
    return record(&n, key);
}

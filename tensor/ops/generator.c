// A trace cannot know the generator of a later call, nor a body that of a step, so each counts its
// draws from an unknown one.
#include "tensor/ops/generator.h"

#include "tensor/record/open_body.h"
#include "tensor/record/vmap_guard.h"
#include "tensor/storage/trace.h"

#include <string.h>

generator random_generator;

void record_random_key(uint64_t draws, value *key[2]) {
    trace *t = lock_holder->modes.trace;
    open_body *b = lock_holder->modes.body;
    if (b || t) {
        for (int i = 0; i < 2; i++)
            key[i] = b ? open_body_random(b, i) : trace_random_base(i);
        uint64_t *drawn = b ? &b->draws : &t->draws;
        value *offset = record_const(&key[1]->type, (scalar){.i = (int64_t)*drawn});
        key[1] = record_binary(OP_ADD, key[1], offset);
        *drawn += draws;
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

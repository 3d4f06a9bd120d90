// A 128-bit key for a graph, or for anything else that can be written as a list of words.
#pragma once

#include "base/integer.h"
#include "ir/graph/graph.h"

typedef struct plan_key {
    uint64_t low, high;
} plan_key;

static inline bool keys_equal(plan_key a, plan_key b) { return a.low == b.low && a.high == b.high; }

// The words are hashed a bufferful at a time. Only `count` need be set at first, to zero.
typedef struct key_writer {
    int count;
    uint64_t words[512];
} key_writer;

plan_key key_finish(const key_writer *k);

static inline void key_put(key_writer *k, uint64_t word) {
    if (k->count == COUNT_OF(k->words)) {
        plan_key so_far = key_finish(k);
        k->words[0] = so_far.low;
        k->words[1] = so_far.high;
        k->count = 2;
    }
    k->words[k->count++] = word;
}

// `what` is an op, or a number of the caller's from OP_COUNT on.
static inline void key_put_head(key_writer *k, uint64_t what, int arity, const type *t) {
    key_put(k, (uint64_t)arity << 32 | what << 16 | (uint64_t)t->dtype << 8 | (uint64_t)t->rank);
    for (int i = 0; i < t->rank; i++)
        key_put(k, (uint64_t)t->dims[i]);
}

// All of a node but its operands.
void key_put_node(key_writer *k, const node *n);
plan_key graph_key(const graph *g);

// What is known of an array without running the function: which seeds reach each element. That has
// one rule for each class of primitive.
#pragma once

#include "ir/graph/graph.h"
#include "passes/sparsity/set.h"

// Counted memory, which is used again once nothing refers to it.
typedef struct block {
    int references;
    size_t bytes;
    struct block *next_free;
    _Alignas(8) char data[];
} block;

typedef struct reach {
    block *sets;  // a set for each element, or NULL if all are empty
    block *known; // the elements, if they are integers or bools that no input can change, or NULL
} reach;

typedef struct reach_store {
    arena *arena;
    set_store *sets;
    map free_blocks; // by size
} reach_store;

// Zeros, with one reference.
block *block_new(reach_store *s, int64_t bytes);
static inline block *sets_new(reach_store *s, const type *t) {
    return block_new(s, type_count(t) * (int64_t)sizeof(set));
}
static inline set *sets_in(block *b) { return (set *)(void *)b->data; }

reach reach_retain(reach r);
void reach_release(reach_store *s, reach r);

// Every result has a reference of its own.

// Of the primitive `n` in `g`, given that of each operand.
reach reach_of_node(reach_store *s, const graph *g, const node *n, const reach *in);
// Of an array that may be either of two.
reach reach_either(reach_store *s, reach a, reach b);
bool reach_equal(reach a, reach b);

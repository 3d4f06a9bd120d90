// A recurrence that is being built again. A node of its body may have two copies: one inside the
// new body, and one outside, from which all its steps can be computed at once.
#pragma once

#include "ir/graph/recurrence.h"

// What a node of the body depends on, from the least.
typedef enum source { FROM_NOTHING, FROM_FIXED, FROM_ROWS, FROM_CARRY } source;

// A value that is stacked, so that something can be computed from all its steps afterwards.
typedef struct kept {
    int stand_in, stack; // positions among the hoister's and the builder's
} kept;

typedef struct hoister {
    const node *call;
    const graph *body;
    const recurrence *form;
    recurrence_builder b;
    source *from;
    int *users;
    bool *feeds_carry;
    ref *inside; // in the new body
    // In the outer graph: as one step has it, with stand-ins for what differs between steps.
    ref *outside;
    int_vec stand_ins, batches;
    VEC(kept) kept;
    double bytes; // that batching has cost
} hoister;

// The multiplications of the contraction `n`.
int64_t product_terms(const graph *g, const node *n);
// `n` in `g`, on the images of its operands.
ref copy_node(graph *g, const node *n, const ref *image);
// Takes room for every step of `r`, if there is any and it could have another axis.
bool afford(hoister *h, ref r);

// What one step has of `batch`, outside.
ref add_stand_in(hoister *h, const type *t, ref batch);
// Every step of what `one` is for a single step.
ref all_steps(const hoister *h, ref one);
// Sees to it that every step of `r` can be had after the last, through `outside`.
void keep(hoister *h, ref r);
bool can_keep(hoister *h, ref r);

// Sums of products over labelled axes, which matmul, einsum, attention and convolution all are.
#pragma once

#include "tensor/ops/promote.h"

// Labels are below 64, so that a set of them is a word.
typedef struct axis_labels {
    int count;
    int at[MAX_RANK];
} axis_labels;

// A value with a different label on each axis.
typedef struct labelled {
    value *value;
    axis_labels labels;
} labelled;

void push_label(axis_labels *labels, int label);
uint64_t label_set(const axis_labels *labels);

// Sums `x` over the labels that `wanted` lacks, and puts the others in its order.
value *v_arrange(labelled x, const axis_labels *wanted);
// The product of the two, summed over the labels that `wanted` lacks. An axis that is 1 long in
// just one of them is broadcast; otherwise a label must have one size.
value *v_contract(labelled x, labelled y, const axis_labels *wanted);
// The matrix product of the last two axes, with those of `y` swapped if `transposed`.
value *v_matmul(value *x, value *y, bool transposed);

// A product with packed weights: a sum over k of weight[k][column] * input[row][k], where
//
//     weight = scale * (level - zero) + offset
//
// A level is byte k % 4 of a word, and the words of 16 columns lie side by side. The scale, zero
// and offset hold for a run of terms, so they can be moved out of that run's sum:
//
//     scale * (sum of level * input - zero * sum of input) + offset * sum of input
//
// If the input is a signed byte times a scale that holds as long, a run is summed in integers.
#pragma once

#include "ir/graph/decoding.h"
#include "passes/stage/stage.h"

typedef struct packed_product {
    int column, depth;
    int row; // the longest variable that only the input has, or -1
    int run;
    const expr *weight, *word;
    const expr *scale, *zero, *offset; // each may be NULL. With no scale, the sum is of i32
    const expr *input;
    const expr *input_level, *input_scale; // NULL unless it has that form
} packed_product;

// Whether the sum `s` has that form. If so, fills in `found`.
bool find_packed_product(pool *p, const stage *s, packed_product *found);

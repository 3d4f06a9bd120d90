// The contractions of a chain. Each has some work to do at every level of the chain's loops.
#pragma once

#include "passes/cpu/chain_choice.h"

// An operand or the result, with a stride for each variable of the stage.
typedef struct chain_matrix {
    const array *array;
    const expr *index;
    int64_t stride[MAX_STAGE_VARS];
} chain_matrix;

typedef struct chain_multiplier {
    tiling *tiling;
    const stage *stage;
    chain_product shape;
    const product_choice *how;
    int row, column, last;  // variables
    int down, across, deep; // the same, as a register tile's rows, its lanes and its sum
    // Scratch for the factors that are not the sheet, and for sums over rows.
    chain_matrix with_rows, with_columns, sums;
    bool packs_each_block;
} chain_multiplier;

// Gives the chain's private arrays their scratch.
void place_chain_arrays(tiling *t);

chain_multiplier multiplier_start_task(tiling *t, const stage *s, const product_choice *how);
void multiplier_start_strip(const chain_multiplier *w);
void multiplier_start_pass(const chain_multiplier *w);
void multiplier_add_block(const chain_multiplier *w);
// `part` is NULL unless other tasks have other parts of the sum.
void multiplier_end_task(const chain_multiplier *w, const partial *part);

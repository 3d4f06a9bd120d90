// The contractions of a chain. Each has some work to do at every level of the chain's loops.
#pragma once

#include "passes/cpu/chain_choice.h"

typedef struct chain_multiplier {
    tiling *tiling;
    const stage *stage;
    chain_product shape;
    const product_choice *how;
    place panel, rows, sums; // `rows` and `sums` are from the first column on
    bool packs_each_block;
} chain_multiplier;

// Elements between the columns of a strip's arrays.
int64_t chain_pitch(const tiling *t);

// The arrays of the sheet must have their scratch by now.
chain_multiplier multiplier_start_task(tiling *t, const stage *s, const product_choice *how);
void multiplier_start_strip(chain_multiplier *w);
void multiplier_start_pass(const chain_multiplier *w);
void multiplier_add_block(const chain_multiplier *w);
// `part` is NULL unless other tasks have other parts of the sum.
void multiplier_end_task(const chain_multiplier *w, const partial *part);

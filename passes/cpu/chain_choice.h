// The schedule of a chain (passes/fuse/chain.c). A tile is a strip of rows, one in each lane. It
// makes a few passes along the columns, and each pass takes a block of them at a time through all
// its stages. So only what a later pass reads is kept for the whole length of the strip.
#pragma once

#include "passes/cpu/sweep.h"

// What a contraction of a chain does with the sheet.
typedef enum chain_role {
    OPENS,   // makes it
    CLOSES,  // sums it along the columns
    CROSSES, // sums it along the rows, and so over the strips of a task
} chain_role;

typedef struct chain_product {
    chain_role role;
    // The factor that runs across lanes, and the one that is broadcast. The sheet is the panel of a
    // product that closes, and is broadcast in one that crosses.
    const expr *panel, *broadcast;
    int last; // the variable past the columns: the depth of one that opens, else of its results
} chain_product;

chain_product chain_product_of(const group *g, const stage *s);
// Whether a factor with a row for each column can be read where it lies, by that many strips.
bool chain_reads_in_place(const stage *s, const chain_product *shape, int64_t strips);

// Passes along the columns have odd numbers, and the work on rows between them has even ones.
static inline bool is_column_pass(int pass) { return pass % 2; }

void choose_chain(const chooser *c);

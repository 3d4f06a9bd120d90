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
    // Its two factors; the third is NULL. The variable past the columns is the depth of a product
    // that opens, and otherwise runs along its results.
    const expr *sheet, *with_rows, *with_columns;
} chain_product;

chain_product chain_product_of(const group *g, const stage *s);
// Whether the rows go down the register tile, and the factor with columns across its lanes.
bool chain_is_turned(const group *g, const stage *s, const product_choice *how);

// Passes along the columns have odd numbers, and the work on rows between them has even ones.
static inline bool is_column_pass(int pass) { return pass % 2; }

void choose_chain(const chooser *c);

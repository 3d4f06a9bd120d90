// Contractions of a few rows with weights of f16 or bf16. A register tile would have the weights
// widened into scratch first, which takes longer than a plain sum for each row.
#pragma once

#include "passes/fuse/fuse.h"

// If all the contractions of `g` have such weights, and the same variable of the grid as their
// rows, sets `*rows` to that and returns a copy in which they are plain sums. Otherwise NULL.
const group *as_plain_sums(pool *p, const group *g, const target *t, int *rows);

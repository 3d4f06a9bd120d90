// A contraction seen as a batch of matrix products, and the moving of its operands into tiles.
#pragma once

#include "passes/cuda/flow.h"
#include "passes/cuda/job.h"

typedef struct product {
    const stage *stage;
    space batch, rows, columns, depth; // the result is contiguous along the columns, if at all
    const expr *left, *right;          // the factors that have the rows and the columns
} product;

product as_matrices(stage *const *s);

// The f16 or bf16 value that `e` widens, or else `e`.
const expr *unwidened(const expr *e);

// A factor's `lines` by `depth` elements, to be put in shared memory by a whole block.
typedef struct tile {
    const expr *value;
    const space *side, *along;
    int lines, depth;
    const array *shared;
    int line_pitch, depth_pitch;
    int width;        // neighbours that a thread fetches at once
    bool along_depth; // whether those follow the depth
} tile;

// Chooses how the block fetches `t`, which is filled in up to its pitches.
void tile_arrange(pool *p, const stage *s, tile *t, int threads);

typedef struct fetched {
    expr_vec places, values;
} fetched;

// Starts loading this thread's share of the tile at that line and depth. Depth past the end is
// zero.
fetched tile_fetch(const point *outer, const tile *t, const expr *line, const expr *depth);
// Finishes computing it, and stores it from `offset` on.
void tile_put(thread *th, const tile *t, const fetched *f, const expr *offset);

// Where in a block's tile of results a thread's sums lie. Rows come in `bands` of `height`, and
// columns in `runs` of `width` neighbours.
typedef struct patch {
    const expr *row, *column; // of the first
    int bands, height, runs, width;
    int band_step, row_step, run_step; // between rows or columns
    int band_slot, row_slot, run_slot; // between their sums in registers
} patch;

// For 16 x 16 threads that each take a share of `rows` x `columns`.
patch patch_for_fma(thread *th, int rows, int columns, frit_dtype dtype);
// sums += the product of two tiles with a line pitch of 1, from those offsets on.
void patch_multiply(thread *th, const patch *own, const array *sums, const tile *left,
                    const expr *left_offset, const tile *right, const expr *right_offset);

// A contraction seen as a batch of matrix products, and the moving of its operands into tiles.
#pragma once

#include "passes/cuda/flow.h"
#include "passes/cuda/method.h"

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
    int line_pitch, depth_pitch, copy_pitch;
    int width;        // neighbours that a thread fetches at once
    bool along_depth; // whether those follow the depth
} tile;

// Gives `t` shared memory for that many copies, laid out for FMA or for tensor cores.
void tile_allocate(thread *th, tile *t, frit_dtype dtype, bool tensor_cores, int copies);
// Chooses how the block fetches `t`, which is filled in up to its pitches.
void tile_arrange(pool *p, const stage *s, tile *t);
const expr *tile_index(pool *p, const tile *t, const expr *copy, const expr *line,
                       const expr *depth);

typedef struct fetched {
    expr_vec lines, depths, values;
} fetched;

// Starts loading this thread's share of the tile from that line and depth on. Depth past the end is
// zero.
fetched tile_fetch(const point *outer, const tile *t, const expr *line, const expr *depth);
// Finishes computing it, and stores it.
void tile_put(thread *th, const tile *t, const fetched *f, const expr *copy);

// Whether `condition` holds in any thread, in step `number` of a loop over tiles. It is a barrier.
const expr *any_in_block(thread *th, const expr *condition, const expr *number);

// Where in a block's tile of results a thread's sums lie. Rows come in `bands` of `height`, and
// columns in `runs` of `width` neighbours.
typedef struct patch {
    const expr *row, *column;           // of the first
    const expr *warp_row, *warp_column; // of its warp's first on tensor cores; otherwise NULL
    int sharers, sharer_stride;         // the lanes of a warp that have the same rows
    int bands, height, runs, width;
    int band_step, row_step, run_step;                // between rows or columns
    int band_registers, row_registers, run_registers; // between their sums in registers
} patch;

bool suits_tensor_cores(const target *t, frit_dtype dtype);
// A thread's share of `rows` x `columns`.
patch patch_for_fma(thread *th, int rows, int columns, frit_dtype dtype);
patch patch_for_mma(thread *th, int rows, int columns, int warps_across);

static inline int patch_rows(const patch *own) { return own->bands * own->height; }
static inline int patch_columns(const patch *own) { return own->runs * own->width; }
// Where the thread's row `i` and column `c` are in the tile, and their sum among its registers.
const expr *patch_row(pool *p, const patch *own, int i);
const expr *patch_column(pool *p, const patch *own, int c);
int patch_register(const patch *own, int i, int c);
// Puts the point at column `c`, where the tile starts at `first` in `s`.
void patch_place(point *at, const patch *own, const space *s, const expr *first, int c);

// sums += the product of copy `which` of two tiles.
void patch_multiply(thread *th, const patch *own, const array *sums, const tile *left,
                    const tile *right, const expr *which);

// What the ways of writing a packed product share.
#pragma once

#include "passes/cpu/tile.h"
#include "passes/stage/packed.h"

// The product's own loops. The nests that it writes have no sums, and so never use these.
enum { VAR_BAND = VAR_SUM_BLOCK, VAR_VECTOR, VAR_PANEL, VAR_BLOCK, VAR_ELEMENT };

typedef struct packed_writer {
    machine *m;
    pool *pool;
    const packed_choice *how;
    packed_product form; // as the tile sees it
    int spare;           // a variable that the stage lacks
    range rows, columns;
    int64_t depth;
    const expr *row; // the variable of `rows`, or 0
    place to;        // has room for whole register tiles
} packed_writer;

// The rows that scratch must have room for, since tiles of any kind may go past the last.
int64_t packed_room(const packed_writer *w);
// Opens a loop from 0 below `count`, and returns its variable.
const expr *packed_loop(const packed_writer *w, int var, const expr *count, int64_t step);
// Opens the loop over the rows, which body_close ends.
void packed_each_row(const packed_writer *w);
// The tile's columns in bands of 16, which are interleaved.
const expr *packed_bands(const packed_writer *w);
// Some of the product's weights, for the lanes from `column` on. Accepts NULL.
const expr *packed_at(const packed_writer *w, const expr *e, const expr *column, const expr *k);
// Where the results for those lanes go.
const expr *packed_result(const packed_writer *w, const expr *row, const expr *column);
// Fetches the weights that come some way after those of a block.
void packed_prefetch(const packed_writer *w, const expr *column, const expr *block);

// Copies `e`, a part of the input, to scratch. Rows are a whole number of blocks apart.
place packed_copy_input(const packed_writer *w, const expr *e, frit_dtype dtype);
// The sums of each `run` of the first `count` elements of `terms`, in new scratch.
const array *packed_sum_runs(const packed_writer *w, const array *terms, const expr *count,
                             int run);

static inline const expr *packed_load(const packed_writer *w, const array *a, const expr *index) {
    return x_load(w->pool, a, index, x_bool(w->pool, true));
}

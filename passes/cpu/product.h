// Contractions on a CPU. One factor runs across lanes and is packed into a panel; the other is
// broadcast, an element at a time, to the rows of a register tile. Producers are fused by being
// computed as they are packed, and consumers by reading the tile of results from scratch.
#pragma once

#include "passes/cpu/tile.h"

// Variables that are taken as one, innermost first.
typedef struct side {
    int count, var[MAX_STAGE_VARS];
    uint64_t mask;
} side;

typedef struct product {
    const expr *panel, *broadcast; // the two factors
    side columns, rows, depth;
    int vectors, tile_rows; // of the register tile
    int64_t block_depth;    // steps of the sum that one packing covers
    bool tall;              // many rows by few columns in a tile
} product;

static inline bool is_unguarded_load(const expr *e) {
    return e->kind == X_LOAD && x_is(e->in[1], 1);
}

// Which factor is which, for `s` in a group whose strip is known.
product product_shape(const tiling *t, const stage *s);
// Sets the tile size and strip for a group in which `s` is the largest contraction.
void product_tiles(tiling *t, const stage *s);
// Computes the tile of `s` in scratch, and copies it to its array unless that is private.
void product_emit(tiling *t, const stage *s);

// Sets `size` for the variables of `s` so that they make at most about `wanted` points of the
// `extent` that there are, in pieces of even size, and a multiple of `unit` where that can be.
void side_cut(const side *s, const int64_t *extent, int64_t wanted, int64_t unit, int64_t *size);
// The stride of `index` along the side if its variables, at these sizes, move it as one; else 0.
int64_t side_stride(const side *s, const int64_t *size, const expr *index);
// Whether a factor is best read where it lies, as rows to broadcast.
bool broadcasts_in_place(const machine *m, const product *p, const expr *factor,
                         const int64_t *size);

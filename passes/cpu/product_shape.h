// A contraction seen as rows times a panel. One factor, the panel, runs across lanes; the other is
// broadcast, an element at a time, to the rows of a register tile.
#pragma once

#include "passes/cpu/nest.h"

// Variables that are taken as one, innermost first.
typedef struct side {
    int count, var[MAX_STAGE_VARS];
    uint64_t mask, limited;
} side;

typedef struct product {
    const expr *panel, *broadcast; // the two factors
    side columns, rows, depth;
} product;

product product_of(const machine *m, const stage *s, bool second_across);

static inline bool is_unguarded_load(const expr *e) {
    return e->kind == X_LOAD && x_is(e->in[1], 1);
}

// The address under `factor` that has most of `vars`, or `factor` if none has any.
const expr *first_address(pool *p, const expr *factor, uint64_t vars);
// Sets `size` for the variables of `s` so that they make at most about `wanted` points of the
// `extent` that there are, in pieces of even size, and a multiple of `unit` where that can be.
void side_cut(const side *s, const int64_t *extent, int64_t wanted, int64_t unit, int64_t *size);
// The stride of `index` along the side if its variables, at these sizes, move it as one; else 0.
int64_t side_stride(const side *s, const int64_t *size, const expr *index);
// Whether a factor is best read where it lies, as rows to broadcast.
bool broadcasts_in_place(const machine *m, const product *p, const expr *factor,
                         const int64_t *size);
// Whether all the rows, read where they lie, would fall in one set of the cache.
bool rows_collide(const product *shape, const int64_t *size);

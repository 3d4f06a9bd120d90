// A group's grid cut into tiles, and its stages as one tile sees them: variables count from the
// tile's origin, and private arrays are tile-sized scratch.
#pragma once

#include "passes/cpu/nest.h"
#include "passes/fuse/fuse.h"

// Where a tile keeps a private array.
typedef struct scratch_array {
    const array *scratch;
    digit_vec digits;
    bool is_one_block; // of a chain's columns
} scratch_array;

typedef struct tiling {
    machine m;
    const group *group;
    cpu_schedule *schedule;
    const expr *limit[MAX_STAGE_VARS]; // from group_limit
    const expr *origin[MAX_STAGE_VARS];
    range range[MAX_STAGE_VARS];
    map in_scratch; // a scratch_array, by array id
    map transposed; // as in a nest
    struct {        // of a chain's columns, while its loop is open
        const expr *origin;
        range range;
    } block;
} tiling;

// Whether `s` may stop along `v` before some other stage does.
static inline bool stops_early(const tiling *t, const stage *s, int v) {
    return s->limit[v] && (v >= t->group->rank || s->limit[v] != t->limit[v]);
}
range tile_range(const tiling *t, const stage *s, int v);
// Opens a loop over the blocks of a chain's `columns` from `begin` on, and returns how many to
// close.
int tile_open_blocks(tiling *t, const expr *begin, range columns);
void tile_close_blocks(tiling *t, int open);
// Gives the array of `s` scratch. `strides` are by variable, or NULL for the usual order.
scratch_array *tile_place(tiling *t, const stage *s, frit_dtype dtype, const int64_t *strides,
                          int64_t count);
// Does so in the usual order, if the array is private and has none yet.
void tile_keep(tiling *t, const stage *s);
const scratch_array *tile_scratch(const tiling *t, const array *a);
// Whether the array of `s` is best stored past the caches.
bool tile_streams(const tiling *t, const stage *s);

// Rewrites a stage's expressions for the tile.
typedef struct localiser {
    const tiling *tiling;
    const expr *vars[MAX_VARS];
    rewriter to_scratch, to_tile;
} localiser;

localiser *localiser_new(const tiling *t, const stage *s);
const expr *localise(localiser *l, const expr *e);
// From now on, what `r` of `s` stores is used in place of loading it.
void localise_forward(localiser *l, const stage *s, const result *r);
// Where the tile keeps the element of `a` at `index`.
place localise_place(localiser *l, const array *a, const expr *index);

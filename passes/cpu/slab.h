// The kernel of a group that is computed in slabs: see passes/fuse/slab.h.
#pragma once

#include "passes/cpu/nest.h"
#include "passes/fuse/slab.h"

kernel *slab_kernel(pool *p, const slab *s, const target *t, bool general);

// One stage as a slab sees it: variables count from the start of its box, and what the slab keeps
// is in scratch.
typedef struct boxed_stage {
    const slab_stage *member;
    const array *to;
    VEC(result) results;
    range range[MAX_STAGE_VARS];
    const expr *parts_done; // not 0 if `to` has the sums of earlier slabs
} boxed_stage;

// slab_sum.c
// Opens the loops that `vars` need, in the order of `address`, and returns how many.
int open_box_loops(machine *m, const range *ranges, uint64_t vars, const expr *address);
void close_box_loops(machine *m, int open);
void emit_panel_product(machine *m, const boxed_stage *s);
void emit_windows(machine *m, const boxed_stage *s);

// How values get from one stage of a kernel to the next. If a thread reads an element that it wrote
// itself, the value is simply passed on, and so whole rows stay in registers. An array of which
// that is not always so is spilled: to shared memory if it is private and fits.
#pragma once

#include "ir/loop/rewrite.h"
#include "passes/cuda/space.h"
#include "passes/cuda/thread.h"
#include "passes/fuse/fuse.h"

typedef struct flow {
    thread *thread;
    const group *group;
    map *spilled;     // by array id; kept between attempts at a kernel
    bool missed;      // something was found to need spilling, so this attempt is void
    int64_t seats;    // points of the grid that a block has in hand at once
    bool interleaved; // neighbouring threads have neighbouring seats
    int64_t room;     // bytes of shared memory left for spills
    map writers, held, moved;
    expr_vec fresh; // values written since flow_settle
} flow;

// One iteration of a stage, as a thread runs it.
typedef struct point {
    flow *flow;
    const expr *at[MAX_VARS]; // the value of each of the stage's variables
    const expr *valid;        // false where a thread only repeats another's work
    const expr *kept;         // the same, but true if only the grid point is repeated
    const expr *seat;         // which of the block's points of the grid it belongs to
    rewriter rewriter;
} point;

typedef VEC(point *) point_vec;

// `spilled` may be NULL if every value is sure to be passed on.
flow *flow_new(thread *t, const group *g, map *spilled);
bool flow_is_spilled(const flow *f, const array *a);

// A copy of `parent`, or a valid point if that is NULL. Set `at` before asking for values.
point *point_new(flow *f, const point *parent);
// Puts the point at `start` + `offset` in `s`, where `start` is a multiple of `width` and `offset`
// is below it. Past the end of `s` the point is not valid, and repeats an earlier one.
void point_place(point *at, const space *s, const expr *start, int width, int offset);
// A stage's expression as it is at that point.
const expr *point_value(point *at, const expr *e);

// Makes `value` the element of the stage's array at `index`, which is one of the stage's own
// expressions. Where several threads have the value, `guard` picks the one that stores it.
void point_write(point *at, const stage *s, const expr *index, const expr *value,
                 const expr *guard);
// Does all that a map or an adding scatter does at the point.
void point_run(point *at, const stage *s, const expr *guard);
// Computes the values written so far, before anything can overwrite what they are made of.
void flow_settle(flow *f);

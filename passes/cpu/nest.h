// A nest is one pass over a tile: some loops, and the stores that share them. Whatever a CPU kernel
// does other than a register tile or a sort is a nest, so vectors, tails and accumulators are
// worked out in one place.
#pragma once

#include "ir/loop/body.h"
#include "ir/target/cpu_tuning.h"
#include "ir/target/target.h"
#include "ir/target/tuning.h"
#include "passes/cpu/machine.h"
#include "passes/cpu/schedule.h"

// Whether `a` is unlikely to be in a core's own caches.
static inline bool is_far(const machine *m, const array *a) {
    return a->space == SPACE_MEMORY && a->count * dtype_size(a->dtype) >= m->target->l2_bytes;
}

// A variable runs from 0 to below `count`, which is at most `most` and a multiple of `multiple`.
typedef struct range {
    const expr *count;
    int64_t most, multiple;
} range;

// One line of the loops' body: to[index] = value * factor, perhaps combined over some variables.
typedef struct line {
    const array *to; // NULL for a value that only later lines use
    const expr *index, *value, *factor;
    op combine;       // OP_COUNT just stores
    uint64_t reduced; // a bit for each variable that it combines over
    bool running;     // stores every partial result: a running sum
    bool adds;        // combines with what is there
    bool stream;      // as in S_STORE
    bool overrun;     // may write up to a vector past the end of a row
} line;

typedef struct nest {
    const char *comment;
    uint64_t vars; // those with loops; others are set outside
    range range[MAX_STAGE_VARS];
    VEC(line) lines;
    uint64_t serial;         // never across lanes, unless it runs through long segments
    const expr *begin, *end; // as in a stage, for the one serial variable
    int64_t mean_segment;    // the mean distance between those
    VEC(place) upcoming;     // to prefetch, by the nest's variables
    map *transposed;    // if set, loads that earlier nests over the same ranges have transposed
    bool widens_loads;  // to transpose those of under 4 bytes
    bool free_of_sizes; // see vectorise.c; nest_emit_as sets it
} nest;

typedef VEC(nest) nest_vec;

// Whether the count is always `most`, even if a general kernel does not know that.
static inline bool range_is_full(range r) { return r.multiple == r.most; }
range range_of(pool *p, int64_t count);
// The same for a loop of the kernel.
range range_whole(const machine *m, int64_t count);
// The range of a variable that stops at `limit`, or has none if that is NULL.
range range_limited(const machine *m, const expr *limit, int64_t extent);
// The part of `whole` that starts at `origin`, which is within it, and is at most `size` long.
range range_part(const machine *m, range whole, const expr *origin, int64_t size);
// Variable `v` for a loop over `r`, or 0 if it needs none.
const expr *range_var(pool *p, int v, range r);
// Gives `n` a loop for `v` if `r` needs one.
void nest_loop(nest *n, int v, range r);
// A nest with the one line to[index] = value, and no loops yet.
nest nest_of_store(pool *p, const char *comment, const array *to, const expr *index,
                   const expr *value);
// Whether some line reduces, scans or scatters, so that the order of the loops matters.
bool nest_combines(const nest *n);
// How long the loop over `v` is taken to be, when choosing.
static inline int64_t nest_extent(const nest *n, int v) {
    return n->free_of_sizes && n->range[v].most > SHORT_AXIS ? GENERAL_EXTENT : n->range[v].most;
}
// `s` as a nest over all of its points, for pricing.
nest whole_nest(pool *p, const stage *s);

typedef struct lane_choice {
    int var; // or NO_AXIS
    double cycles;
    int cost; // of the body, in instructions
} lane_choice;

// The variable that it is cheapest to run across lanes.
lane_choice nest_choose_lanes(const machine *m, const nest *n);
// Whether `axis`, which may be any number, could be chosen instead.
bool nest_allows_axis(const machine *m, const nest *n, int axis);
expr_vec nest_exprs(pool *p, const nest *n);
// The address that the loops are best ordered for.
const expr *nest_main_address(const nest *n, const expr_vec *exprs);
// The variable along which `load` is contiguous, if transposing it for `lane` pays, or -1.
int transposable_along(const machine *m, const nest *n, const expr *load, int lane);
// Brings loads that lie across `lane` into scratch by transposition, and points `n` at that.
// Returns false if that has done all of the nest's work.
bool nest_transpose_loads(machine *m, nest *n, int lane);
// Points the stores that lie across `lane` at scratch. Returns the nests that must follow `n`.
nest_vec nest_transpose_stores(machine *m, nest *n, int lane);

// Joins the loops that can be joined, and writes out small windows.
void nest_remove_short_loops(const machine *m, nest *n);

// Writes the loops as `choice` says, and settles what that leaves open.
void nest_emit_as(machine *m, nest *n, loops_choice *choice);
// The same with everything open, for a nest that only serves a sweep.
void nest_emit(machine *m, nest *n);

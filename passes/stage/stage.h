// A stage is one loop nest that fills one array, with everything that is cheaper to compute than to
// store already inlined. Its expressions are scalar, over variables numbered from 0, and its loads
// have flat row-major addresses. Stages know nothing of the target.
#pragma once

#include "ir/loop/rewrite.h"
#include "ir/target/tuning.h"

enum { MAX_STAGE_VARS = 20 };

typedef enum stage_kind {
    STAGE_MAP,        // array[index] = value
    STAGE_REDUCE,     // array[index] = value (times factor, if any), combined over the `along` vars
    STAGE_CONTRACT,   // the same for a float sum whose two factors each have variables of their own
    STAGE_CUMULATIVE, // array[index] = the sum of value so far along the one `along` var
    STAGE_SORT,       // array[index] = the positions that sort value, an i32 or i64, along that var
    STAGE_SCATTER,    // array[index] = value, or += it, in order along that var; index has loads
    STAGE_PACKED,     // a sum of products with packed weights, on a CPU: see packed.h
} stage_kind;

// Reductions, running sums and adding scatters work in value's dtype, and cast the result to the
// array's.
typedef struct result {
    const expr *index, *value;
    const expr *factor; // multiplies value with one rounding, in sums; may be NULL
} result;

// A distinct load of a stage, or one of its stores.
typedef struct array_use {
    const array *array;
    const expr *index;
    const expr *load; // NULL for a store
} array_use;

typedef struct stage {
    stage_kind kind;
    op combine; // OP_ADD, OP_MUL, OP_MAX or OP_MIN; OP_COUNT in a map, or a scatter that overwrites
    int var_count;
    int64_t extent[MAX_STAGE_VARS]; // each at least 2
    // If set, the variable stops there, from 0 up to its extent, and it must: past that, what the
    // stage reads may be unwritten and its masks are gone. See passes/stage/limit.h.
    const expr *limit[MAX_STAGE_VARS];
    uint64_t along;          // a bit for each variable that is reduced, sorted and so on
    const expr *begin, *end; // if set, the one `along` var runs between these: a segment
    const expr *position;    // of a scatter: the part of index that is read from data
    int64_t wanted;      // of a sort: only this many positions at the start of each row are read
    VEC(result) results; // several if short axes were unrolled; only in maps and reduces

    array *array;
    // Whether other stages write `array` too, or it starts as `base`. Otherwise this one writes
    // every element once, and index is affine.
    bool shares_array;
    const array *base; // what `array` must hold before the kernel starts; may be NULL

    int era;            // how many barriers come before it in the graph
    bool in_slabs;      // it was under an OP_SLAB
    int_vec nodes;      // what it computes, in the graph
    const char *reason; // why its value is not inlined into its users

    // These follow from the above; stage_update sets them.
    VEC(array_use) accesses; // stores first
    double points;           // iterations
    double cost;             // vector instructions for each iteration
    int size;                // instructions of code
    expr_vec exprs;          // all of them, operands first
    bool has_check;
} stage;

typedef VEC(stage *) stage_vec;

// Nothing reads `array` from `limit` on, along the axis that has this stride.
typedef struct wanted_part {
    const array *array;
    int64_t stride;
    const expr *limit; // reads only parameters
} wanted_part;

// A recurrence of the graph. Nothing is fused across one.
typedef struct staged_call {
    ref node;
    int after;                   // how many stages come before it
    array **operands, **results; // a carry's operand is NULL if its elements do not matter
    VEC(wanted_part) wanted;     // of the results
} staged_call;

typedef struct staged_graph {
    stage_vec stages; // writers before readers
    VEC(staged_call) calls;
    int param_count, output_count;
    array **params;
    array *
        *outputs; // one may be a parameter's or another output's; NULL if there is nothing to set
    bool fixed_shapes; // as in cut_options
} staged_graph;

typedef struct cut_options {
    bool fixed_shapes; // as in plan_options
    bool early_checks; // each check is a stage, so that they can all run before any is relied on
    bool finds_limits; // the schedules can stop loops at limits
    bool finds_packed; // they have a way with packed weights
} cut_options;

staged_graph cut_graph(pool *p, const graph *g, cut_options options);

static inline uint64_t stage_vars(const stage *s) { return ((uint64_t)1 << s->var_count) - 1; }
static inline bool stage_is_product(const stage *s) {
    return s->kind == STAGE_CONTRACT || s->kind == STAGE_PACKED;
}
static inline bool stage_reduces(const stage *s) {
    return s->kind == STAGE_REDUCE || stage_is_product(s);
}
// Whether reading early is cheaper than keeping a copy of an array that is about to be changed.
static inline bool reads_little_of(double reads, int64_t count) {
    return count > SMALL_ARRAY && reads * LITTLE_PART <= (double)count;
}
static inline double stage_work(const stage *s) { return s->points * s->cost; }
// The product of the extents of `vars`.
int64_t stage_count(const stage *s, uint64_t vars);

// An axis of a stage's array.
typedef struct digit {
    int64_t stride, extent;
    int var;                // that runs along it, or -1 for an unrolled axis
    int64_t scratch_stride; // for a schedule to fill in
} digit;

typedef VEC(digit) digit_vec;
// All of them, innermost first. An array that is shared has just one.
digit_vec stage_digits(arena *a, const stage *s);

uint64_t stage_limited_vars(const stage *s);
// Its limit, or else its extent.
const expr *stage_length(pool *p, const stage *s, int v);

// Whether the two have variables of the same extents and limits.
bool stage_same_loops(const stage *a, const stage *b);
// The variables that must be run from first to last, in one piece.
uint64_t stage_serial_vars(const stage *s);
// How many terms a segment has on average, or 0 if the stage has no segments.
int64_t stage_mean_segment(const stage *s);
// The result's variables that only the first, or only the second, factor of a contraction has.
uint64_t stage_side(const stage *s, bool second);
// Vector instructions for `e` itself.
int expr_cost(const expr *e);

// The expressions that all its others are under. Some are NULL.
expr_vec stage_roots(pool *p, const stage *s);
void stage_update(pool *p, stage *s);
// Rewrites its expressions, but not its limits.
void stage_rewrite(pool *p, stage *s, rewriter *w);
// A copy whose variables can be changed without changing `s`.
stage *stage_copy(pool *p, const stage *s);
// The same, with `vars` renumbered to come after the others.
stage *stage_with_last(pool *p, const stage *s, uint64_t vars);
// A new last variable, or the constant 0 if `extent` is 1. It and the next leave stage_update to
// the caller.
const expr *stage_add_var(pool *p, stage *s, int64_t extent, bool along);
// With nothing to run along, every kind but a scatter is a map.
void stage_make_map(pool *p, stage *s);
// Whether variable `v` runs through whole blocks of `inner`.
bool stage_can_split(const stage *s, int v, int64_t inner);
// Makes it count those, and returns a new last variable for the position in a block. The stage must
// have room for one.
int stage_split(pool *p, stage *s, int v, int64_t inner);
// Splits variables until no division or remainder of one by a factor of its extent is left.
void stage_split_divisions(pool *p, stage *s);
// Whether the two variables are only ever used as outer * extent[inner] + inner, and that has no
// gaps.
bool stage_can_join(const stage *s, int outer, int inner);
// Makes that one variable. It takes the lower number, and those above the higher move down.
void stage_join(pool *p, stage *s, int outer, int inner);
// Joins whatever can be among the variables from `first` on.
void stage_join_all(pool *p, stage *s, int first);
// Gives the number i to the variable that was order[i].
void stage_reorder(pool *p, stage *s, const int *order);

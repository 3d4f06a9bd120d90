// Expressions of the loop IR: one element's value or address, in terms of loop variables. Equal
// expressions of a pool are one object, and every integer one knows the interval it lies in.
#pragma once

#include "ir/graph/graph.h"

typedef enum array_space {
    SPACE_MEMORY,    // a buffer of the plan
    SPACE_VALUE,     // a parameter passed by value: one element
    SPACE_SCRATCH,   // private to a task (on a GPU, to a block), at `offset` in its scratch
    SPACE_REGISTERS, // private to a GPU thread
} array_space;

typedef struct array {
    int id; // unique in the plan; never printed, so that equal kernels have equal source
    array_space space;
    frit_dtype dtype;
    int64_t count;
    bool is_output;              // so it is written to memory even if nothing reads it
    int64_t offset;              // in bytes, a multiple of 64
    int64_t low, high;           // what its integers lie between
    const struct array *overlay; // of scratch: another whose bytes these are, as another dtype
    bool is_settled; // a parameter that seldom changes, so a copy in another order is cheap
    const struct panels *panels; // if it is such a copy: see passes/cpu/panels.h
} array;

typedef enum expr_kind {
    X_CONST,  // `value`
    X_VAR,    // i64 loop variable number `value.i`, below MAX_VARS
    X_LANE,   // each lane's position in its vector
    X_LOCAL,  // mutable variable number `value.i`
    X_AFFINE, // value.i + factor[0] * in[0] + ..., all of one integer dtype, and never wrapping
    X_DIV,    // in[0] over the positive size `value.i`, rounded down
    X_MOD,    // the remainder of that
    X_OP,     // elementwise `op`; on f16 and bf16, only casts to and from f32, bitcast and where
    X_CHECK,  // in[0] through `check`, as OP_CHECK, failing only where in[1] holds
    X_LOAD,   // array[in[0]] where in[1] holds, and zero elsewhere, with no access
    X_FOLD,   // the lanes of in[0] combined by `op`, in a fixed order
} expr_kind;

enum { MAX_VARS = 64 };

typedef struct expr {
    expr_kind kind;
    op op;
    frit_dtype dtype;
    int id;        // its position in the pool, so operands have lower ones
    int listing;   // the last call of expr_list that reached it
    bool varying;  // differs between lanes, and so is a vector; otherwise it is a scalar
    bool mutable;  // reads a local
    int depth;     // of the longest path to a leaf
    uint64_t vars; // a bit for each variable it depends on
    int64_t low, high;
    scalar value;
    int arity;
    const struct expr *const *in;
    const int64_t *factor;
    const array *array;
    const check *check;
} expr;

typedef VEC(const expr *) expr_vec;

typedef struct pool {
    arena *arena;
    map known;
    int count, arrays, listings;
} pool;

array *array_new(pool *p, array_space space, frit_dtype dtype, int64_t count);

// The pool's object equal to `e`, with no simplification. Fills in what follows from operands.
const expr *expr_intern(pool *p, const expr *e);

const expr *x_const(pool *p, frit_dtype dtype, scalar value);
const expr *x_number(pool *p, frit_dtype dtype, int64_t value);
const expr *x_bool(pool *p, bool value);

static inline bool x_is(const expr *e, int64_t value) {
    return e->kind == X_CONST && !dtype_is_float(e->dtype) && e->value.i == value;
}

static inline bool x_within(const expr *e, int64_t low, int64_t high) {
    return e->low >= low && e->high <= high;
}

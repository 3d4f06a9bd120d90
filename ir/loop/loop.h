// Statements of the loop IR, and kernels. Every decision has been taken by the time a kernel
// exists: tiles, vectors, tails and where each value is computed. An emitter only prints it.
//
// Every expression other than a constant, variable, lane or local is given its value by an S_LET
// before it is used, in the same block or one around it. A later S_LET of the same expression, in
// another block or after a local has changed, gives it a new value and needs a new name.
//
// A varying expression is a vector of the kernel's `lanes`, and takes scalars as operands too. An
// access whose index is varying touches one element for each lane. Such an index is always an
// X_AFFINE or X_LANE; see access_shape.
#pragma once

#include "ir/loop/expr.h"

typedef enum stmt_kind {
    S_BLOCK,     // `body`, under `comment` if there is one
    S_LET,       // computes `value`
    S_DECLARE,   // brings the local `target` into scope, as `value`
    S_ASSIGN,    // target = value
    S_FOR,       // `body` for the variable `target` from `begin`, by `step`, while below `end`
    S_IF,        // `body` if the scalar `guard` holds
    S_STORE,     // to = value where `guard` holds; with a scalar index, value and guard are scalars
    S_PREFETCH,  // hints that `to` will be read soon; it may be out of range
    S_TRANSPOSE, // to[c][r] = from[r][c] for `rows` and `columns`, each from 1 to lanes
    S_PRODUCT,   // see below
    S_INDIRECT,  // see below
    S_SORT,      // see below
    S_GPU,       // `gpu`, from ir/loop/gpu.h
} stmt_kind;

// An element of an array or, with strides, a matrix that starts there.
typedef struct place {
    const array *array;
    const expr *index;
    int64_t row_stride, column_stride; // in elements; only S_PRODUCT has column strides
} place;

// S_PRODUCT is the register tile of a contraction, on f32 or f64:
//     to[r][c] = (guard ? to[r][c] : 0) + sum over k below `depth` of from[r][k] * panel[k][c]
// for r below `rows` and c below `vectors` * lanes, adding in order of k with FMA. It takes
// `tile_rows` rows at a time, so `to` has room for a multiple of that if it is scratch; `from` is
// not read past `rows`. A row of the panel is contiguous, unless its column stride is more than 1:
// that is then the distance between its cache lines, and the tile starts at a line or lies within
// one.
//
// S_INDIRECT is the same sum for rows and terms that lie anywhere, as those of a window do. The
// i64 tables give their offsets: from[r][k] is at row_table[2 r] + term_table[k], and to[r] at
// row_table[2 r + 1]. Nothing past `rows` is touched.
//
// An S_BLOCK that has a `to` does just this, so a target that multiplies tiles may do it that way:
//     to[r][c] = sum over k below `depth` of dot(panel[k][c], from[r][k])
// for r below `rows` and c below `columns`, all in i32. `depth` and `columns` are multiples of 16,
// and the panel's lines are apart as in S_PRODUCT. `to` and `from` have room for a multiple of 32
// rows.
//
// S_SORT sorts `rows` keys at `from`, which are i32 or i64, ascending and stably, and leaves their
// i64 positions at `to`. Both are scratch, with room for twice `rows`; the keys are lost. Only the
// first `columns` positions need be right.
typedef struct stmt {
    stmt_kind kind;
    const char *comment;
    const expr *target, *value, *guard;
    const expr *begin, *end;
    int64_t step;
    place to, from, panel, row_table, term_table;
    const expr *rows, *columns, *depth;
    int tile_rows, vectors;
    bool accumulate;   // S_STORE adds to what is there; lanes never share an element
    bool stream;       // S_STORE of whole vectors that nothing will read soon: it may bypass caches
    bool unroll;       // S_FOR with constant bounds, on a GPU
    bool step_is_size; // S_FOR: other sizes would have another step, and may share the code
    const struct gpu_stmt *gpu;
    VEC(struct stmt *) body;
} stmt;

// A kernel's body does the tasks from VAR_FIRST_TASK up to VAR_END_TASK. Tasks are independent, and
// results do not depend on how they are shared among threads.
enum { VAR_FIRST_TASK = MAX_VARS - 2, VAR_END_TASK = MAX_VARS - 1 };

typedef struct kernel_argument {
    const array *array;
    bool read, written; // two arguments may be the same memory
} kernel_argument;

typedef struct kernel {
    const char *name;    // a C identifier made of what it computes, such as "amax_exp_sum"
    const char *summary; // one line on what was fused into it, free of sizes
    VEC(kernel_argument) arguments;
    VEC(const array *) scratch;
    VEC(const check *) checks; // a failed check reports its position here, and the value
    int64_t scratch_bytes;
    int lanes;       // a power of two from 2; no varying value is wider than the target's vectors
    int64_t tasks;   // 1 if the work is too small to share
    bool even_split; // each call has a fixed cost, so give each thread one range of tasks
    // Whether `tasks` is only a bound. Each call, even for no tasks, then leaves the number that
    // have work as an i64 at the start of its scratch. The later ones do nothing.
    bool counts_tasks;
    bool general; // it is meant for many sizes, so short code counts for more than speed
    const struct gpu_launch *gpu; // NULL on the CPU
    const void *schedule;         // the cpu_schedule or cuda_schedule that it was written from
    void (*print_schedule)(text *out, const void *schedule);
    stmt *body;
} kernel;

typedef VEC(kernel *) kernel_vec;
typedef VEC(stmt *) stmt_vec;

// A varying index as base + stride * lane + offsets, for printing. Nothing here needs an S_LET of
// the index itself: the index of an access is printed in place, from its terms.
typedef struct access_shape {
    int64_t stride;      // the factor of X_LANE, or 0
    const expr *offsets; // the one other varying term, or NULL. It is i32 or i64, with factor 1
} access_shape;
access_shape shape_of_access(const expr *index);

// Every statement under `root`, itself included, in the order of the text.
stmt_vec stmt_list(arena *a, stmt *root);

// Fills in the arguments, scratch and checks of `k` from its statements, in order of first use.
void kernel_collect(arena *a, kernel *k);

void expr_print(text *out, const expr *e);
// One line, without the body.
void stmt_print(text *out, const stmt *s);
void kernel_print(text *out, const kernel *k);

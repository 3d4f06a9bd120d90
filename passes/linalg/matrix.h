// The vocabulary of linear algebra. Every algorithm of this folder is written for one matrix, a
// value of rank 2, and gets its batches from passes/derive/batch.h. Vectors are rows or columns.
#pragma once

#include "ir/graph/build.h"
#include "ir/graph/recurrence.h"

#include <float.h>

// The sizes at which the algorithms change, in rows or columns. They decide the order of sums.
// Those of blocks and halves were measured at 1,000 columns on a processor with AVX-512.
enum {
    WRITTEN_OUT = 8,    // up to this, steps are written out, so that they fuse with what is around
    NARROW_BLOCK = 8,   // what a loop takes in a step,
    WIDE_BLOCK = 32,    // or this,
    NARROW_BLOCKS = 64, // of more than this
    MOST_HALVINGS = 2,  // a cut in halves wastes no work as a loop does, but doubles the plan
};

// How many of `size` columns one step of a loop over blocks takes.
static inline int64_t block_size(int64_t size) {
    return size <= NARROW_BLOCKS ? NARROW_BLOCK : WIDE_BLOCK;
}
// Where to cut `size` columns in two.
int64_t first_half(int64_t size);
// As recurrence_end, but may add the steps one after another, with no loop.
void end_steps(recurrence_builder *b, bool written_out);
// A carry that starts at `first` and grows by `step`, as a 1 x 1 matrix of i64.
ref count_steps(recurrence_builder *b, int64_t first, int64_t step);

// The distance from 1 to the next float of that dtype.
static inline double epsilon_of(frit_dtype d) { return d == FRIT_F64 ? DBL_EPSILON : FLT_EPSILON; }

static inline int64_t height(const graph *g, ref x) { return type_at(g, x)->dims[0]; }
static inline int64_t width(const graph *g, ref x) { return type_at(g, x)->dims[1]; }
static inline type matrix_type(frit_dtype dtype, int64_t rows, int64_t columns) {
    return (type){dtype, 2, {rows, columns}};
}

// Elementwise. Operands have one rank, and broadcast.

ref m_number(graph *g, ref like, double value);
ref m_binary(graph *g, op o, ref x, ref y);
ref m_where(graph *g, ref condition, ref x, ref y);
static inline ref m_add(graph *g, ref x, ref y) { return m_binary(g, OP_ADD, x, y); }
static inline ref m_sub(graph *g, ref x, ref y) { return m_binary(g, OP_SUB, x, y); }
static inline ref m_mul(graph *g, ref x, ref y) { return m_binary(g, OP_MUL, x, y); }
static inline ref m_div(graph *g, ref x, ref y) { return m_binary(g, OP_DIV, x, y); }
static inline ref m_eq(graph *g, ref x, ref y) { return m_binary(g, OP_EQ, x, y); }
static inline ref m_lt(graph *g, ref x, ref y) { return m_binary(g, OP_LT, x, y); }
static inline ref m_le(graph *g, ref x, ref y) { return m_binary(g, OP_LE, x, y); }
static inline ref m_is_zero(graph *g, ref x) { return m_eq(g, x, m_number(g, x, 0)); }
// `x` where `keep` holds, and zero elsewhere.
static inline ref m_mask(graph *g, ref keep, ref x) {
    return m_where(g, keep, x, m_number(g, x, 0));
}

// Matrices.

// 0, 1, ... as i64, down a column if `axis` is 0 and along a row if it is 1.
ref m_positions(graph *g, int axis, int64_t count);
ref m_identity(graph *g, frit_dtype dtype, int64_t rows, int64_t columns);
ref m_transpose(graph *g, ref x);
static inline ref m_transpose_if(graph *g, bool transposed, ref x) {
    return transposed ? m_transpose(g, x) : x;
}
ref m_product(graph *g, ref x, ref y);
// These two pad with zeros what is out of range.
static inline ref m_rows(graph *g, ref x, int64_t first, int64_t count) {
    return g_slice(g, x, 0, first, count);
}
static inline ref m_columns(graph *g, ref x, int64_t first, int64_t count) {
    return g_slice(g, x, 1, first, count);
}
static inline ref m_stack(graph *g, ref above, ref below) {
    return g_cat(g, (ref[]){above, below}, 2, 0);
}
// The diagonal, as a column.
ref m_diagonal(graph *g, ref x);
// One triangle of `x` and zeros. A strict one leaves out the diagonal.
ref m_triangle(graph *g, ref x, bool upper, bool strict);

// The rows of `x` that a column of positions names, or the columns that a row names.
ref m_take(graph *g, ref x, ref positions, int axis);
// The same, for positions that were computed from `x`, as pivots are.
ref m_pick(graph *g, ref x, ref positions, int axis);
// The inverse of a permutation. Both are columns.
ref m_inverse_order(graph *g, ref order);

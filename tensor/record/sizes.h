// Arithmetic and questions on sizes, inside an operation. Each size may be a plain number, or one
// that the thread's trace will know only at run time (ir/graph/size.h). An answer that depends on
// the latter is the one for its example, and becomes a condition of the function.
#pragma once

#include "base/integer.h"
#include "ir/graph/size.h"
#include "tensor/context/context.h"

// What a trace has once it has a dim.
typedef struct trace_sizes {
    size_table table;
    struct value *dims[MOST_DIMS]; // the i64 that a call gives for each
    int computed_count;            // of the last ones, which it computes: computed_sizes.h
} trace_sizes;

static inline int supplied_count(const trace_sizes *s) {
    return s->table.dim_count - s->computed_count;
}

// Whether the process has made a dim. Until then nothing needs to look for one.
extern bool sizes_in_use;

static inline bool type_is_dynamic(const type *t) { return sizes_in_use && type_dynamic_axes(t); }

// A new dim of the thread's trace.
int64_t size_new(const char *name, size_range range, int64_t example);
// Those of the thread's trace, or NULL.
trace_sizes *current_sizes(void);
void trace_sizes_free(trace_sizes *s); // accepts NULL
// The table that all of `sizes` belong to. Fails if there is none, or if the operation is not one
// of those that allow for dynamic sizes.
size_table *table_of(const int64_t *sizes, int count);

// As table_of, for a shape. It also requires that no size be negative.
void require_dynamic_shape(const type *t);

// These fail if the result would be past the limit on elements.
int64_t size_sum(int64_t a, int64_t b);
int64_t size_difference(int64_t a, int64_t b);
int64_t size_product(int64_t a, int64_t b);
// Rounds down. Fails if `b` is 0.
int64_t size_quotient(int64_t a, int64_t b);
// The number of elements that the axes in `axes` span, and in all.
int64_t count_along(const type *t, uint64_t axes);
static inline int64_t count_of(const type *t) { return count_along(t, BIT(t->rank) - 1); }

bool decide_sizes(int64_t a, size_relation relation, int64_t b);
static inline bool either_is_dynamic(int64_t a, int64_t b) {
    return sizes_in_use && (size_is_dynamic(a) || size_is_dynamic(b));
}
static inline bool size_equal(int64_t a, int64_t b) {
    return a == b || (either_is_dynamic(a, b) && decide_sizes(a, SIZES_EQUAL, b));
}
static inline bool size_less(int64_t a, int64_t b) {
    return either_is_dynamic(a, b) ? decide_sizes(a, SIZES_LESS, b) : a < b;
}
static inline bool size_at_most(int64_t a, int64_t b) { return !size_less(b, a); }
static inline int64_t size_min(int64_t a, int64_t b) { return size_less(b, a) ? b : a; }
static inline int64_t size_max(int64_t a, int64_t b) { return size_less(a, b) ? b : a; }
// Whether a < b in every call. It makes no condition.
bool size_surely_less(int64_t a, int64_t b);
// Whether an axis of `size` can be broadcast to `to`.
static inline bool size_spreads(int64_t size, int64_t to) {
    return size == 1 || size_equal(size, to) || size_equal(size, 1);
}
// As type_same_shape.
bool shapes_agree(const type *a, const type *b);

// Returns `size`, and fails if it is dynamic. `what` is for the message: "the step".
int64_t fixed_size(int64_t size, const char *what);
// For messages.
const char *size_text(int64_t size);

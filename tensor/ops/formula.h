// The vocabulary in which operations are written: arithmetic on recorded values that broadcasts,
// and the common movements. Operands have one dtype already; promote.h sees to that.
#pragma once

#include "base/integer.h"
#include "ir/graph/build.h"
#include "tensor/realize/result.h"
#include "tensor/record/padded.h"

// For messages: "f32[128, 784]".
#define NAME_OF(v) (type_name(&(v)->type).text)

// Sizes.

// Adds a last axis, or fails if there are too many.
void push_axis(type *t, int64_t size);
void require_broadcast(const type *a, const type *b);
// The shape that both broadcast to, with the dtype of `a`. Fails if there is none.
type broadcast_type(const type *a, const type *b);
bool broadcasts_to(const type *from, const type *to);
// `from` with a shape that a user gave, of which one size may be -1.
type resolved_shape(const type *from, frit_dims shape);
// A bit for each axis that a user listed.
uint64_t checked_axes(frit_dims dims, int rank);
static inline uint64_t all_axes(const value *x) { return BIT(x->type.rank) - 1; }

// Leaves.

// A constant of a formula, with the type of `like`.
value *v_const(const value *like, double constant);
value *v_zeros(const type *t);
// A number that came from the user or from a size. A new one compiles nothing.
value *v_number(const value *like, double number);
// These two take a size too, which may be dynamic. The second gives the dtype of `like`.
value *v_integer(frit_dtype dtype, int64_t number);
static inline value *v_size(const value *like, int64_t size) {
    return v_integer(like->type.dtype, size);
}
// Positions along one axis of a shape, as i32 where they fit.
value *v_positions(const type *shape, int axis);
// The vector 0, 1, 2... of `count` elements, in any dtype.
value *v_range(frit_dtype dtype, int64_t count);

// Elementwise.

value *v_binary(op o, value *x, value *y);
value *v_where(value *condition, value *x, value *y);
static inline value *v_add(value *x, value *y) { return v_binary(OP_ADD, x, y); }
static inline value *v_sub(value *x, value *y) { return v_binary(OP_SUB, x, y); }
static inline value *v_mul(value *x, value *y) { return v_binary(OP_MUL, x, y); }
static inline value *v_div(value *x, value *y) { return v_binary(OP_DIV, x, y); }
static inline value *v_and(value *x, value *y) { return v_binary(OP_AND, x, y); }
static inline value *v_or(value *x, value *y) { return v_binary(OP_OR, x, y); }
static inline value *v_eq(value *x, value *y) { return v_binary(OP_EQ, x, y); }
static inline value *v_ne(value *x, value *y) { return v_binary(OP_NE, x, y); }
static inline value *v_lt(value *x, value *y) { return v_binary(OP_LT, x, y); }
static inline value *v_le(value *x, value *y) { return v_binary(OP_LE, x, y); }
static inline value *v_min(value *x, value *y) { return v_binary(OP_MIN, x, y); }
static inline value *v_max(value *x, value *y) { return v_binary(OP_MAX, x, y); }
static inline value *v_not(value *x) { return record_unary(OP_NOT, x); }
static inline value *v_sqrt(value *x) { return record_unary(OP_SQRT, x); }
static inline value *v_floor(value *x) { return record_unary(OP_FLOOR, x); }
static inline value *v_log1p(value *x) { return record_unary(OP_LOG1P, x); }
static inline value *v_neg(value *x) { return record_unary(OP_NEG, x); }
static inline value *v_abs(value *x) { return record_unary(OP_ABS, x); }
static inline value *v_exp(value *x) { return record_unary(OP_EXP, x); }
static inline value *v_log(value *x) { return record_unary(OP_LOG, x); }
static inline value *v_square(value *x) { return v_mul(x, x); }
static inline value *v_times(value *x, double constant) { return v_mul(x, v_const(x, constant)); }
static inline value *v_plus(value *x, double constant) { return v_add(x, v_const(x, constant)); }
static inline value *v_reciprocal(value *x) { return v_div(v_const(x, 1), x); }
static inline value *v_is_zero(value *x) { return v_eq(x, v_const(x, 0)); }
static inline value *v_is_negative(value *x) { return v_lt(x, v_const(x, 0)); }
static inline value *v_below(value *x, double constant) { return v_lt(x, v_const(x, constant)); }
static inline value *v_above(value *x, double constant) { return v_lt(v_const(x, constant), x); }
static inline value *v_equals(value *x, double constant) { return v_eq(x, v_const(x, constant)); }
static inline value *v_one_minus(value *x) { return v_sub(v_const(x, 1), x); }
// These two take a number that came from the user.
static inline value *v_scaled(value *x, double number) { return v_mul(x, v_number(x, number)); }
static inline value *v_shifted(value *x, double number) { return v_add(x, v_number(x, number)); }
static inline value *v_is_nan(value *x) { return v_ne(x, x); }
value *v_is_infinite(value *x);
// x where `keep` holds, and zero elsewhere.
static inline value *v_mask(value *keep, value *x) { return v_where(keep, x, v_const(x, 0)); }
// `constant` where `condition` holds, and x elsewhere.
static inline value *v_unless(value *condition, double constant, value *x) {
    return v_where(condition, v_const(x, constant), x);
}
// x, kept on one side of `bound`. At the bound the derivative is that of x.
static inline value *v_at_least(value *x, value *bound) {
    return v_where(v_lt(x, bound), bound, x);
}
static inline value *v_at_most(value *x, value *bound) { return v_where(v_lt(bound, x), bound, x); }
value *v_lerp(value *from, value *to, value *weight);
// x to a power that came from the user.
value *v_power(value *x, double exponent);
value *v_bitcast(value *x, frit_dtype dtype);
// Whether a float has its sign bit set, as -0 has.
value *v_sign_bit(value *x);
// The bits of a float, as a signed integer.
value *v_bits(value *x);
// The elements of `x` with the derivatives of `model`, which is not computed for anything else.
value *v_derived_as(value *x, value *model);
// The same for an `x` that is a function of `model`, with a derivative that is a formula in x.
typedef ref slope_formula(graph *g, ref x);
value *v_with_slope(value *x, value *model, slope_formula *slope);

// Movements. Those that take a type use only its shape.

static inline value *v_reshape(value *x, const type *to) {
    return record_reshape(x, to->rank, to->dims);
}
static inline value *v_expand(value *x, const type *to) {
    return record_expand(x, to->rank, to->dims);
}
static inline value *v_view(value *x, const type *to, const view_axis *map) {
    return record_view(x, to->rank, to->dims, map);
}
value *v_flatten(value *x);
// A rank-0 value as a vector, and any other as it is.
static inline value *v_with_axis(value *x) { return x->type.rank ? x : v_flatten(x); }
value *v_unsqueeze(value *x, int axis);
// Splits `axis` in two, of which the first is `count` long.
value *v_split_axis(value *x, int axis, int64_t count);
// Joins `count` axes into one, from `axis` on.
value *v_merge_axes(value *x, int axis, int count);
value *v_move_axis(value *x, int from, int to);
// Removes axes that are 1 long.
value *v_squeeze(value *x, uint64_t axes);
// The elements of `x` along `axis` of a shape of this rank whose other axes are 1 long.
value *v_along(value *x, int axis, int rank);
// Axis i of the result is axis order[i] of x.
value *v_permute(value *x, const int *order);
// `length` positions along `axis`, from `start`. Those out of range are zero, so this pads too.
value *v_slice(value *x, int axis, int64_t start, int64_t length);
value *v_flip(value *x, uint64_t axes);
// A view that has `fill` in place of the zeros that pad it.
value *v_padded_view(value *x, const type *to, const view_axis *map, value *fill);
// Repeats along a new axis at `beside`, which is `axis` or the next, and merges the two.
value *v_repeat(value *x, int axis, int beside, int64_t times);
value *v_cat(value *const *parts, int count, int axis);
// The map of a view that changes nothing, in the operation's arena.
view_axis *identity_map(int rank);

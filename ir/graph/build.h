// Short ways to add nodes to a graph, for passes and tests. Each works out its node's type, and
// nothing else: operands are never broadcast or cast for you. Those that move or convert return
// their operand when they would not change it.
#pragma once

#include "ir/graph/graph.h"

// `t` with another dtype, or another size along `axis`.
type type_as(const type *t, frit_dtype dtype);
type type_resized(const type *t, int axis, int64_t size);
// `t` with the axes that have a bit in `axes` made 1 long.
type type_reduced(const type *t, uint64_t axes);

// A node with the op and attributes of `model`, the type `t` and other operands.
ref g_like(graph *g, const node *model, const type *t, const ref *in);

ref g_const(graph *g, const type *t, scalar value);
// `value` cast to the dtype of `t`.
ref g_number(graph *g, const type *t, double value);
ref g_empty(graph *g, const type *t);
ref g_iota(graph *g, const type *t, int axis);
// i32 bits in the shape of `t`.
ref g_random(graph *g, const type *t, ref seed, ref counter);

ref g_unary(graph *g, op o, ref x);
ref g_binary(graph *g, op o, ref x, ref y);
ref g_where(graph *g, ref condition, ref x, ref y);
ref g_cast(graph *g, ref x, frit_dtype dtype);
ref g_bitcast(graph *g, ref x, frit_dtype dtype);
// `o` is OP_ALIAS or OP_DISTINCT. The node is always a new one, since it gets a tag of its own.
ref g_tagged(graph *g, op o, ref x);
ref g_check(graph *g, ref x, check c);

// `axes` has a bit for each axis, and those become 1 long.
ref g_reduce(graph *g, op o, ref x, uint64_t axes);
ref g_cumsum(graph *g, ref x, int axis);
ref g_argsort(graph *g, ref x, int axis, bool descending);
// In these two `length` is an i64 scalar. From there on along `axis`, the elements of a trim are
// unspecified and those of a mask are `filler`.
ref g_trim(graph *g, ref x, ref length, int axis);
ref g_mask(graph *g, ref x, ref length, int axis, double filler);

// These three take only the shape from `to`.
ref g_view(graph *g, ref x, const type *to, const view_axis *map);
ref g_reshape(graph *g, ref x, const type *to);
ref g_broadcast(graph *g, ref x, const type *to);
// Axis i of the result is axis order[i] of x.
ref g_permute(graph *g, ref x, const int *order);
// `length` positions along `axis`, from `start`. Those out of range are zero, so this pads too.
ref g_slice(graph *g, ref x, int axis, int64_t start, int64_t length);
ref g_update(graph *g, ref base, ref source, const view_axis *map);
// Writes `source` along `axis`, from `start`.
ref g_update_slice(graph *g, ref base, ref source, int axis, int64_t start);
ref g_cat(graph *g, const ref *parts, int count, int axis);

ref g_gather(graph *g, ref x, ref index, int axis);
// `o` is OP_SCATTER or OP_SCATTER_ADD.
ref g_scatter(graph *g, op o, ref base, ref index, ref source, int axis);
ref g_segment_sum(graph *g, ref x, ref bounds, int axis);

ref g_contract(graph *g, ref x, ref y, const contraction_labels *labels, int result_rank);
// The same with labels from 'a' up, as in "ab,bc->ac".
ref g_einsum(graph *g, const char *equation, ref x, ref y);

// Pieces of graphs that the tests of fusion and of schedules share.
#pragma once

#include "base/integer.h"
#include "tests/support/graphs.h"

#include <math.h>

#define INPUT(dtype, ...) graph_param(g, TYPE(dtype, __VA_ARGS__), false)

// x `o` y, with y broadcast.
static inline ref apply(graph *g, op o, ref x, ref y) {
    type shape = *type_at(g, x);
    return g_binary(g, o, x, g_broadcast(g, y, &shape));
}

static inline ref softmax(graph *g, ref x, int axis) {
    ref e = g_unary(g, OP_EXP, apply(g, OP_SUB, x, g_reduce(g, OP_AMAX, x, BIT(axis))));
    return apply(g, OP_DIV, e, g_reduce(g, OP_SUM, e, BIT(axis)));
}

static inline ref matmul(graph *g, ref a, ref b) { return g_einsum(g, "ab,bc->ac", a, b); }

// Each of [heads, length, width] queries sees the keys up to `ahead` places after it.
static inline ref causal_attention(graph *g, ref q, ref k, ref v, int ahead) {
    ref scores = g_einsum(g, "abd,acd->abc", q, k);
    type shape = *type_at(g, scores), positions = type_as(&shape, FRIT_I32);
    ref last = g_binary(g, OP_ADD, g_iota(g, &positions, 1), g_number(g, &positions, ahead));
    ref seen = g_binary(g, OP_LE, g_iota(g, &positions, 2), last);
    ref weights = softmax(g, g_where(g, seen, scores, g_number(g, &shape, -INFINITY)), 2);
    return g_einsum(g, "abc,acd->abd", weights, v);
}

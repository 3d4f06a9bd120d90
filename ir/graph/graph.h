// The graph IR: immutable nodes with concrete shapes, in an array where operands come before their
// users. A pass reads one graph and builds another, and keeps its notes in arrays indexed by ref.
#pragma once

#include "base/map.h"
#include "base/text.h"
#include "base/vec.h"
#include "ir/graph/op.h"

#include <stdatomic.h>

// A node's position in its graph.
typedef int ref;
enum { NO_REF = -1 };

// A view has one of these for each axis of its operand. Element i of the view is the operand's at
//     (offset + step[0] * i[0] + step[1] * i[1] + ...) / divisor
// on that axis, or zero if on any axis the division leaves a remainder or the position is out of
// range. That one form is permute, expand, slice, flip, diagonal, pad, dilate and sliding windows.
typedef struct view_axis {
    int64_t offset;
    int64_t divisor;        // at least 1
    int64_t step[MAX_RANK]; // zero past the view's rank
} view_axis;

typedef enum check_kind {
    CHECK_INDEX,
    CHECK_DYNAMIC_INDEX, // whose `low` and `high` are only the capacities of its bounds
    CHECK_SIZE,          // that was computed from the data
    CHECK_DIVISOR,
    CHECK_CONDITION, // see condition.h
    // These two are of a matrix. What fails them is the place of a bad pivot, counted from 1.
    CHECK_SINGULAR,
    CHECK_INDEFINITE,
} check_kind;

typedef struct check {
    check_kind kind;
    int64_t low, high; // a divisor must not be zero; all else must be at least low and below high
    const char *who;   // the public operation to blame, in static storage
} check;

// As in einsum: a label below MAX_LABELS for each axis of the two operands and the result. A label
// is in two or three of them, at most once in each, always with one size.
enum { MAX_LABELS = 3 * MAX_RANK / 2 };
typedef struct contraction_labels {
    uint8_t left[MAX_RANK], right[MAX_RANK], result[MAX_RANK];
} contraction_labels;

// What the maker of a graph knows of one argument, for a graph that gets no other. It tells no two
// nodes apart, and copies lose it.
typedef struct param_hint {
    uint64_t repeats; // a bit for each axis along which it does not change
    bool is_constant; // it is no input of the transform at work
    bool is_number;   // whether every element is the float `number`
    double number;
} param_hint;

enum { ATTRIBUTE_WORDS = 5 };

typedef struct node {
    op op;
    int arity;
    const ref *in;
    type type;
    union { // Attributes. Bytes that the op does not use are zero.
        uint64_t attribute_words[ATTRIBUTE_WORDS];
        struct {
            int index;
            bool by_value; // a rank-0 value in host memory, whatever the device
            param_hint hint;
        } param;
        scalar value;
        uint64_t axes; // a bit for each
        struct {       // of a where
            // It only clears elements of a factor that meet zeros, in case they are not finite.
            // Batching drops it rather than copy a shared factor for each example.
            bool dispensable;
            // It only keeps a check from failing in a step that is not taken. Simplifying drops it
            // if the check could not fail anyway.
            bool shields;
        };
        struct {
            int axis;
            bool descending;
        };
        struct {
            const view_axis *map;
            int map_rank; // the rank of the first operand
        };
        check check;
        contraction_labels labels;
        uint64_t tag; // tells apart nodes that are otherwise equal
        struct callee *callee;
        int result;
    };
} node;

typedef struct graph {
    arena *arena;
    VEC(node) nodes;
    int_vec params; // the OP_PARAM nodes by index, whether they are used or not
    int_vec outputs;
    map known; // finds an equal node
} graph;

typedef enum callee_derivative {
    DERIVE_BODY,     // that of a second run of the body, which is kept apart from the first
    DERIVE_FORWARD,  // `rule` maps (operands, results, operands' tangents) to results' tangents
    DERIVE_BACKWARD, // `rule` maps (operands, results, results' gradients) to operands' gradients
} callee_derivative;

#define UNBOUNDED INT64_MAX

// How a body repeats. The first `carries` operands are the first step's parameters, and the first
// `carries` outputs are the next step's, or the results after the last. Each of the next `rows`
// operands has a first axis of `steps`, and a step sees its own position on it. Every step sees the
// other operands whole. The other outputs are stacked, again with a position for each step.
typedef struct recurrence {
    int64_t steps; // the most that it takes; UNBOUNDED only with no rows and nothing stacked
    int carries, rows;
    bool reverse; // the first step has the last position
    // Carry 0 is a bool, the flag, and a step is taken only if some element of it is true.
    // Positions that no step reaches are stacked as zeros.
    //
    // A flag with axes comes from batching. Its body leaves alone the examples whose flag is false,
    // so they may stop at any time. A carry that lacks those axes is then for the body's use only:
    // its result is right only if some example is still going.
    bool conditional;
} recurrence;

// Passes recurse into callees, so this bounds their stack.
enum { MAX_CALL_DEPTH = 32 };

// What an OP_CALL node runs: a graph of its own, and how to differentiate it. A callee never
// changes once it is made, and is counted, because nodes of many graphs and threads may name it.
//
// Operand i is the body's parameter i, and result i is its output i. Unless the call is a
// recurrence, everything but differentiation treats it as its body.
typedef struct callee {
    const graph *body;
    callee_derivative derivative;
    const graph *rule; // NULL unless `derivative` names it
    // NULL if the body runs once. Otherwise this decides the derivative.
    const recurrence *recurrence;
    bool has_effects; // there is a check or a conditional recurrence within, so it may fail or hang
    uint64_t hash;    // of the body's structure, and of how it repeats
    int depth;        // 1, plus that of the deepest callee within
    atomic_int references;
    arena arena;
} callee;

callee *callee_retain(callee *c);
void callee_release(callee *c);
// Takes a reference that is released with `a`.
void callee_hold(arena *a, callee *c);

type callee_operand_type(const callee *c, int operand);
type callee_result_type(const callee *c, int result);

// Everything that builds does so inside arena_try. A node that breaks its type rule is a fault of
// the caller and fails with FRIT_ERROR_INTERNAL; one past MAX_RANK or MAX_ELEMENTS, with
// FRIT_ERROR_LIMIT.
graph *graph_new(arena *a);
// Adds a copy of `n`, with its operands, map and a reference to its callee, unless an equal node is
// there. Pointers to nodes do not follow the array when it grows, but stay readable.
ref graph_add(graph *g, const node *n);
ref graph_param(graph *g, const type *t, bool by_value);
void graph_output(graph *g, ref r);
// Adds the nodes that the outputs of `source` need, with `arguments` for its parameters, and
// stores its outputs in `results`.
void graph_inline(graph *g, const graph *source, const ref *arguments, ref *results);
// A copy of `g` in `a`, with every parameter and only the nodes that its outputs need.
graph *graph_copy(arena *a, const graph *g);
// Gives `g` parameters like those of `model`, and returns them.
ref *graph_params_like(graph *g, const graph *model);
// For each node, whether an output needs it.
bool *graph_needed(arena *a, const graph *g);

static inline const node *node_at(const graph *g, ref r) { return &g->nodes.at[r]; }
static inline const type *type_at(const graph *g, ref r) { return &g->nodes.at[r].type; }

static inline bool node_has_tag(const node *n) { return n->op == OP_ALIAS || n->op == OP_DISTINCT; }

// The attributes of `n` as plain numbers, without padding, and without its map.
void node_attributes(const node *n, uint64_t words[ATTRIBUTE_WORDS]);
// These three look at a node's op, type and attributes, never at `in`.
uint64_t node_hash(const node *n);
bool node_equal(const node *a, const node *b);
frit_status node_verify(const node *n, const type *const *operands);

void graph_verify(const graph *g);
// Each pass ends with this. Only a debug build spends the time.
static inline void graph_debug_verify(const graph *g) {
#ifdef NDEBUG
    (void)g;
#else
    graph_verify(g);
#endif
}

void graph_print(text *out, const graph *g);
// One line of graph_print, without its end: "%3 = add %1, %2 : f32[4]".
void node_print(text *out, const graph *g, ref r);

// A model writes a quantised factor as scale * (bytes - zero), with or without the scale and the
// zero. If those do not change along the sum, they can leave it:
//
//     sum (a - y)(w - z) = sum a w - z sum a - y sum (w - z)
//
// The weights w are made unsigned and packed into words, and the input a is made signed. Each zero
// takes up the difference. All this is exact, since integers wrap. If only the weights are bytes,
// they are packed in the same way and decoded inside a product of floats.
#include "passes/prepare/bytes.h"

#include "base/integer.h"
#include "ir/graph/decoding.h"
#include "ir/graph/view.h"
#include "ir/target/tuning.h"
#include "passes/simplify/rules.h"
#include "passes/simplify/simplify.h"

#include <math.h>

enum {
    MOST_MOVES = 4,
    LONGEST_EXACT_SUM = 1 << 13, // of such products, in i32
};

// The three have the factor's shape. The zero is i32, and the scale may be NO_REF.
typedef struct factor {
    ref bytes, zero, scale;
} factor;

static const factor NOT_BYTES = {NO_REF, NO_REF, NO_REF};

static bool is_byte(frit_dtype d) { return d == FRIT_U8 || d == FRIT_I8; }

static bool is_move(const graph *g, const node *n) {
    return n->op == OP_RESHAPE ||
           (n->op == OP_VIEW && view_in_range(n->map, type_at(g, n->in[0]), &n->type));
}

static ref moved_like(simplifier *s, const node *move, ref x) {
    if (x == NO_REF)
        return NO_REF;
    return move->op == OP_VIEW ? simple_view(s, x, &move->type, move->map)
                               : simple_reshape(s, x, &move->type);
}

// `x` as i32, if it is that or surely holds bytes; else NO_REF.
static ref as_whole(simplifier *s, ref x) {
    const node *n = node_at(s->g, x);
    type whole = type_as(&n->type, FRIT_I32);
    if (n->type.dtype == FRIT_I32)
        return x;
    if (n->op == OP_CAST && is_byte(type_at(s->g, n->in[0])->dtype))
        return g_cast(s->g, n->in[0], FRIT_I32);
    double number = n->op == OP_CONST ? scalar_cast(n->value, n->type.dtype, FRIT_F64).f : NAN;
    if (fabs(number) <= UINT8_MAX && number == trunc(number))
        return g_number(s->g, &whole, number);
    return is_move(s->g, n) ? moved_like(s, n, as_whole(s, n->in[0])) : NO_REF;
}

static factor centred_bytes(simplifier *s, ref x) {
    graph *g = s->g;
    const node *n = node_at(g, x);
    type whole = type_as(&n->type, FRIT_I32);
    if (is_byte(n->type.dtype))
        return (factor){x, g_number(g, &whole, 0), NO_REF};
    const node *wide = n->op == OP_SUB ? node_at(g, n->in[0]) : n;
    if (wide->op != OP_CAST || !is_byte(type_at(g, wide->in[0])->dtype))
        return NOT_BYTES;
    ref zero = n->op == OP_SUB ? as_whole(s, n->in[1]) : g_number(g, &whole, 0);
    return zero == NO_REF ? NOT_BYTES : (factor){wide->in[0], zero, NO_REF};
}

static factor factor_of(simplifier *s, ref x, int moves) {
    const node *n = node_at(s->g, x);
    if (is_move(s->g, n) && moves < MOST_MOVES && !is_byte(n->type.dtype)) {
        factor f = factor_of(s, n->in[0], moves + 1);
        return (factor){moved_like(s, n, f.bytes), moved_like(s, n, f.zero),
                        moved_like(s, n, f.scale)};
    }
    for (int side = 0; side < 2 && n->op == OP_MUL && dtype_is_float(n->type.dtype); side++) {
        factor f = centred_bytes(s, n->in[side]);
        if (f.bytes != NO_REF)
            return (factor){f.bytes, f.zero, n->in[!side]};
    }
    return centred_bytes(s, x);
}

// An operand of a contraction that sums along its axis `depth`.
typedef struct operand {
    ref value;
    const uint8_t *labels;
    int depth;
    factor is; // with its zero and scale 1 long along that axis
} operand;

static bool holds_along(const graph *g, ref x, int axis) {
    return x == NO_REF || repeated_axes(g, x) & BIT(axis);
}

static operand operand_of(simplifier *s, const node *n, int side, int label) {
    operand x = {n->in[side], side ? n->labels.right : n->labels.left};
    while (x.labels[x.depth] != label)
        x.depth++;
    factor f = factor_of(s, x.value, 0);
    x.is = NOT_BYTES;
    if (f.bytes != NO_REF && holds_along(s->g, f.zero, x.depth) &&
        holds_along(s->g, f.scale, x.depth))
        x.is = (factor){f.bytes, first_along(s, f.zero, BIT(x.depth)),
                        f.scale == NO_REF ? NO_REF : first_along(s, f.scale, BIT(x.depth))};
    return x;
}

static ref with_number(graph *g, op o, ref x, double number) {
    return g_binary(g, o, x, g_number(g, type_at(g, x), number));
}

static ref padded(graph *g, ref x, int axis, int64_t multiple) {
    return g_slice(g, x, axis, 0, round_up(type_at(g, x)->dims[axis], multiple));
}

// A part of the weights with their columns as its first axis, padded to whole bands of those.
static ref by_column(graph *g, const operand *w, ref x) {
    return padded(g, w->depth ? x : g_permute(g, x, (const int[]){1, 0}), 0, INTERLEAVED_ROWS);
}

static ref byte_shifts(graph *g, const type *t) {
    return with_number(g, OP_MUL, g_iota(g, t, t->rank - 1), 8);
}

// `levels` again, padded, by way of interleaved words.
static ref through_words(graph *g, const operand *w, ref levels) {
    static const int swap[] = {0, 2, 1, 3};
    levels = padded(g, by_column(g, w, levels), 1, BLOCK_LEVELS);
    type matrix = *type_at(g, levels);
    type quads = {FRIT_I32,
                  4,
                  {matrix.dims[0] / INTERLEAVED_ROWS, INTERLEAVED_ROWS,
                   matrix.dims[1] / QUAD_LEVELS, QUAD_LEVELS}};
    ref x = g_permute(g, g_reshape(g, levels, &quads), swap);
    x = g_reduce(g, OP_SUM, g_binary(g, OP_SHL, x, byte_shifts(g, type_at(g, x))), BIT(3));
    x = g_broadcast(g, g_permute(g, g_unary(g, OP_STORED, x), swap), &quads);
    x = with_number(g, OP_AND, g_binary(g, OP_SHR, x, byte_shifts(g, &quads)), UINT8_MAX);
    return g_reshape(g, x, &matrix);
}

// The contraction `n` with `input`, and with padded weights that have their columns first.
static ref product(graph *g, const node *n, const operand *x, ref input, const operand *w,
                   ref weights) {
    contraction_labels labels = n->labels;
    for (int axis = 0; axis < MAX_RANK; axis++) {
        labels.left[axis] = x->labels[axis];
        labels.right[axis] = axis < 2 ? w->labels[axis == w->depth] : 0;
    }
    weights = g_slice(g, weights, 0, 0, type_at(g, w->value)->dims[!w->depth]);
    return g_contract(g, padded(g, input, x->depth, BLOCK_LEVELS), g_unary(g, OP_DECODED, weights),
                      &labels, n->type.rank);
}

// Spreads `part`, which has the axes of `x` and is 1 long along the sum, over the result of `n`.
static ref over_result(graph *g, const node *n, const operand *x, ref part) {
    view_axis map[MAX_RANK];
    for (int axis = 0; axis < type_at(g, part)->rank; axis++) {
        map[axis] = (view_axis){.divisor = 1};
        for (int i = 0; i < n->type.rank; i++)
            map[axis].step[i] = n->labels.result[i] == x->labels[axis];
    }
    return g_view(g, part, &n->type, map);
}

// Moves bytes of the dtype `from` by `shift`, and their zero with them.
static factor shifted(graph *g, factor f, frit_dtype from, int shift) {
    shift = type_at(g, f.bytes)->dtype == from ? shift : 0;
    return (factor){with_number(g, OP_ADD, g_cast(g, f.bytes, FRIT_I32), shift),
                    with_number(g, OP_ADD, f.zero, shift), f.scale};
}

static ref product_of_bytes(graph *g, const node *n, operand x, operand w) {
    x.is.bytes = g_unary(g, OP_STORED, x.is.bytes);
    factor a = shifted(g, x.is, FRIT_U8, INT8_MIN), b = shifted(g, w.is, FRIT_I8, -INT8_MIN);
    ref centred = g_binary(g, OP_SUB, b.bytes, g_broadcast(g, b.zero, type_at(g, b.bytes)));
    ref of_weights = g_unary(g, OP_STORED, g_reduce(g, OP_SUM, centred, BIT(w.depth)));
    ref of_input = g_reduce(g, OP_SUM, a.bytes, BIT(x.depth));
    ref sum = product(g, n, &x, a.bytes, &w, through_words(g, &w, b.bytes));
    sum = g_binary(
        g, OP_SUB, sum,
        g_binary(g, OP_MUL, over_result(g, n, &w, b.zero), over_result(g, n, &x, of_input)));
    sum = g_binary(
        g, OP_SUB, sum,
        g_binary(g, OP_MUL, over_result(g, n, &x, a.zero), over_result(g, n, &w, of_weights)));
    ref scales[] = {a.scale == NO_REF ? NO_REF : over_result(g, n, &x, a.scale),
                    b.scale == NO_REF ? NO_REF : over_result(g, n, &w, b.scale)};
    sum =
        g_cast(g, g_unary(g, OP_STORED, sum), n->type.dtype); // or its users would each correct it
    for (int i = 0; i < 2; i++)
        sum = scales[i] == NO_REF ? sum : g_binary(g, OP_MUL, sum, scales[i]);
    return sum;
}

static ref product_of_floats(graph *g, const node *n, operand x, operand w) {
    factor b = shifted(g, w.is, FRIT_I8, -INT8_MIN);
    ref levels = g_cast(g, through_words(g, &w, b.bytes), FRIT_F32);
    type all = *type_at(g, levels);
    ref zero = g_unary(g, OP_STORED, by_column(g, &w, g_cast(g, b.zero, FRIT_F32)));
    ref scale = g_unary(g, OP_STORED, by_column(g, &w, b.scale));
    ref centred = g_binary(g, OP_SUB, levels, g_broadcast(g, zero, &all));
    return product(g, n, &x, x.value, &w,
                   g_binary(g, OP_MUL, g_broadcast(g, scale, &all), centred));
}

static uint64_t label_set(const uint8_t *labels, int rank) {
    uint64_t set = 0;
    for (int axis = 0; axis < rank; axis++)
        set |= BIT(labels[axis]);
    return set;
}

// The contraction with operand `side` as the weights, or NO_REF. Packing weights that are not
// steady is repaid only by many rows.
static ref with_packed_side(simplifier *s, const node *n, int side, bool is_steady) {
    graph *g = s->g;
    type t = *type_at(g, n->in[side]), other = *type_at(g, n->in[!side]);
    uint64_t own = label_set(side ? n->labels.right : n->labels.left, t.rank);
    uint64_t shared = own & label_set(side ? n->labels.left : n->labels.right, other.rank);
    if (t.rank != 2 || __builtin_popcountll(shared) != 1 ||
        shared & label_set(n->labels.result, n->type.rank) ||
        min64(t.dims[0], t.dims[1]) < INTERLEAVED_ROWS || dtype_is_half(t.dtype))
        return NO_REF;
    operand w = operand_of(s, n, side, next_bit(shared, 0));
    int64_t depth = t.dims[w.depth];
    if (w.is.bytes == NO_REF || (!is_steady && type_count(&other) / depth < SHORT_AXIS))
        return NO_REF;
    operand x = operand_of(s, n, !side, next_bit(shared, 0));
    bool wraps = dtype_is_integer(t.dtype) && dtype_size(t.dtype) <= 4;
    if (x.is.bytes != NO_REF && (wraps || depth <= LONGEST_EXACT_SUM))
        return product_of_bytes(g, n, x, w);
    return is_steady && t.dtype == FRIT_F32 && w.is.scale != NO_REF ? product_of_floats(g, n, x, w)
                                                                    : NO_REF;
}

static bool may_multiply_bytes(const graph *g) {
    bool bytes = false, products = false;
    vec_each (n, &g->nodes) {
        bytes |= is_byte(n->type.dtype);
        products |= n->op == OP_CONTRACT;
    }
    return bytes && products;
}

const graph *pack_byte_products(arena *a, const graph *g, const weight_kind *weights) {
    if (!may_multiply_bytes(g))
        return g;
    const bool *steady = steady_nodes(a, g, weights);
    simplifier s = {.g = graph_new(a)};
    const ref *params = graph_params_like(s.g, g);
    ref *image = NEW_ARRAY(a, ref, g->nodes.count);
    bool changed = false;
    for (ref r = 0; r < g->nodes.count; r++) {
        const node *old = node_at(g, r);
        node n = *old;
        ref *in = NEW_ARRAY(a, ref, n.arity), packed = NO_REF;
        for (int i = 0; i < n.arity; i++)
            in[i] = image[old->in[i]];
        n.in = in;
        for (int turn = 0; n.op == OP_CONTRACT && turn < 2 && packed == NO_REF; turn++) {
            int side = (steady[old->in[0]] && !steady[old->in[1]]) == turn;
            packed = with_packed_side(&s, &n, side, steady[old->in[side]]);
        }
        changed |= packed != NO_REF;
        image[r] = n.op == OP_PARAM   ? params[n.param.index]
                   : packed != NO_REF ? packed
                                      : graph_add(s.g, &n);
    }
    vec_each (r, &g->outputs)
        graph_output(s.g, image[*r]);
    return changed ? simplify(a, s.g) : g;
}

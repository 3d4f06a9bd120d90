// A kept value is read in place of its sources on every run, so it must not be much larger than
// they are. Above all, a weight that is stored narrowly stays narrow: reading it is the cost.
//
// Cheap arithmetic is kept if it is no larger than its source, as a weight times a scale is. Loops
// and costly functions may make a table as large as the largest weight. What comes cheaply from
// positions, such as a mask, is never kept: later passes skip work by reading its formula.
#include "passes/prepare/worth.h"

#include "base/integer.h"
#include "ir/target/tuning.h"

// What is known of the steady work that leads to a node.
typedef struct origin {
    int64_t source_bytes; // of the largest weight, or of those that are joined end to end
    int narrowest;        // the bytes in an element of any float weight, or 0 if there is none
    bool encoded;         // some weight is narrow integers, which may stand for anything
    bool computes;        // each element takes some work,
    bool costly;          // or much
} origin;

static bool only_moves(op o) { return o == OP_VIEW || o == OP_RESHAPE || op_is_identity(o); }

static bool is_costly(const node *n) {
    if (op_is_elementwise(n->op))
        return ops[n->op].cost >= COSTLY_FUNCTION && dtype_is_float(n->type.dtype);
    return n->arity > 0 && ops[n->op].rule != RULE_MOVE && n->op != OP_GATHER;
}

static origin origin_of_weight(const type *t) {
    int size = dtype_size(t->dtype);
    bool is_float = dtype_is_float(t->dtype);
    return (origin){type_bytes(t), is_float ? size : 0, !is_float && size < 8};
}

static origin origin_of(const graph *g, const node *n, const origin *origins) {
    if (n->op == OP_PARAM)
        return origin_of_weight(&n->type);
    origin o = {.computes = n->arity > 0 && !only_moves(n->op), .costly = is_costly(n)};
    for (int i = 0; i < n->arity; i++) {
        const origin *from = &origins[n->in[i]];
        o.source_bytes = n->op == OP_CAT ? min64(o.source_bytes + from->source_bytes, MAX_ELEMENTS)
                                         : max64(o.source_bytes, from->source_bytes);
        if (from->narrowest && (!o.narrowest || from->narrowest < o.narrowest))
            o.narrowest = from->narrowest;
        o.encoded |= from->encoded;
        bool repeats = n->op == OP_VIEW && type_count(&n->type) > type_count(type_at(g, n->in[i]));
        o.computes |= from->computes && !repeats;
        o.costly |= from->costly && !repeats;
    }
    return o;
}

static bool repays(const node *n, const origin *o, int64_t largest_weight) {
    if (n->op == OP_STORED || n->op == OP_SLAB)
        return true;
    if (only_moves(n->op) || n->op == OP_CALL || !o->computes)
        return false;
    int64_t bytes = type_bytes(&n->type);
    if (o->encoded || (o->narrowest && dtype_size(n->type.dtype) > o->narrowest))
        return o->costly && bytes <= o->source_bytes / LITTLE_PART;
    if (type_count(&n->type) == 1) // A kernel works out a formula of scalars only once.
        return o->costly && o->source_bytes > SMALL_ARRAY;
    if (o->costly)
        return bytes <= max64(o->source_bytes, largest_weight);
    return o->narrowest && bytes <= o->source_bytes;
}

bool *worth_keeping(arena *a, const graph *g, const bool *steady) {
    int64_t largest_weight = 0;
    vec_each (r, &g->params)
        if (steady[*r])
            largest_weight = max64(largest_weight, type_bytes(type_at(g, *r)));
    origin *origins = NEW_ARRAY(a, origin, g->nodes.count);
    bool *worth = NEW_ARRAY(a, bool, g->nodes.count);
    for (ref r = 0; r < g->nodes.count; r++) {
        if (!steady[r])
            continue;
        origins[r] = origin_of(g, node_at(g, r), origins);
        worth[r] = repays(node_at(g, r), &origins[r], largest_weight);
    }
    return worth;
}

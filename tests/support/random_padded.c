// Run-time sizes in random graphs. A finished program is padded as bounded sizes pad one: most
// sizes get a length, which masks whatever combines the positions of such an axis, and trims the
// outputs. Masks are sometimes missing, odd or of another length, since any graph must come out
// right.
#include "base/map.h"
#include "ir/graph/callee.h"
#include "tests/support/random_maker.h"

#include <math.h>
#include <string.h>

typedef struct padder {
    maker *maker; // of the padded program
    graph *g;
    uint64_t salt;
    map lengths; // a node plus one, by size
    // If `g` is a body: the padder around it, and the operands of its call.
    struct padder *outer;
    int_vec operands;
} padder;

static const type integer = {.dtype = FRIT_I64};

// Mostly from 1 to the size, and sometimes none or out of range.
static ref new_length(maker *m, int64_t size) {
    ref n = draw_param(m, &integer, one_in(m, 2));
    int64_t *length = vec_last(&m->sample->params);
    *length = 1 + draw_below(m, size);
    if (one_in(m, 6))
        *length = draw_below(m, 3) * size - *length % 2;
    if (one_in(m, 3))
        return n;
    n = g_binary(m->g, OP_MAX, n, g_number(m->g, &integer, (double)draw_below(m, 2)));
    return g_binary(m->g, OP_MIN, n, g_number(m->g, &integer, (double)size));
}

// NO_REF for a size that is fixed.
static ref length_for(padder *d, int64_t size) {
    if (size < 2 || !(hash_mix(d->salt, (uint64_t)size) >> 8 & 3))
        return NO_REF;
    map_value *known = map_slot(d->g->arena, &d->lengths, (uint64_t)size * 2 + one_in(d->maker, 8));
    if (!known->number && d->outer) {
        ref outside = length_for(d->outer, size);
        vec_push(d->g->arena, &d->operands, outside);
        known->number = 1 + graph_param(d->g, &integer, false);
    } else if (!known->number) {
        known->number = 1 + new_length(d->maker, size);
    }
    return (ref)known->number - 1;
}

// Recording compares one line of i32 positions, and the passes compare whole arrays of i64.
static ref mask(padder *d, ref x, ref length, int axis, double filler) {
    graph *g = d->g;
    const type t = *type_at(g, x);
    if (one_in(d->maker, 3))
        return g_mask(g, x, length, axis, filler);
    type line = type_reduced(&t, (BIT(t.rank) - 1) & ~BIT(axis));
    line.dtype = FRIT_I32;
    ref end = g_broadcast(g, g_cast(g, length, FRIT_I32), &line);
    ref counts = g_broadcast(g, g_binary(g, OP_LT, g_iota(g, &line, axis), end), &t);
    return g_where(g, counts, x, g_number(g, &t, filler));
}

static double harmless(padder *d, const node *n) {
    if (one_in(d->maker, 20))
        return 2;
    switch (n->op) {
    case OP_PROD: return 1;
    case OP_AMAX: return n->type.dtype == FRIT_BOOL ? 0 : -INFINITY;
    case OP_AMIN: return INFINITY;
    case OP_ARGSORT: return n->descending ? -INFINITY : NAN;
    default: return 0;
    }
}

static void mask_factors(padder *d, const node *n, ref *in, int axis, ref length) {
    uint8_t label = n->labels.left[axis];
    const uint8_t *other = memchr(n->labels.right, label, (size_t)type_at(d->g, in[1])->rank);
    bool summed = !memchr(n->labels.result, label, (size_t)n->type.rank);
    if (summed || one_in(d->maker, 6))
        in[0] = mask(d, in[0], length, axis, 0);
    if (summed && other && !one_in(d->maker, 10))
        in[1] = mask(d, in[1], length, (int)(other - n->labels.right), 0);
}

// Only indices below the length may read a trimmed array.
static void trim_table(graph *g, ref *in, int axis, ref length) {
    ref last = g_binary(g, OP_SUB, length, g_number(g, &integer, 1));
    in[0] = g_trim(g, in[0], length, axis);
    in[1] = g_binary(g, OP_MIN, in[1], g_broadcast(g, last, (type[]){*type_at(g, in[1])}));
}

static void mask_operands(padder *d, const node *n, ref *in) {
    ref *x = &in[n->op == OP_SCATTER_ADD ? 2 : 0];
    const type t = *type_at(d->g, *x);
    op_rule rule = ops[n->op].rule;
    for (int axis = 0; axis < t.rank; axis++) {
        bool along = (rule == RULE_ALONG || rule == RULE_INDEX) && axis == n->axis;
        bool combines = along || (rule == RULE_REDUCE && n->axes & BIT(axis));
        bool moves = rule == RULE_MOVE && one_in(d->maker, 12);
        if (!combines && !moves && n->op != OP_CONTRACT && n->op != OP_CHECK)
            continue;
        ref length = length_for(d, t.dims[axis]);
        if (length == NO_REF)
            continue;
        if (n->op == OP_CONTRACT)
            mask_factors(d, n, in, axis, length);
        else if (n->op == OP_GATHER)
            trim_table(d->g, in, axis, length);
        else if (n->op == OP_CHECK)
            *x = mask(d, *x, length, axis, n->check.kind == CHECK_DIVISOR);
        else
            *x = mask(d, *x, length, axis, harmless(d, n));
    }
}

static ref *pad_nodes(padder *d, const graph *from, const ref *params);

// The body takes the lengths as further fixed operands.
static ref padded_loop(padder *d, const node *n, const ref *in) {
    arena *a = d->g->arena;
    const graph *body = n->callee->body;
    padder inner = {d->maker, graph_new(a), d->salt, .outer = d};
    for (int i = 0; i < n->arity; i++)
        vec_push(a, &inner.operands, in[i]);
    const ref *image = pad_nodes(&inner, body, graph_params_like(inner.g, body));
    vec_each (output, &body->outputs)
        graph_output(inner.g, image[*output]);
    node call = {.op = OP_CALL, .arity = inner.operands.count, .in = inner.operands.at};
    call.callee = callee_repeating(a, inner.g, n->callee->recurrence);
    return graph_add(d->g, &call);
}

// A mask could stop a body from leaving alone the examples that have finished.
static bool may_pad_body(const node *n) {
    const recurrence *form = recurrence_of(n);
    return form &&
           !(form->conditional && type_at(n->callee->body, n->callee->body->params.at[0])->rank);
}

static ref *pad_nodes(padder *d, const graph *from, const ref *params) {
    ref *image = NEW_ARRAY(d->g->arena, ref, from->nodes.count);
    for (ref r = 0; r < from->nodes.count; r++) {
        const node *n = node_at(from, r);
        ref *in = NEW_ARRAY(d->g->arena, ref, n->arity);
        for (int i = 0; i < n->arity; i++)
            in[i] = image[n->in[i]];
        if (n->arity && ops[n->op].rule != RULE_CALL)
            mask_operands(d, n, in);
        image[r] = n->op == OP_PARAM ? params[n->param.index]
                   : may_pad_body(n) ? padded_loop(d, n, in)
                                     : g_like(d->g, n, &n->type, in);
    }
    return image;
}

void draw_lengths(maker *m) {
    const graph *from = m->g;
    m->g = m->sample->graph = graph_new(from->arena);
    padder d = {m, m->g, draw_bits(m)};
    const ref *image = pad_nodes(&d, from, graph_params_like(m->g, from));
    vec_each (output, &from->outputs) {
        ref r = image[*output];
        const type *t = type_at(from, *output);
        for (int axis = 0; axis < t->rank; axis++) {
            ref length = one_in(m, 16) ? NO_REF : length_for(&d, t->dims[axis]);
            r = length == NO_REF ? r : g_trim(m->g, r, length, axis);
        }
        graph_output(m->g, r);
    }
}

// Building graphs. Every node is checked and then looked up before it is added, so a graph is well
// typed and free of repeated subexpressions at all times.
#include "ir/graph/graph.h"

#include <stdlib.h>
#include <string.h>

static bool has_map(const node *n) { return n->op == OP_VIEW || n->op == OP_UPDATE; }

void node_attributes(const node *n, uint64_t words[ATTRIBUTE_WORDS]) {
    memset(words, 0, ATTRIBUTE_WORDS * sizeof *words);
    switch (n->op) {
    case OP_PARAM: words[0] = 2 * (uint64_t)n->param.index + n->param.by_value; break;
    case OP_CONST: words[0] = (uint64_t)n->value.i; break;
    case OP_ALIAS:
    case OP_DISTINCT: words[0] = n->tag; break;
    case OP_SLAB: words[0] = n->axes; break;
    case OP_WHERE: words[0] = 2 * (uint64_t)n->shields + n->dispensable; break;
    case OP_CHECK:
        words[0] = n->check.kind;
        words[1] = (uint64_t)n->check.low;
        words[2] = (uint64_t)n->check.high;
        words[3] = (uintptr_t)n->check.who;
        break;
    case OP_VIEW:
    case OP_UPDATE: words[0] = (uint64_t)n->map_rank; break;
    case OP_CONTRACT: memcpy(words, &n->labels, sizeof n->labels); break;
    case OP_CALL: words[0] = n->callee->hash; break;
    case OP_RESULT: words[0] = (uint64_t)n->result; break;
    case OP_ARGSORT: words[0] = 2 * (uint64_t)n->axis + n->descending; break;
    case OP_IOTA:
    case OP_CUMSUM:
    case OP_TRIM:
    case OP_CAT: words[0] = (uint64_t)n->axis; break;
    default:
        if (ops[n->op].rule == RULE_REDUCE)
            words[0] = n->axes;
        else if (ops[n->op].rule == RULE_INDEX)
            words[0] = (uint64_t)n->axis;
    }
}

uint64_t node_hash(const node *n) {
    uint64_t hash = hash_mix(0, (uint64_t)n->arity << 24 | (uint64_t)n->op << 16 |
                                    (uint64_t)n->type.dtype << 8 | (uint64_t)n->type.rank);
    for (int i = 0; i < n->type.rank; i++)
        hash = hash_mix(hash, (uint64_t)n->type.dims[i]);
    uint64_t words[ATTRIBUTE_WORDS];
    node_attributes(n, words);
    for (int i = 0; i < (n->op == OP_CHECK || n->op == OP_CONTRACT ? ATTRIBUTE_WORDS : 1); i++)
        hash = hash_mix(hash, words[i]);
    for (int a = 0; has_map(n) && a < n->map_rank; a++) {
        hash = hash_mix(hash_mix(hash, (uint64_t)n->map[a].offset), (uint64_t)n->map[a].divisor);
        for (int i = 0; i < (n->op == OP_VIEW ? n->type.rank : MAX_RANK); i++)
            hash = hash_mix(hash, (uint64_t)n->map[a].step[i]);
    }
    return hash;
}

bool node_equal(const node *a, const node *b) {
    if (a->op != b->op || a->arity != b->arity || !type_equal(&a->type, &b->type))
        return false;
    if (a->op == OP_CALL)
        return a->callee == b->callee;
    uint64_t left[ATTRIBUTE_WORDS];
    uint64_t right[ATTRIBUTE_WORDS];
    node_attributes(a, left);
    node_attributes(b, right);
    if (memcmp(left, right, sizeof left) != 0)
        return false;
    return !has_map(a) || !a->map_rank ||
           memcmp(a->map, b->map, (size_t)a->map_rank * sizeof *a->map) == 0;
}

static void release_object(void *c) { callee_release(c); }

callee *callee_retain(callee *c) {
    atomic_fetch_add(&c->references, 1);
    return c;
}

void callee_release(callee *c) {
    if (atomic_fetch_sub(&c->references, 1) > 1)
        return;
    arena_free(&c->arena);
    free(c);
}

void callee_hold(arena *a, callee *c) { arena_defer(a, release_object, callee_retain(c)); }

type callee_operand_type(const callee *c, int operand) {
    const type *t = type_at(c->body, c->body->params.at[operand]);
    const recurrence *r = c->recurrence;
    bool has_rows = r && operand >= r->carries && operand < r->carries + r->rows;
    return has_rows ? type_of_rows(t, r->steps) : *t;
}

type callee_result_type(const callee *c, int result) {
    const type *t = type_at(c->body, c->body->outputs.at[result]);
    const recurrence *r = c->recurrence;
    return r && result >= r->carries ? type_of_rows(t, r->steps) : *t;
}

graph *graph_new(arena *a) {
    graph *g = NEW(a, graph);
    g->arena = a;
    return g;
}

static _Noreturn void broken(const graph *g, const node *n, const char *why) {
    arena_fail(g->arena, FRIT_ERROR_INTERNAL, "internal error: %s: %s", ops[n->op].name, why);
}

// What node_verify cannot see from the types of the operands.
static void verify_place(const graph *g, const node *n, ref place) {
    for (int i = 0; i < n->arity; i++) {
        if (n->in[i] < 0 || n->in[i] >= place)
            broken(g, n, "an operand does not come before it");
        if ((node_at(g, n->in[i])->op == OP_CALL) != (n->op == OP_RESULT))
            broken(g, n, "a call is read by results, which read nothing else");
    }
    if (n->op != OP_RESULT || n->arity != 1)
        return;
    const callee *c = node_at(g, n->in[0])->callee;
    if (n->result < 0 || n->result >= c->body->outputs.count ||
        !type_equal(&n->type, (type[]){callee_result_type(c, n->result)}))
        broken(g, n, "the callee has no such output");
}

static void verify(const graph *g, const node *n, ref place) {
    verify_place(g, n, place);
    const type *few[3];
    const type **operands = n->arity <= 3 ? few : NEW_ARRAY(g->arena, const type *, n->arity);
    for (int i = 0; i < n->arity; i++)
        operands[i] = type_at(g, n->in[i]);
    arena_require(g->arena, node_verify(n, operands));
}

void graph_verify(const graph *g) {
    for (ref r = 0; r < g->nodes.count; r++) {
        const node *n = node_at(g, r);
        verify(g, n, r);
        if (n->op == OP_PARAM &&
            (n->param.index >= g->params.count || g->params.at[n->param.index] != r))
            broken(g, n, "it is not in the list of parameters");
    }
    for (int i = 0; i < g->outputs.count; i++)
        if (g->outputs.at[i] < 0 || g->outputs.at[i] >= g->nodes.count ||
            node_at(g, g->outputs.at[i])->op == OP_CALL)
            arena_fail(g->arena, FRIT_ERROR_INTERNAL, "internal error: an output is not a value");
}

static ref append(graph *g, const node *n) {
    node copy = *n;
    copy.in = arena_copy(g->arena, n->in, (size_t)n->arity, sizeof *n->in);
    if (has_map(n))
        copy.map = arena_copy(g->arena, n->map, (size_t)n->map_rank, sizeof *n->map);
    if (n->op == OP_CALL)
        callee_hold(g->arena, n->callee);
    if (n->op == OP_PARAM) {
        if (n->param.index != g->params.count)
            broken(g, n, "parameters are added in order");
        vec_push(g->arena, &g->params, g->nodes.count);
    }
    vec_push(g->arena, &g->nodes, copy);
    return g->nodes.count - 1;
}

static bool same_operands(const node *a, const node *b) {
    return !a->arity || memcmp(a->in, b->in, (size_t)a->arity * sizeof *a->in) == 0;
}

ref graph_add(graph *g, const node *n) {
    verify(g, n, g->nodes.count);
    uint64_t key = node_hash(n);
    for (int i = 0; i < n->arity; i++)
        key = hash_mix(key, (uint64_t)n->in[i]);
    // Slots hold a ref plus one. Unequal nodes with one key move on to further keys.
    for (;; key = hash_mix(key, 1)) {
        map_value *slot = map_slot(g->arena, &g->known, key);
        if (!slot->number)
            slot->number = append(g, n) + 1;
        else if (!node_equal(node_at(g, (ref)slot->number - 1), n) ||
                 !same_operands(node_at(g, (ref)slot->number - 1), n))
            continue;
        return (ref)slot->number - 1;
    }
}

ref graph_param(graph *g, const type *t, bool by_value) {
    node n = {.op = OP_PARAM, .type = *t};
    n.param.index = g->params.count;
    n.param.by_value = by_value;
    return graph_add(g, &n);
}

void graph_output(graph *g, ref r) { vec_push(g->arena, &g->outputs, r); }

bool *graph_needed(arena *a, const graph *g) {
    bool *needed = NEW_ARRAY(a, bool, g->nodes.count);
    for (int i = 0; i < g->outputs.count; i++)
        needed[g->outputs.at[i]] = true;
    for (ref r = g->nodes.count - 1; r >= 0; r--)
        for (int i = 0; needed[r] && i < node_at(g, r)->arity; i++)
            needed[node_at(g, r)->in[i]] = true;
    return needed;
}

ref *graph_params_like(graph *g, const graph *model) {
    ref *params = NEW_ARRAY(g->arena, ref, model->params.count);
    for (int i = 0; i < model->params.count; i++) {
        const node *n = node_at(model, model->params.at[i]);
        params[i] = graph_param(g, &n->type, n->param.by_value);
    }
    return params;
}

void graph_inline(graph *g, const graph *source, const ref *arguments, ref *results) {
    const bool *needed = graph_needed(g->arena, source);
    ref *image = NEW_ARRAY(g->arena, ref, source->nodes.count);
    int_vec in = {0};
    for (ref r = 0; r < source->nodes.count; r++) {
        if (!needed[r])
            continue;
        node n = *node_at(source, r);
        in.count = 0;
        for (int i = 0; i < n.arity; i++)
            vec_push(g->arena, &in, image[n.in[i]]);
        n.in = in.at;
        image[r] = n.op == OP_PARAM ? arguments[n.param.index] : graph_add(g, &n);
    }
    for (int i = 0; i < source->outputs.count; i++)
        results[i] = image[source->outputs.at[i]];
}

graph *graph_copy(arena *a, const graph *g) {
    graph *copy = graph_new(a);
    ref *results = NEW_ARRAY(a, ref, g->outputs.count);
    graph_inline(copy, g, graph_params_like(copy, g), results);
    for (int i = 0; i < g->outputs.count; i++)
        graph_output(copy, results[i]);
    return copy;
}

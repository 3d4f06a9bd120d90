// Batching. Every node that depends on a batch is added again with one more axis in front, by one
// rule for each class of primitive. The others are left alone, and so are computed once.
#include "passes/derive/batch.h"

#include "base/integer.h"
#include "ir/graph/build.h"
#include "ir/graph/recurrence.h"

#include <string.h>

typedef struct batcher {
    graph *g;
    int64_t size;
    node_notes batched;
    map results; // of each recurrence, by its ref
} batcher;

type batched_type(graph *g, const type *t, int64_t size) {
    if (t->rank == MAX_RANK)
        arena_fail(g->arena, FRIT_ERROR_LIMIT, "a batch of %s would have more than %d dimensions",
                   type_name(t).text, MAX_RANK);
    return type_of_rows(t, size);
}

ref move_axis(graph *g, ref x, int from, int to) {
    int order[MAX_RANK];
    for (int i = 0, next = 0; i < type_at(g, x)->rank; i++) {
        next += i != to && next == from;
        order[i] = i == to ? from : next++;
    }
    return g_permute(g, x, order);
}

static ref repeat(graph *g, ref x, int64_t size) {
    const node *n = node_at(g, x);
    type t = batched_type(g, &n->type, size);
    return n->op == OP_CONST || n->op == OP_EMPTY ? g_like(g, n, &t, NULL) : g_broadcast(g, x, &t);
}

static bool is_batched(const batcher *b, ref r) { return note_of(&b->batched, r) != NO_REF; }

static ref as_batch(const batcher *b, ref r) {
    return is_batched(b, r) ? note_of(&b->batched, r) : repeat(b->g, r, b->size);
}

static ref if_batched(const batcher *b, ref r) {
    return is_batched(b, r) ? note_of(&b->batched, r) : r;
}

static const view_axis *batched_map(graph *g, const node *n) {
    view_axis *map = NEW_ARRAY(g->arena, view_axis, n->map_rank + 1);
    map[0] = (view_axis){.divisor = 1, .step = {1}};
    for (int a = 0; a < n->map_rank; a++) {
        map[a + 1] = (view_axis){.offset = n->map[a].offset, .divisor = n->map[a].divisor};
        memcpy(map[a + 1].step + 1, n->map[a].step, (MAX_RANK - 1) * sizeof *map->step);
    }
    return map;
}

// Most primitives treat a new first axis as they should once their attributes make room for it.
static ref batch_in_front(const batcher *b, const node *n) {
    node batched = *n;
    ref *in = refs_new(b->g, n->arity);
    for (int i = 0; i < n->arity; i++)
        in[i] = (n->op == OP_SEGMENT_SUM || n->op == OP_TRIM) && i == 1 ? n->in[i]
                                                                        : as_batch(b, n->in[i]);
    op_rule rule = ops[n->op].rule;
    if (rule == RULE_REDUCE) {
        batched.axes <<= 1;
    } else if (rule == RULE_ALONG || rule == RULE_INDEX || n->op == OP_CAT) {
        batched.axis++;
    } else if (n->op == OP_VIEW || n->op == OP_UPDATE) {
        batched.map = batched_map(b->g, n);
        batched.map_rank++;
    }
    return g_like(b->g, &batched, (type[]){batched_type(b->g, &n->type, b->size)}, in);
}

// Gathers from one table for every example at once, so that its gradient is one table too.
static ref batch_indices(const batcher *b, const node *n) {
    graph *g = b->g;
    ref index = move_axis(g, as_batch(b, n->in[1]), 0, n->axis);
    type joined = type_resized(&n->type, n->axis, b->size * n->type.dims[n->axis]);
    ref gathered = g_gather(g, n->in[0], g_reshape(g, index, &joined), n->axis);
    return move_axis(g, g_reshape(g, gathered, type_at(g, index)), n->axis, 0);
}

static void push_label(uint8_t *labels, int label) {
    memmove(labels + 1, labels, MAX_RANK - 1);
    labels[0] = (uint8_t)label;
}

// The operand `r` of a contraction, without a mask that alone would make it a batch.
static ref shared_factor(const batcher *b, ref r) {
    const node *n = node_at(b->g, r);
    bool can_go = n->op == OP_WHERE && n->dispensable && !is_batched(b, n->in[1]);
    return can_go && is_batched(b, r) ? n->in[1] : r;
}

// An operand that is not batched stays so: many matrix-vector products become one matrix product.
static ref batch_contract(const batcher *b, const node *n) {
    graph *g = b->g;
    uint64_t used = 0;
    for (int a = 0; a < type_at(g, n->in[0])->rank; a++)
        used |= BIT(n->labels.left[a]);
    for (int a = 0; a < type_at(g, n->in[1])->rank; a++)
        used |= BIT(n->labels.right[a]);
    int label = next_bit(~used, 0);
    if (label >= MAX_LABELS)
        arena_fail(g->arena, FRIT_ERROR_LIMIT, "a batched product would have more than %d axes",
                   MAX_LABELS);
    ref left = shared_factor(b, n->in[0]);
    ref right = shared_factor(b, n->in[1]);
    if (!is_batched(b, left) && !is_batched(b, right)) {
        left = n->in[0];
        right = n->in[1];
    }
    contraction_labels labels = n->labels;
    push_label(labels.result, label);
    if (is_batched(b, left))
        push_label(labels.left, label);
    if (is_batched(b, right))
        push_label(labels.right, label);
    return g_contract(g, if_batched(b, left), if_batched(b, right), &labels,
                      batched_type(g, &n->type, b->size).rank);
}

// A copy of `source` with the parameters that have `batched` set, and every output, batched.
static graph *batch_graph(const batcher *b, const graph *source, const bool *batched) {
    graph *g = graph_copy(b->g->arena, source);
    int count = g->params.count;
    ref *old = refs_join(g, g->params.at, count, NULL, 0);
    ref *batches = refs_new(g, count);
    ref *inputs = refs_new(g, count);
    for (int i = 0; i < count; i++) {
        if (batched[i])
            batches[i] =
                graph_param(g, (type[]){batched_type(g, type_at(g, old[i]), b->size)}, false);
        inputs[i] = batched[i] ? batches[i] : old[i];
    }
    subgraph f = {g, old, count, g->outputs.at, g->outputs.count};
    f.outputs = batch_function(&f, batches, b->size);
    f.inputs = inputs;
    return subgraph_extract(&f);
}

static graph *batch_rule(const batcher *b, const callee *c, const bool *batched_operands) {
    int operand_count = c->body->params.count;
    int known = operand_count + c->body->outputs.count;
    bool *batched = NEW_ARRAY(b->g->arena, bool, c->rule->params.count);
    for (int i = 0; i < c->rule->params.count; i++) {
        bool is_tangent = i >= known && c->derivative == DERIVE_FORWARD;
        batched[i] = i < operand_count ? batched_operands[i]
                     : is_tangent      ? batched_operands[i - known]
                                       : true;
    }
    graph *rule = batch_graph(b, c->rule, batched);
    // An operand that all the examples share gets the sum of their gradients.
    for (int i = 0; i < operand_count && c->derivative == DERIVE_BACKWARD; i++) {
        const type *t = type_at(c->body, c->body->params.at[i]);
        ref *gradient = &rule->outputs.at[i];
        if (!batched_operands[i])
            *gradient = dtype_is_float(t->dtype)
                            ? g_reshape(rule, g_reduce(rule, OP_SUM, *gradient, BIT(0)), t)
                            : g_number(rule, t, 0);
    }
    return rule;
}

static ref batch_call(const batcher *b, const node *n) {
    bool *batched = NEW_ARRAY(b->g->arena, bool, n->arity);
    ref *operands = refs_new(b->g, n->arity);
    for (int i = 0; i < n->arity; i++) {
        batched[i] = is_batched(b, n->in[i]);
        operands[i] = if_batched(b, n->in[i]);
    }
    const callee *c = n->callee;
    graph *rule = c->rule ? batch_rule(b, c, batched) : NULL;
    graph *body = batch_graph(b, c->body, batched);
    return add_call(b->g, callee_new(b->g->arena, body, c->derivative, rule), operands);
}

static const ref *results_of(batcher *b, ref call) {
    if (!map_find(&b->results, (uint64_t)call)) {
        const node *n = node_at(b->g, call);
        ref *batches = refs_new(b->g, n->arity);
        for (int i = 0; i < n->arity; i++)
            batches[i] = note_of(&b->batched, n->in[i]);
        map_slot(b->g->arena, &b->results, (uint64_t)call)->pointer =
            batch_recurrence(b->g, n, batches, b->size);
    }
    return map_find(&b->results, (uint64_t)call)->pointer;
}

static ref batch_node(batcher *b, ref r) {
    const node *n = node_at(b->g, r);
    if (recurrence_of(n))
        return r; // Its results are looked up as they are met.
    if (n->op == OP_RESULT && recurrence_of(node_at(b->g, n->in[0])))
        return results_of(b, n->in[0])[n->result];
    if (n->op == OP_SEGMENT_SUM && is_batched(b, n->in[1]))
        arena_fail(b->g->arena, FRIT_ERROR_ARGUMENT,
                   "the structure of a sparse tensor cannot differ between examples");
    if (n->op == OP_ALIAS || (n->op == OP_TRIM && is_batched(b, n->in[1])))
        return as_batch(b, n->in[0]);
    if (n->op == OP_CALL)
        return batch_call(b, n);
    if (n->op == OP_CONTRACT)
        return batch_contract(b, n);
    if (n->op == OP_GATHER && !is_batched(b, n->in[0]))
        return batch_indices(b, n);
    return batch_in_front(b, n);
}

static bool reads_batch(const batcher *b, const node *n) {
    for (int i = 0; i < n->arity; i++)
        if (is_batched(b, n->in[i]))
            return true;
    return false;
}

ref *batch_function(const subgraph *f, const ref *batches, int64_t size) {
    batcher b = {f->g, size, notes_new(f)};
    node_notes paths = subgraph_paths(f, NULL);
    for (int i = 0; i < f->input_count; i++)
        note_set(&b.batched, f->inputs[i], batches[i]);
    for (ref r = paths.first; r < paths.end; r++)
        if (note_of(&paths, r) != NO_REF && !is_batched(&b, r) && reads_batch(&b, node_at(b.g, r)))
            note_set(&b.batched, r, batch_node(&b, r));
    ref *results = refs_new(b.g, f->output_count);
    for (int i = 0; i < f->output_count; i++)
        if (f->outputs[i] != NO_REF)
            results[i] = as_batch(&b, f->outputs[i]);
    graph_debug_verify(b.g);
    return results;
}

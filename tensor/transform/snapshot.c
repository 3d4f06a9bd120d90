// Snapshots take only what depends on the named leaves, so a transform costs what its function
// does, however much history lies behind the other operands.
#include "tensor/transform/snapshot.h"

#include "ir/graph/build.h"
#include "ir/graph/callee.h"
#include "ir/graph/view.h"

#include "tensor/record/padded.h"
#include <math.h>

typedef enum leaf_rule { NAMED_LEAVES, ALL_VARIABLES, ALL_LEAVES } leaf_rule;

// The rule of the walk in progress, whose callback has no context.
static leaf_rule rule;

static bool is_leaf(const value *v) {
    const variable *leaf = v->variable;
    if (!leaf || rule == NAMED_LEAVES)
        return leaf && leaf->note;
    if (leaf->is_crossing)
        return rule == ALL_VARIABLES && value_requires_grad(v);
    return leaf->handles && (rule == ALL_LEAVES || !leaf->is_input);
}

static bool leads_to_leaves(const value *v) {
    bool may_lead =
        rule == ALL_VARIABLES ? value_requires_grad(v) : value_is_tracked(v) || v->traced;
    return may_lead && !is_leaf(v);
}

typedef struct member {
    value *value;
    bool leaf, depends, has_ref;
    bool is_mark, stays_named;
    node node; // a copy, whose operands are positions among the members
    ref ref;
} member;

// The graph is built without the lock, from members that no other thread can change.
typedef struct building {
    snapshot *snapshot;
    member *members;
    int count;
    int_vec outputs; // their positions
} building;

// Must not fail, since the leaves' notes are set.
static void find_members(const walk *w, member *members) {
    each_value (v, w) {
        member *m = &members[v->position];
        *m = (member){.value = v, .leaf = is_leaf(v), .depends = is_leaf(v)};
        for (int i = 0; leads_to_leaves(v) && i < v->arity; i++)
            m->depends |= members[v->in[i]->position].depends;
    }
}

static void note_leaves(variable *const *leaves, int count, void *note) {
    for (int i = 0; i < count; i++)
        leaves[i]->note = note;
}

static void remember(snapshot *s, member *m, ref r) {
    m->ref = r;
    m->has_ref = true;
    if (r == s->values.count)
        vec_push(s->graph->arena, &s->values, m->value);
}

// Whether `v` is a plain float whose value only the call of a trace will know.
static bool is_later_number(const value *v) {
    while (!v->weak && value_is_pending(v) && (v->op == OP_CAST || value_is_alias(v)))
        v = v->in[0];
    return v->weak && dtype_is_float(v->type.dtype);
}

// The numbers and broadcasts in the user's formulas become parameters, but need not be unknown.
static param_hint hint_about(const value *v) {
    param_hint hint = {.is_constant = true};
    if (v->kind == VALUE_NODE && v->op == OP_VIEW && !v->memory) {
        hint.repeats = view_repeated_axes(v->node.map, v->node.map_rank, &v->type);
        if (view_in_range(v->node.map, &v->in[0]->type, &v->type))
            v = v->in[0];
    }
    hint.is_number =
        (v->kind == VALUE_SCALAR || v->op == OP_CONST) && dtype_is_float(v->type.dtype);
    hint.number = hint.is_number ? v->node.value.f : 0;
    if (!hint.is_number && is_later_number(v)) {
        hint.is_number = true;
        hint.number = NAN;
    }
    return hint;
}

// Keeps the value of `m`, and copies what the graph needs of it.
static void describe(member *m) {
    const value *v = own(value_retain(m->value));
    if (m->leaf || !m->depends) {
        m->node = (node){.op = OP_PARAM, .type = type_padded(&v->type)};
        m->node.param.hint = m->leaf ? (param_hint){0} : hint_about(v);
        return;
    }
    REQUIRE(!v->variable || !v->variable->is_crossing,
            "only backward follows a move between devices: move the tensor before it is made a "
            "variable");
    ref *in = NEW_ARRAY(operation_arena(), ref, v->arity);
    for (int i = 0; i < v->arity; i++)
        in[i] = v->in[i]->position;
    m->node = v->node;
    m->node.in = in;
    m->is_mark = v->kind == VALUE_MARK;
    m->stays_named = v->variable && v->variable->handles;
    if (v->op == OP_CALL)
        callee_hold(operation_arena(), v->node.callee);
}

// What is not in the graph by now is a parameter.
static ref ref_of(snapshot *s, member *m) {
    if (!m->has_ref) {
        m->node.param.index = s->graph->params.count;
        remember(s, m, graph_add(s->graph, &m->node));
        vec_push(s->graph->arena, &s->params, m->value);
    }
    return m->ref;
}

static void add_member(snapshot *s, member *members, member *m) {
    if (m->leaf) {
        ref_of(s, m);
        return;
    }
    node n = m->node;
    ref *in = NEW_ARRAY(s->graph->arena, ref, n.arity);
    for (int i = 0; i < n.arity; i++)
        in[i] = ref_of(s, &members[n.in[i]]);
    n.in = in;
    if (m->stays_named) // A later transform may name it, so it must not merge.
        remember(s, m, g_tagged(s->graph, OP_ALIAS, in[0]));
    else
        remember(s, m, m->is_mark ? in[0] : graph_add(s->graph, &n));
}

static void build_graph(arena *a, void *context) {
    (void)a;
    const building *b = context;
    for (member *m = b->members; m < b->members + b->count; m++)
        if (m->depends)
            add_member(b->snapshot, b->members, m);
    vec_each (position, &b->outputs)
        graph_output(b->snapshot->graph, ref_of(b->snapshot, &b->members[*position]));
}

static snapshot *take_snapshot(value *const *outputs, int output_count, variable *const *leaves,
                               int leaf_count, leaf_rule which) {
    arena *a = operation_arena();
    snapshot *s = NEW(a, snapshot);
    s->graph = graph_new(a);
    bool wants_variables = which != NAMED_LEAVES;
    for (int i = 0; i < leaf_count; i++)
        wants_variables |= !leaves[i]->is_input;
    for (int i = 0; i < output_count; i++)
        value_judge(outputs[i]);

    rule = which;
    note_leaves(leaves, leaf_count, s);
    walk w = walk_begin();
    for (int i = 0; i < output_count; i++)
        walk_add(&w, outputs[i], leads_to_leaves);
    note_leaves(leaves, leaf_count, NULL);
    member *members = NEW_ARRAY(a, member, w.count);
    note_leaves(leaves, leaf_count, s);
    find_members(&w, members);
    note_leaves(leaves, leaf_count, NULL);

    for (member *m = members; m < members + w.count; m++) {
        REQUIRE(m->value->history != HISTORY_SPENT || m->value->traced || !wants_variables,
                "an earlier backward has released this history: ask it to retain the graph");
        describe(m);
    }
    building b = {s, members, w.count};
    for (int i = 0; i < output_count; i++)
        vec_push(a, &b.outputs, outputs[i]->position);
    unlocked(build_graph, &b);
    return s;
}

snapshot *snapshot_of(value *const *outputs, int output_count, variable *const *leaves,
                      int leaf_count) {
    return take_snapshot(outputs, output_count, leaves, leaf_count, NAMED_LEAVES);
}

snapshot *snapshot_of_variables(value *const *outputs, int output_count) {
    return take_snapshot(outputs, output_count, NULL, 0, ALL_VARIABLES);
}

snapshot *snapshot_of_history(value *const *outputs, int output_count) {
    return take_snapshot(outputs, output_count, NULL, 0, ALL_LEAVES);
}

static uint64_t key_of(const node *n, value *const *values) {
    uint64_t key = node_hash(n);
    for (int i = 0; i < n->arity; i++)
        key = hash_mix(key, (uintptr_t)values[n->in[i]]);
    return key;
}

// The nodes of a snapshot, by what they are and the values that they read.
static map index_snapshot(arena *a, const snapshot *s) {
    map known = {0};
    for (ref r = 0; s && r < s->values.count; r++)
        if (node_at(s->graph, r)->op != OP_PARAM)
            map_slot(a, &known, key_of(node_at(s->graph, r), s->values.at))->number = r;
    return known;
}

static value *find_known(const snapshot *s, const map *known, const node *n, value *const *values) {
    const map_value *found = known->count ? map_find(known, key_of(n, values)) : NULL;
    const node *old = found ? node_at(s->graph, (ref)found->number) : NULL;
    if (!old || !node_equal(old, n))
        return NULL;
    for (int i = 0; i < n->arity; i++)
        if (s->values.at[old->in[i]] != values[n->in[i]])
            return NULL;
    return s->values.at[found->number];
}

typedef struct instance {
    const snapshot *snapshot;
    const graph *graph;
    value *const *params;
    const bool *needed;
    value **values; // by ref
} instance;

// Finds the nodes that have a value already. It only compares addresses, and so needs no lock.
static void find_values(arena *a, void *context) {
    instance *m = context;
    const map known = index_snapshot(a, m->snapshot);
    m->needed = graph_needed(a, m->graph);
    m->values = NEW_ARRAY(a, value *, m->graph->nodes.count);
    for (ref r = 0; r < m->graph->nodes.count; r++) {
        const node *n = node_at(m->graph, r);
        if (m->needed[r])
            m->values[r] = n->op == OP_PARAM ? m->params[n->param.index]
                                             : find_known(m->snapshot, &known, n, m->values);
        if (m->needed[r] && !m->values[r] && n->op == OP_ALIAS)
            m->values[r] = m->values[n->in[0]];
    }
}

void instantiate(snapshot *s, const graph *g, value *const *params, value **outputs) {
    arena *a = operation_arena();
    instance m = {s, g, params};
    if (s)
        unlocked(find_values, &m);
    else
        find_values(a, &m);
    value_vec operands = {0};
    for (ref r = 0; r < g->nodes.count; r++) {
        const node *n = node_at(g, r);
        if (!m.needed[r] || m.values[r])
            continue;
        operands.count = 0;
        for (int i = 0; i < n->arity; i++)
            vec_push(a, &operands, padded(m.values[n->in[i]]));
        // The graph has verified its nodes.
        m.values[r] =
            n->op == OP_ALIAS ? operands.at[0] : own(value_new(n, VALUE_NODE, operands.at));
    }
    for (int i = 0; i < g->outputs.count; i++)
        outputs[i] = padded(m.values[g->outputs.at[i]]);
}

void snapshot_release_history(snapshot *s) {
    for (ref r = 0; r < s->values.count; r++) {
        value *v = s->values.at[r];
        if (node_at(s->graph, r)->op != OP_PARAM && v->kind == VALUE_NODE &&
            value_requires_grad(v)) {
            v->history = HISTORY_SPENT;
            value_prune(v);
        }
    }
}

// Cutting a graph into stages. A node is inlined into its users unless it needs loops of its own or
// that would repeat more work than storing it costs. Users are decided before their operands, so by
// the time a node's turn comes its sites say exactly how often it would be computed.
#include "base/integer.h"
#include "ir/graph/decoding.h"
#include "passes/lower/calls.h"
#include "passes/lower/limits.h"
#include "passes/lower/lost_checks.h"
#include "passes/lower/stage_builder.h"

static bool is_movement(op o) { return o == OP_VIEW || o == OP_RESHAPE || op_is_identity(o); }

// What reading `r` adds to a user's cost, guessing that shared costly values will be stored.
static double cost_to_read(const lowering *l, ref r) {
    const node_facts *f = &l->facts[r];
    bool stored =
        f->is_output || f->is_stored || (f->users > 1 && f->cost > LOAD_COST + STORE_COST);
    return stored ? LOAD_COST : f->cost;
}

static const node *before_views(const graph *g, ref r) {
    while (node_at(g, r)->op == OP_VIEW || node_at(g, r)->op == OP_RESHAPE)
        r = node_at(g, r)->in[0];
    return node_at(g, r);
}

// Whether `r` compares positions with one length.
static bool is_length_mask(const graph *g, ref r) {
    const node *n = before_views(g, r);
    if (n->op != OP_LT && n->op != OP_LE)
        return false;
    for (int side = 0; side < 2; side++) {
        const node *length = before_views(g, n->in[!side]);
        if (before_views(g, n->in[side])->op == OP_IOTA && type_count(&length->type) == 1)
            return length->op != OP_CONST;
    }
    return false;
}

static double element_cost(const lowering *l, ref r) {
    const node *n = node_at(l->graph, r);
    if (n->op == OP_PARAM || needs_loops(l, r))
        return type_count(&n->type) > 1 ? LOAD_COST : 0;
    if (n->op == OP_DECODED) // so that nothing made from it is stored for its sake
        return LOAD_COST;
    // Limits will most likely take such a mask away, so nothing is stored for its sake.
    if (l->options.finds_limits && is_length_mask(l->graph, r))
        return 0;
    bool masks = l->options.finds_limits && n->op == OP_WHERE && is_length_mask(l->graph, n->in[0]);
    double cost = masks ? 0 : ops[n->op].cost;
    for (int i = 0; i < n->arity; i++)
        cost += i && n->in[i] == n->in[0] ? 0 : cost_to_read(l, n->in[i]);
    if (ops[n->op].rule == RULE_REDUCE || n->op == OP_CONTRACT || n->op == OP_CUMSUM)
        return cost * (double)term_count(l->graph, r);
    // What is broadcast widely is small, and so is in cache.
    int64_t count = n->op == OP_VIEW ? type_count(type_at(l->graph, n->in[0])) : 0;
    return count && type_count(&n->type) > WIDE_BROADCAST * count ? count > 1 : cost;
}

static int64_t source_count(const lowering *l, ref r) {
    const node *n = node_at(l->graph, r);
    if (n->op == OP_PARAM || needs_loops(l, r) || l->facts[r].is_stored || l->facts[r].is_output)
        return type_count(&n->type);
    int64_t most = 0;
    for (int i = 0; i < n->arity; i++)
        most = max64(most, l->facts[n->in[i]].source_count);
    return most;
}

static void gather_facts(lowering *l) {
    const graph *g = l->graph;
    for (ref r = 0; r < g->nodes.count; r++) {
        const node *n = node_at(g, r);
        for (int i = 0; i < n->arity; i++) {
            l->facts[n->in[i]].users += i == 0 || n->in[i] != n->in[0] || !op_is_elementwise(n->op);
            l->facts[n->in[i]].feeds_reduction |= needs_loops(l, r);
        }
    }
    vec_each (r, &g->outputs)
        l->facts[same_elements(g, *r)].is_output = true;
    if (l->options.finds_limits)
        keep_trimmed_lengths(l);
    vec_each (n, &g->nodes) {
        for (int i = 0; n->op == OP_CALL && i < n->arity; i++)
            l->facts[same_elements(g, n->in[i])].is_output = true;
        if (n->op == OP_STORED || n->op == OP_SLAB)
            l->facts[same_elements(g, n->in[0])].is_stored = true;
        if (n->op == OP_SLAB && (n->axes || !l->facts[same_elements(g, n->in[0])].slab))
            l->facts[same_elements(g, n->in[0])].slab = n;
        if (n->op == OP_SCATTER || n->op == OP_SCATTER_ADD || n->op == OP_UPDATE)
            l->facts[same_elements(g, n->in[0])].is_changed = true;
    }
    for (ref r = 0; r < g->nodes.count; r++) {
        const node *n = node_at(g, r);
        for (int i = 0; i < n->arity && !needs_loops(l, r); i++)
            l->facts[r].follows_slab |= n->op == OP_SLAB || l->facts[n->in[i]].follows_slab;
        l->facts[r].cost = element_cost(l, r);
        l->facts[r].source_count = source_count(l, r);
        l->facts[r].is_of_matrices = is_of_matrices(l, r);
        l->facts[r].short_axes = find_short_axes(l, r);
    }
}

// A value that one stage reads at several places goes through memory if it is stored. That is dear
// for a large one that is made from little, as the seeds of a Jacobian are.
static double cost_to_store(const lowering *l, ref r) {
    const node_facts *f = &l->facts[r];
    int64_t count = type_count(type_at(l->graph, r));
    bool has_one_reader = f->sites->next;
    for (const site *s = f->sites; s; s = s->next)
        has_one_reader &= s->builder == f->sites->builder;
    bool is_generated = count >= UNCACHED_ARRAY && f->source_count <= count / LITTLE_PART;
    return has_one_reader && is_generated ? MEMORY_STORE_COST : STORE_COST;
}

// A node counts as an input until it is inlined. A transform that is written out has about two of
// those on the way for each result, which will never be arguments.
static bool is_full(const lowering *l, const stage_builder *b) {
    bool is_written_out = l->facts[b->stage->nodes.at[0]].slab && b->roots.count > 1;
    int passing = is_written_out ? 2 * ARRAY_INPUTS * b->roots.count : 0;
    return b->size > MAX_STAGE_SIZE || b->inputs - passing > MAX_STAGE_INPUTS;
}

// Why inlining `r` everywhere would be worse than storing it, or NULL.
static const char *cost_of_inlining(const lowering *l, ref r) {
    const node *n = node_at(l->graph, r);
    double evaluations = 0, scattered = 0, count = (double)type_count(&n->type);
    int sites = 0;
    for (const site *s = l->facts[r].sites; s; s = s->next) {
        bool uniform = true;
        for (int axis = 0; axis < n->type.rank; axis++) {
            if (s->index[axis]->depth > DEEPEST_INDEX)
                return "its users' index arithmetic has grown too deep";
            uniform &= s->index[axis]->kind == X_CONST;
        }
        if (is_full(l, s->builder) && !is_movement(n->op))
            return "the kernel that uses it is as large as one may be";
        evaluations += uniform ? 1 : s->weight;
        scattered += s->is_scattered ? s->weight : 0;
        sites++;
    }
    double saved = l->facts[r].cost - LOAD_COST;
    if (is_movement(n->op) || (n->type.rank == 0 && sites == 1))
        return NULL;
    if (sites > MOST_SITES ||
        (count > 1 && saved > TRIVIAL_COST &&
         (evaluations - count) * saved > count * cost_to_store(l, r)) ||
        (sites > 1 && count == 1 && saved > COSTLY_SCALAR))
        return "computing it for each use would cost more than storing it";
    if (count > SMALL_ARRAY && saved > LOAD_COST &&
        scattered * saved * SCATTERED_COST > count * (l->facts[r].cost + STORE_COST))
        return "computing it in order costs less than doing so where it is gathered";
    return NULL;
}

// Why `r` is stored, or NULL if it is inlined.
static const char *reason_to_store(const lowering *l, ref r) {
    const node *n = node_at(l->graph, r);
    const node_facts *f = &l->facts[r];
    if (f->is_output)
        return !f->array || f->array->is_output ? "it was asked for" : "a loop reads it";
    if (f->array)
        return "part of it is then changed";
    if (!f->sites || n->arity == 0)
        return NULL;
    if (needs_loops(l, r))
        return "it needs loops of its own";
    if (f->is_stored)
        return "its users need it in this order";
    if (n->op == OP_GATHER && l->facts[same_elements(l->graph, n->in[0])].is_changed &&
        reads_little_of((double)type_count(&n->type), type_count(type_at(l->graph, n->in[0]))))
        return "what it reads is then changed in place";
    if (n->op == OP_CHECK && l->options.early_checks)
        return "it is checked before anything is overwritten";
    if (l->lost[r])
        return "it is checked even if nothing reads it";
    return l->decoding[r] ? NULL : cost_of_inlining(l, r);
}

static void decide(lowering *l, ref r) {
    const node *n = node_at(l->graph, r);
    if (n->op == OP_CALL)
        begin_call(l, r);
    if (n->op == OP_PARAM || ops[n->op].rule == RULE_CALL)
        return;
    const char *reason = type_count(&n->type) ? reason_to_store(l, r) : NULL;
    if (reason && n->op != OP_EMPTY) {
        begin_stages(l, r, reason);
        return;
    }
    for (site *s = l->facts[r].sites; s; s = s->next) {
        int_vec *nodes = &s->builder->stage->nodes;
        if (vec_last(nodes) != r)
            vec_push(l->pool->arena, nodes, r);
        site_open(l, s);
    }
}

// Lets loads know what the integers of an array that `s` alone writes lie between.
static void bound_array(stage *s) {
    array *a = s->array;
    if (s->kind == STAGE_SORT) {
        a->low = 0;
        a->high = stage_count(s, s->along) - 1;
    } else if (s->kind == STAGE_MAP && !dtype_is_float(a->dtype)) {
        a->low = INT64_MAX;
        a->high = INT64_MIN;
        vec_each (r, &s->results) {
            a->low = min64(a->low, r->value->low);
            a->high = max64(a->high, r->value->high);
        }
    }
}

static void finish_stages(lowering *l, staged_graph *cut) {
    arena *a = l->pool->arena;
    bool *shared = NEW_ARRAY(a, bool, l->pool->arrays);
    for (ref r = 0; r < l->graph->nodes.count; r++)
        for (const stage_builder *b = l->facts[r].builders; b; b = b->next)
            shared[b->stage->array->id] |= b->stage->shares_array;
    int era = 0;
    for (ref r = 0; r < l->graph->nodes.count; r++) {
        node_facts *f = &l->facts[r];
        era += node_at(l->graph, r)->op == OP_BARRIER;
        bool is_given =
            node_at(l->graph, r)->op == OP_PARAM || node_at(l->graph, r)->op == OP_RESULT;
        if (node_at(l->graph, r)->op == OP_CALL)
            finish_call(l, r, cut);
        for (site *s = f->sites; s && is_given; s = s->next)
            site_load(l, s);
        for (stage_builder *b = f->builders; b; b = b->next) {
            stage *s = builder_finish(l, r, b);
            s->era = era;
            s->in_slabs = f->slab;
            s->shares_array = shared[s->array->id];
            if (!s->shares_array)
                bound_array(s);
            vec_push(a, &cut->stages, s);
        }
        for (site *s = f->sites; s && !is_given; s = s->next)
            (f->builders ? site_load : site_compute)(l, s);
    }
}

static staged_graph cut_once(lowering *l) {
    arena *a = l->pool->arena;
    const graph *g = l->graph;
    staged_graph cut = {.fixed_shapes = l->options.fixed_shapes,
                        .param_count = g->params.count,
                        .output_count = g->outputs.count,
                        .params = NEW_ARRAY(a, array *, g->params.count),
                        .outputs = NEW_ARRAY(a, array *, g->outputs.count)};
    l->decoding = decoding_nodes(a, g);
    gather_facts(l);
    for (int i = 0; i < g->params.count; i++) {
        cut.params[i] = node_array(l, g->params.at[i]);
        if (node_at(g, g->params.at[i])->param.by_value)
            cut.params[i]->space = SPACE_VALUE;
    }
    for (int i = 0; i < g->outputs.count; i++) {
        cut.outputs[i] = array_in_memory(l, same_elements(g, g->outputs.at[i]));
        if (cut.outputs[i])
            cut.outputs[i]->is_output = true;
    }
    for (ref r = g->nodes.count - 1; r >= 0; r--)
        decide(l, r);
    finish_stages(l, &cut);
    return cut;
}

staged_graph cut_graph(pool *p, const graph *g, cut_options options) {
    bool *lost = NEW_ARRAY(p->arena, bool, g->nodes.count);
    for (;;) {
        lowering l = {p, g, options, NEW_ARRAY(p->arena, node_facts, g->nodes.count), .lost = lost};
        staged_graph cut = cut_once(&l);
        if (find_lost_checks(&l, &cut, lost))
            continue;
        if (options.finds_limits)
            find_limits(&l, &cut);
        vec_each (s, &cut.stages)
            settle_packed_product(&l, *s);
        keep_across_calls(p, &cut);
        return cut;
    }
}

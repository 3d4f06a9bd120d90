// Walking back from the outputs, the first steady nodes that are worth keeping are cut off. Those
// that share work go in one recipe, and the others have one each. So a write to one weight costs
// only what depends on it, and the layers of a network have equal recipes that are planned once.
#include "passes/prepare/prepare.h"

#include "passes/prepare/worth.h"

#include <math.h>
#include <stdlib.h>

static const double LEAST_SHARE_READ = 0.5; // of a kept value, by hand

bool *steady_nodes(arena *a, const graph *g, const weight_kind *weights) {
    bool *steady = NEW_ARRAY(a, bool, g->nodes.count);
    for (ref r = 0; weights && r < g->nodes.count; r++) {
        const node *n = node_at(g, r);
        steady[r] = n->op == OP_PARAM  ? weights[n->param.index] != NOT_A_WEIGHT
                    : n->op == OP_CALL ? !n->callee->has_effects
                                       : n->op != OP_CHECK;
        for (int i = 0; i < n->arity; i++)
            steady[r] &= steady[n->in[i]];
    }
    return steady;
}

typedef struct splitter {
    arena *arena;
    const graph *graph;
    // By node:
    bool *runs;   // the plan needs its value
    bool *kept;   // and gets that from a recipe
    int *leader;  // a node of the same recipe, plus one. Following these ends at one for all
    int *visitor; // the last recipe to have copied it, counted from 1
    ref *image;   // its copy there
} splitter;

// Whether the elements of `n` can be computed one by one, where they are wanted.
static bool is_computed_on_demand(const node *n) {
    return n->op != OP_STORED && (op_is_elementwise(n->op) || n->op == OP_VIEW ||
                                  n->op == OP_RESHAPE || n->op == OP_GATHER);
}

// The share of operand `i` that is read, if `share` of `n` is.
static double share_read(const graph *g, const node *n, int i, double share) {
    int64_t count = type_count(type_at(g, n->in[i]));
    return is_computed_on_demand(n) && count ? share * (double)type_count(&n->type) / (double)count
                                             : 1;
}

// A value of which a run reads little is not kept, such as a data set that is scaled before a batch
// is picked from it. An output that is steady is computed on every run, since that is what the
// caller asked for.
static void choose_kept(splitter *s, const bool *steady) {
    const graph *g = s->graph;
    const bool *worth = worth_keeping(s->arena, g, steady);
    bool *asked = NEW_ARRAY(s->arena, bool, g->nodes.count);
    double *read = NEW_ARRAY(s->arena, double, g->nodes.count);
    vec_each (r, &g->outputs) {
        s->runs[*r] = true;
        read[*r] = 1;
        asked[*r] = steady[*r];
    }
    for (ref r = g->nodes.count - 1; r >= 0; r--) {
        const node *n = node_at(g, r);
        s->kept[r] = s->runs[r] && worth[r] && !asked[r] &&
                     (read[r] >= LEAST_SHARE_READ || !is_computed_on_demand(n));
        for (int i = 0; s->runs[r] && !s->kept[r] && i < n->arity; i++) {
            s->runs[n->in[i]] = true;
            asked[n->in[i]] |= asked[r];
            read[n->in[i]] = fmin(read[n->in[i]] + share_read(g, n, i, read[r]), 1);
        }
    }
}

static ref leader_of(const splitter *s, ref r) {
    while (s->leader[r] != r + 1) {
        s->leader[r] = s->leader[s->leader[r] - 1];
        r = s->leader[r] - 1;
    }
    return r;
}

// Joins the kept nodes that share work. A weight, a constant or a view of one is no work.
static void find_recipes(const splitter *s) {
    const graph *g = s->graph;
    bool *works = NEW_ARRAY(s->arena, bool, g->nodes.count);
    for (ref r = 0; r < g->nodes.count; r++) {
        const node *n = node_at(g, r);
        works[r] = n->op == OP_VIEW || n->op == OP_RESHAPE ? works[n->in[0]] : n->arity > 0;
        s->leader[r] = s->kept[r] ? r + 1 : 0;
    }
    for (ref r = g->nodes.count - 1; r >= 0; r--) {
        const node *n = node_at(g, r);
        for (int i = 0; s->leader[r] && i < n->arity; i++) {
            ref in = n->in[i];
            if (works[in])
                s->leader[s->leader[in] ? leader_of(s, in) : in] = leader_of(s, r) + 1;
        }
    }
}

static int compare_refs(const void *a, const void *b) { return *(const ref *)a - *(const ref *)b; }

// All that `outputs` are made from, in order.
static int_vec nodes_behind(const splitter *s, const int_vec *outputs, int visitor) {
    int_vec nodes = {0};
    vec_each (r, outputs) {
        s->visitor[*r] = visitor;
        vec_push(s->arena, &nodes, *r);
    }
    for (int next = 0; next < nodes.count; next++) {
        const node *n = node_at(s->graph, nodes.at[next]);
        for (int i = 0; i < n->arity; i++)
            if (s->visitor[n->in[i]] != visitor) {
                s->visitor[n->in[i]] = visitor;
                vec_push(s->arena, &nodes, n->in[i]);
            }
    }
    if (nodes.count)
        qsort(nodes.at, (size_t)nodes.count, sizeof(ref), compare_refs);
    return nodes;
}

static ref copy_node(graph *to, const node *n, const ref *image) {
    node copy = *n;
    ref *in = NEW_ARRAY(to->arena, ref, n->arity);
    for (int i = 0; i < n->arity; i++)
        in[i] = image[n->in[i]];
    copy.in = in;
    return graph_add(to, &copy);
}

static recipe recipe_for(const splitter *s, const int_vec *outputs, int number, int first) {
    graph *made = graph_new(s->arena);
    int_vec nodes = nodes_behind(s, outputs, number + 1), sources = {0};
    vec_each (r, &nodes) {
        const node *n = node_at(s->graph, *r);
        if (n->op == OP_PARAM)
            vec_push(s->arena, &sources, n->param.index);
        s->image[*r] =
            n->op == OP_PARAM ? graph_param(made, &n->type, false) : copy_node(made, n, s->image);
    }
    vec_each (r, outputs)
        graph_output(made, s->image[*r]);
    return (recipe){made, sources.at, first};
}

graph *split_prepared(arena *a, const graph *g, const weight_kind *weights, recipe_vec *recipes) {
    int count = g->nodes.count;
    splitter s = {a,
                  g,
                  NEW_ARRAY(a, bool, count),
                  NEW_ARRAY(a, bool, count),
                  NEW_ARRAY(a, int, count),
                  NEW_ARRAY(a, int, count),
                  NEW_ARRAY(a, ref, count)};
    choose_kept(&s, steady_nodes(a, g, weights));
    find_recipes(&s);
    int_vec *outputs = NEW_ARRAY(a, int_vec, count); // of each leader's recipe
    for (ref r = 0; r < count; r++)
        if (s.kept[r])
            vec_push(a, &outputs[leader_of(&s, r)], r);

    graph *rest = graph_new(a);
    const ref *params = graph_params_like(rest, g);
    ref *image = NEW_ARRAY(a, ref, count);
    for (const int_vec *of = outputs; of < outputs + count; of++) {
        if (of->count)
            vec_push(a, recipes, recipe_for(&s, of, recipes->count, rest->params.count));
        vec_each (r, of)
            image[*r] = graph_param(rest, type_at(g, *r), false);
    }
    for (ref r = 0; r < count; r++) {
        const node *n = node_at(g, r);
        if (s.runs[r] && !s.kept[r])
            image[r] = n->op == OP_PARAM ? params[n->param.index] : copy_node(rest, n, image);
    }
    vec_each (r, &g->outputs)
        graph_output(rest, image[*r]);
    graph_debug_verify(rest);
    return rest;
}

// Turning a failure into a small graph: find the one program that fails, then the one output, then
// the earliest node that shows it, and replace every other node that can go by its value.
#include "ir/graph/build.h"
#include "ir/graph/recurrence.h"
#include "ir/reference/evaluate.h"
#include "passes/simplify/simplify.h"
#include "tests/support/random_graph.h"

#include <inttypes.h>

const char *judge_simplify(arena *a, const sample *s) {
    const graph *g = s->graph;
    const expected *want = expect_nodes(a, s);
    const graph *simple = simplify(a, g);
    void **outputs = NEW_ARRAY(a, void *, g->outputs.count);
    for (int i = 0; i < g->outputs.count; i++) {
        const type *t = type_at(g, g->outputs.at[i]);
        if (!type_equal(t, type_at(simple, simple->outputs.at[i])))
            return arena_printf(a, "output %d changed its type", i);
        outputs[i] = arena_alloc(a, (size_t)type_bytes(t), 1);
    }
    arena_require(a, evaluate_graph(simple, (const void *const *)s->params.at, outputs));
    for (int i = 0; i < g->outputs.count; i++) {
        const char *fault = first_mismatch(a, &want[g->outputs.at[i]], outputs[i]);
        if (fault)
            return arena_printf(a, "output %d: %s", i, fault);
    }
    return NULL;
}

typedef struct trial {
    judge *judge;
    const sample *sample;
    const char *fault;
} trial;

static void run_trial(arena *scratch, void *context) {
    trial *t = context;
    t->fault = t->judge(scratch, t->sample);
}

// Judges in an arena of its own. A failed status is a fault like any other.
static const char *fault_of(arena *a, const sample *s, judge *j) {
    arena scratch = {0};
    trial t = {j, s, NULL};
    if (arena_try(&scratch, run_trial, &t) != FRIT_OK)
        t.fault = error_message();
    const char *fault = t.fault ? arena_printf(a, "%s", t.fault) : NULL;
    arena_free(&scratch);
    return fault;
}

// One way to make a sample smaller. Fields that do not apply are -1.
typedef struct cut {
    int output;      // leave out this output
    ref only_output; // make this node the one output
    ref frozen;      // make this node a parameter, holding `value`
    void *value;
} cut;

static sample apply_cut(arena *a, const sample *s, cut c) {
    graph old = *s->graph;
    sample result = {.graph = graph_new(a), .sizes = s->sizes};
    int_vec replaced = {0};
    old.outputs = (int_vec){0};
    for (int i = 0; i < (c.only_output < 0 ? s->graph->outputs.count : 1); i++) {
        if (i == c.output)
            continue;
        vec_push(a, &old.outputs, c.only_output < 0 ? s->graph->outputs.at[i] : c.only_output);
        vec_push(a, &replaced, c.only_output < 0 ? s->replaces.at[i] : -1);
    }
    old.nodes.at = arena_copy(a, old.nodes.at, (size_t)old.nodes.count, sizeof(node));
    if (c.frozen >= 0)
        old.nodes.at[c.frozen].arity = 0;
    const bool *needed = graph_needed(a, &old);
    ref *image = NEW_ARRAY(a, ref, old.nodes.count);
    for (ref r = 0; r < old.nodes.count; r++) {
        const node *n = node_at(&old, r);
        ref *in = NEW_ARRAY(a, ref, n->arity);
        for (int k = 0; k < n->arity; k++)
            in[k] = image[n->in[k]];
        image[r] = NO_REF;
        if (needed[r] && (n->op == OP_PARAM || r == c.frozen)) {
            image[r] = graph_param(result.graph, &n->type, n->op == OP_PARAM && n->param.by_value);
            vec_push(a, &result.params, r == c.frozen ? c.value : s->params.at[n->param.index]);
            if (s->weights.count)
                vec_push(a, &result.weights,
                         r == c.frozen ? NOT_A_WEIGHT : s->weights.at[n->param.index]);
        } else if (needed[r]) {
            image[r] = g_like(result.graph, n, &n->type, in);
        }
    }
    for (int i = 0; i < old.outputs.count; i++) {
        ref param = replaced.at[i] < 0 ? NO_REF : image[old.params.at[replaced.at[i]]];
        graph_output(result.graph, image[old.outputs.at[i]]);
        vec_push(a, &result.replaces, param < 0 ? -1 : node_at(result.graph, param)->param.index);
    }
    return result;
}

static bool try_cut(arena *a, sample *s, judge *j, cut c) {
    sample smaller = apply_cut(a, s, c);
    bool fails = fault_of(a, &smaller, j) != NULL;
    if (fails)
        *s = smaller;
    return fails;
}

static bool is_computed(const graph *g, ref r) {
    return node_at(g, r)->op != OP_CALL && node_at(g, r)->arity > 0;
}

sample shrink_sample(arena *a, sample s, judge *j) {
    for (int i = s.graph->outputs.count - 1; i >= 0 && s.graph->outputs.count > 1; i--)
        try_cut(a, &s, j, (cut){i, -1, -1, NULL});
    for (ref r = 0; r < s.graph->nodes.count; r++)
        if (is_computed(s.graph, r) && try_cut(a, &s, j, (cut){-1, r, -1, NULL}))
            break;
    // Counted from the end, since a cut removes only earlier nodes.
    const expected *values = expect_nodes(a, &s);
    for (int back = 2; back <= s.graph->nodes.count; back++) {
        ref r = s.graph->nodes.count - back;
        if (is_computed(s.graph, r) && try_cut(a, &s, j, (cut){-1, -1, r, values[r].data}))
            values = expect_nodes(a, &s);
    }
    return s;
}

typedef struct batch {
    judge *judge;
    uint64_t seed;
    int count;
    sample_options options;
    const char *report;
} batch;

static bool fails(arena *a, const batch *b, uint64_t seed, int count) {
    sample s = random_sample(a, seed, count, b->options);
    return fault_of(a, &s, b->judge) != NULL;
}

static void print_with_bodies(text *out, const graph *g) {
    graph_print(out, g);
    for (ref r = 0; r < g->nodes.count; r++)
        if (recurrence_of(node_at(g, r))) {
            text_printf(out, "the body of %%%d is {\n", r);
            print_with_bodies(out, node_at(g, r)->callee->body);
            text_put(out, "}\n");
        }
}

static void judge_batch(arena *a, void *context) {
    batch *b = context;
    if (!fails(a, b, b->seed, b->count))
        return;
    for (int half = b->count / 2; half > 0; half = b->count / 2) {
        if (fails(a, b, b->seed, half)) {
            b->count = half;
        } else if (fails(a, b, b->seed + (uint64_t)half, b->count - half)) {
            b->seed += (uint64_t)half;
            b->count -= half;
        } else {
            break;
        }
    }
    sample s = shrink_sample(a, random_sample(a, b->seed, b->count, b->options), b->judge);
    const char *fault = fault_of(a, &s, b->judge);
    text report = {.arena = a};
    text_printf(&report, "seed %" PRIu64 " count %d: %s\n", b->seed, b->count,
                fault ? fault : "the fault comes and goes");
    print_with_bodies(&report, s.graph);
    for (int i = 0; i < s.replaces.count; i++)
        if (s.replaces.at[i] >= 0)
            text_printf(&report, "output %d replaces param %d\n", i, s.replaces.at[i]);
    for (int i = 0; i < s.weights.count; i++)
        if (s.weights.at[i] != NOT_A_WEIGHT)
            text_printf(&report, "param %d is a %s weight\n", i,
                        s.weights.at[i] == WEIGHT_SETTLED ? "settled" : "restless");
    b->report = text_string(&report);
}

const char *judge_programs(arena *a, judge *j, uint64_t seed, int count, sample_options options) {
    batch b = {j, seed, count, options, NULL};
    return arena_try(a, judge_batch, &b) == FRIT_OK ? b.report : error_message();
}

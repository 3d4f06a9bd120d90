// The generator. A program is a pool of values, and each step makes another from recent ones,
// casting and viewing them until they fit. Its sizes come from a small palette, so that shapes
// often meet as they do in real programs.
#include "tests/support/random_maker.h"

static void choose_character(maker *m, int64_t most_elements) {
    static const frit_dtype dtypes[] = {FRIT_F32, FRIT_F32, FRIT_F32, FRIT_F32, FRIT_F64, FRIT_I32};
    static const int64_t limits[] = {200, 200, 200, 2000, 2000, 2000, 20000, 150000};
    static const int64_t sizes[] = {2,  3,  4,  5,   7,   8,   9,   16,   17,   31,   32,
                                    48, 64, 67, 100, 128, 257, 300, 1024, 4099, 70001};
    m->dtype = one_in(m, 4) ? (frit_dtype)draw_below(m, DTYPE_COUNT) : ANY_OF(m, dtypes);
    m->favourite = (int)draw_below(m, 1000);
    m->specials = one_in(m, 4);
    m->most_elements = most_elements ? most_elements : ANY_OF(m, limits);
    for (int i = 0; i < PALETTE; i++)
        do
            m->sizes[i] = one_in(m, 150) ? 0 : ANY_OF(m, sizes);
        while (m->sizes[i] > m->most_elements / (i ? 16 : 2) + 4);
}

// Often the parameter that an output is an update of, else any of its type.
static int replaceable(maker *m, ref output, bool *taken) {
    const graph *g = m->g;
    ref root = output;
    while (node_at(g, root)->op == OP_UPDATE || ops[node_at(g, root)->op].arity == 3)
        root = node_at(g, root)->in[node_at(g, root)->op == OP_WHERE];
    int chosen = -1;
    for (int i = 0; i < g->params.count; i++) {
        const node *param = node_at(g, g->params.at[i]);
        if (!taken[i] && !param->param.by_value && type_equal(&param->type, type_at(g, output)) &&
            (g->params.at[i] == root || (chosen < 0 && one_in(m, 3))))
            chosen = i;
    }
    if (chosen >= 0)
        taken[chosen] = true;
    return chosen;
}

// Every value that nothing reads is an output, and so are a few that something does.
static void add_outputs(maker *m) {
    graph *g = m->g;
    bool *read = NEW_ARRAY(g->arena, bool, g->nodes.count);
    bool *taken = NEW_ARRAY(g->arena, bool, g->params.count);
    for (ref r = 0; r < g->nodes.count; r++)
        for (int i = 0; i < node_at(g, r)->arity; i++)
            read[node_at(g, r)->in[i]] = true;
    for (int i = 0; i < m->pool.count; i++) {
        ref value = m->pool.at[i];
        if (read[value] && i < m->pool.count - 1 && !one_in(m, 12))
            continue;
        graph_output(g, value);
        int param = replaceable(m, value, taken);
        vec_push(g->arena, &m->sample->replaces, param);
    }
}

static void add_weights(maker *m) {
    sample *s = m->sample;
    vec_each (param, &m->g->params) {
        bool is_weight = !node_at(m->g, *param)->param.by_value && !one_in(m, 3);
        weight_kind kind = one_in(m, 5) ? WEIGHT_RESTLESS : WEIGHT_SETTLED;
        vec_push(m->g->arena, &s->weights, is_weight ? kind : NOT_A_WEIGHT);
    }
    vec_each (replaced, &s->replaces)
        if (*replaced >= 0)
            s->weights.at[*replaced] = NOT_A_WEIGHT;
}

static sample one_program(arena *a, uint64_t seed, sample_options options) {
    sample s = {.graph = graph_new(a)};
    maker m = {.sample = &s, .g = s.graph, .state = seed, .loops = options.loops};
    m.state = draw_bits(&m);
    choose_character(&m, options.most_elements);
    if (options.networks) {
        draw_network(&m);
    } else {
        type t = draw_type(&m);
        ref first = draw_param(&m, &t, false);
        vec_push(a, &m.pool, first);
    }
    int64_t most_steps = m.loops ? 4 : m.most_elements <= 2000 && one_in(&m, 40) ? 100 : 10;
    for (int64_t left = options.steps ? options.steps : 2 + draw_below(&m, most_steps); left > 0;
         left--)
        draw_step(&m, options.elementwise);
    add_outputs(&m);
    if (options.lengths)
        draw_lengths(&m);
    if (options.weights)
        add_weights(&m);
    return s;
}

sample random_sample(arena *a, uint64_t seed, int count, sample_options options) {
    sample all = {.graph = graph_new(a), .sizes = options.sizes};
    for (int k = 0; k < count; k++) {
        sample s = one_program(a, seed + (uint64_t)k, options);
        int first_param = all.params.count;
        ref *results = NEW_ARRAY(a, ref, s.graph->outputs.count);
        graph_inline(all.graph, s.graph, graph_params_like(all.graph, s.graph), results);
        for (int i = 0; i < s.params.count; i++)
            vec_push(a, &all.params, s.params.at[i]);
        vec_each (kind, &s.weights)
            vec_push(a, &all.weights, *kind);
        for (int i = 0; i < s.graph->outputs.count; i++) {
            graph_output(all.graph, results[i]);
            vec_push(a, &all.replaces, s.replaces.at[i] < 0 ? -1 : first_param + s.replaces.at[i]);
        }
    }
    return all;
}

// Recipes come in an order in which they can run. A value that only other recipes read is freed
// after the last of them, so a weight that is scaled and then packed is not held a third time.
#include "runtime/program/preparation.h"

// Equal recipes, as of a model's repeated layers, share a program.
static program *program_for(arena *keeper, const preparation *p, const recipe *r, plan_key key) {
    vec_each (earlier, &p->recipes)
        if (earlier->program && keys_equal(earlier->key, key)) {
            earlier->program->references++;
            return earlier->program;
        }
    program *made = NULL;
    arena_require(keeper, p->maker.make(r->graph, p->device, NULL, SIZES_FIXED, NULL, &made));
    return made;
}

static void release_programs(void *object) {
    const preparation *p = object;
    vec_each (r, &p->recipes)
        p->maker.release(r->program);
}

const preparation *preparation_new(arena *keeper, const plan *source, device d,
                                   program_maker maker) {
    if (!source->recipes.count)
        return NULL;
    const graph *g = source->graph;
    int64_t *bytes = NEW_ARRAY(keeper, int64_t, g->params.count);
    for (int i = 0; i < g->params.count; i++)
        bytes[i] = type_bytes(type_at(g, g->params.at[i]));
    preparation *p = NEW(keeper, preparation);
    *p = (preparation){d,
                       maker,
                       source->recipes.at[0].first,
                       g->params.count,
                       bytes,
                       arena_copy(keeper, source->uses_param, g->params.count, sizeof(bool))};
    arena_defer(keeper, release_programs, p);
    vec_each (r, &source->recipes) {
        plan_key key = graph_key(r->graph);
        int sources = r->graph->params.count;
        loaded_recipe loaded = {NULL,
                                key,
                                arena_copy(keeper, r->sources, sources, sizeof(int)),
                                sources,
                                r->first,
                                r->graph->outputs.count,
                                r->packed != NULL};
        vec_push(keeper, &p->recipes, loaded);
        vec_last(&p->recipes).program = program_for(keeper, p, r, key);
    }
    return p;
}

typedef struct runner {
    const preparation *preparation;
    void **params;
    buffer **values;
    int *readers; // by parameter: the recipes that are still to run and read it
} runner;

static bool must_run(const runner *c, const loaded_recipe *r) {
    for (int i = r->first; i < r->first + r->count; i++)
        if (!c->values[i] && (c->preparation->used[i] || c->readers[i]))
            return true;
    return false;
}

static void free_if_spent(const runner *c, int i) {
    if (i < c->preparation->given || c->preparation->used[i] || c->readers[i])
        return;
    buffer_release(c->values[i]);
    c->values[i] = NULL;
}

static void release_buffer(void *b) { buffer_release(b); }

static frit_status run_recipe(arena *a, const runner *c, const loaded_recipe *r) {
    const preparation *p = c->preparation;
    void **arguments = NEW_ARRAY(a, void *, r->source_count + r->count);
    void **outputs = arguments + r->source_count;
    for (int i = 0; i < r->source_count; i++)
        arguments[i] = c->params[r->sources[i]];
    for (int i = r->first; i < r->first + r->count; i++) {
        buffer *made = NULL;
        TRY(buffer_new(p->device, p->bytes[i], &made));
        outputs[i - r->first] = made->data;
        if (c->values[i]) { // Others may be reading the one that there is.
            arena_defer(a, release_buffer, made);
            continue;
        }
        c->values[i] = made;
        c->params[i] = made->data;
    }
    TRY(p->maker.run(r->program, arguments, outputs));
    for (int i = 0; i < r->source_count; i++) {
        c->readers[r->sources[i]]--;
        free_if_spent(c, r->sources[i]);
    }
    for (int i = r->first; i < r->first + r->count; i++)
        free_if_spent(c, i);
    return FRIT_OK;
}

frit_status preparation_run(arena *a, const preparation *p, void **params, buffer **values) {
    bool complete = true;
    for (int i = p->given; i < p->total; i++) {
        params[i] = values[i] ? values[i]->data : NULL;
        complete &= values[i] || !p->used[i];
    }
    if (complete)
        return FRIT_OK;
    runner c = {p, params, values, NEW_ARRAY(a, int, p->total)};
    bool *runs = NEW_ARRAY(a, bool, p->recipes.count);
    for (int n = p->recipes.count - 1; n >= 0; n--) {
        const loaded_recipe *r = &p->recipes.at[n];
        runs[n] = must_run(&c, r);
        for (int i = 0; runs[n] && i < r->source_count; i++)
            c.readers[r->sources[i]]++;
    }
    for (int n = 0; n < p->recipes.count; n++)
        if (runs[n])
            TRY(run_recipe(a, &c, &p->recipes.at[n]));
    return FRIT_OK;
}

// Schedules ask for panels by reading an array that nothing writes. Equal requests share one.
#include "passes/plan/weights.h"

#include "passes/cpu/panels.h"

void mark_settled(const staged_graph *cut, const weight_kind *weights, const recipe_vec *recipes) {
    int given = recipes->count ? recipes->at[0].first : cut->param_count;
    for (int i = 0; i < given; i++)
        cut->params[i]->is_settled = weights[i] == WEIGHT_SETTLED;
    vec_each (r, recipes) {
        bool settled = true;
        for (int i = 0; i < r->graph->params.count; i++)
            settled &= cut->params[r->sources[i]]->is_settled;
        for (int i = 0; i < r->graph->outputs.count; i++)
            cut->params[r->first + i]->is_settled = settled;
    }
}

// What is known of an array that is a parameter.
typedef struct packings {
    int param;
    VEC(const array *) made; // from it
} packings;

static const array *same_panels(const packings *known, const array *wanted) {
    vec_each (each, &known->made)
        if (panels_equal((*each)->panels, wanted->panels))
            return *each;
    return NULL;
}

void add_panel_recipes(pool *p, graph *g, staged_graph *cut, unplaced_steps *steps,
                       recipe_vec *recipes) {
    arena *a = p->arena;
    packings *of = NEW_ARRAY(a, packings, p->arrays);
    VEC(array *) params = {0};
    for (int i = 0; i < cut->param_count; i++) {
        of[cut->params[i]->id].param = i;
        vec_push(a, &params, cut->params[i]);
    }
    vec_each (s, steps)
        vec_each (argument, &s->arrays) {
            const array *wanted = argument->array;
            packings *known = wanted->panels ? &of[wanted->panels->source->id] : NULL;
            const array *same = known ? same_panels(known, wanted) : wanted;
            if (same) {
                argument->array = same;
                continue;
            }
            vec_push(a, &known->made, wanted);
            const graph *packing =
                packing_graph(a, wanted->panels, type_at(g, g->params.at[known->param]));
            vec_push(a, recipes, (recipe){packing, &known->param, params.count, .packed = wanted});
            vec_push(a, &params, (array *)wanted);
            graph_param(g, type_at(packing, packing->outputs.at[0]), false);
        }
    cut->params = params.at;
    cut->param_count = params.count;
}

const bool *params_used(pool *p, const staged_graph *cut, const unplaced_steps *steps) {
    bool *by_id = NEW_ARRAY(p->arena, bool, p->arrays);
    vec_each (s, steps)
        vec_each (argument, &s->arrays)
            by_id[argument->array->id] |= argument->read || argument->written;
    bool *used = NEW_ARRAY(p->arena, bool, cut->param_count);
    for (int i = 0; i < cut->param_count; i++)
        used[i] = by_id[cut->params[i]->id];
    return used;
}

// The pipeline from a graph to a plan: simplify, lay out, split off the prepare phase, cut into
// stages, fuse, order, schedule, plan memory. docs/architecture.md defines the words, and follows a
// softmax through these steps.
#include "passes/plan/plan.h"

#include "base/integer.h"
#include "ir/graph/recurrence.h"
#include "ir/loop/verify.h"
#include "passes/cpu/kernels.h"
#include "passes/cpu/recurrence.h"
#include "passes/cuda/kernels.h"
#include "passes/cuda/recurrence.h"
#include "passes/fuse/order.h"
#include "passes/fuse/recompute.h"
#include "passes/fuse/split.h"
#include "passes/hoist/hoist.h"
#include "passes/hoist/merge.h"
#include "passes/layout/layout.h"
#include "passes/plan/describe.h"
#include "passes/plan/repeat.h"
#include "passes/plan/settle.h"
#include "passes/plan/twins.h"
#include "passes/plan/weights.h"
#include "passes/prepare/bytes.h"
#include "passes/simplify/simplify.h"

// Gives an array of its own to each output that is a parameter or another output.
static void separate_outputs(pool *p, staged_graph *cut, unplaced_steps *steps) {
    bool *owned = NEW_ARRAY(p->arena, bool, p->arrays);
    for (int i = 0; i < cut->param_count; i++)
        owned[cut->params[i]->id] = true;
    for (int i = 0; i < cut->output_count; i++) {
        const array *shared = cut->outputs[i];
        if (shared && owned[shared->id]) {
            cut->outputs[i] = array_new(p, SPACE_MEMORY, shared->dtype, shared->count);
            add_copy_step(p->arena, steps, cut->outputs[i], shared, "it needs memory of its own");
        } else if (shared) {
            owned[shared->id] = true;
        }
    }
}

static bool replaces_any(const graph *g, const int *replaces) {
    for (int i = 0; replaces && i < g->outputs.count; i++)
        if (replaces[i] >= 0)
            return true;
    return false;
}

typedef struct planning {
    pool *pool;
    const graph *graph;
    const target *target;
    const plan_options *options;
    bool early_checks;
    unplaced_steps steps;
    twins twins;
} planning;

// The kernels for the stages from `first` up to `end`.
static void plan_stages(planning *w, staged_graph cut, int first, int end) {
    pool *p = w->pool;
    const target *t = w->target;
    if (first == end)
        return;
    cut.stages = (stage_vec){cut.stages.at + first, end - first, end - first};
    recompute_for_late_readers(p, &cut, t);
    if (t->isa != ISA_CUDA)
        split_deep_contractions(p, &cut, t);
    group_vec groups = fuse_stages(p, &cut, t, w->early_checks);
    groups = order_groups(p, &cut, &groups, w->options->replaces);
    vec_each (at, &groups) {
        vec_each (s, &(*at)->stages)
            if ((*s)->base)
                add_copy_step(p->arena, &w->steps, (*s)->array, (*s)->base,
                              "the old value is still needed");
        if (twins_add_steps(p, &w->twins, *at, &w->steps))
            continue;
        kernel_vec kernels =
            (t->isa == ISA_CUDA ? cuda_kernels : cpu_kernels)(p, *at, t, w->options->general);
        describe_kernels(p->arena, w->graph, *at, &kernels, &w->steps);
        twins_remember(p, &w->twins, &w->steps);
    }
}

// A recurrence is one kernel if it can be, and otherwise a loop around a plan of its own.
static void plan_recurrence(planning *w, const staged_call *call) {
    pool *p = w->pool;
    const target *t = w->target;
    const callee *c = node_at(w->graph, call->node)->callee;
    const char *why_not = NULL;
    const point_program *program = lower_points(p, c, call->operands, call->results, t, &why_not);
    if (program) {
        kernel *k = t->isa == ISA_CUDA ? cuda_recurrence_kernel(p, program)
                                       : cpu_recurrence_kernel(p, program, call, t);
        describe_recurrence(p->arena, w->graph, call->node, program, k, &w->steps);
        return;
    }
    int *replaces = NEW_ARRAY(p->arena, int, c->body->outputs.count);
    for (int i = 0; i < c->body->outputs.count; i++)
        replaces[i] = i < c->recurrence->carries ? i : -1;
    bool *settled = NEW_ARRAY(p->arena, bool, c->body->params.count);
    for (int i = 0; i < c->body->params.count; i++)
        settled[i] = role_of(c->recurrence, i) == ROLE_FIXED && call->operands[i] &&
                     call->operands[i]->is_settled;
    // A body runs many times, so it repays code that is special to its shapes.
    plan_options inside = {replaces, .expendable = true, .fixed_shapes = true,
                           .general = w->options->general, .settled = settled};
    repeat_add(p, w->graph, call, plan_graph(p->arena, c->body, t, &inside), why_not, t, &w->steps);
}

// Simplifying may make two recurrences alike, or drop different carries from two that were.
static const graph *rewritten(arena *a, const graph *g, const target *t) {
    g = simplify(a, has_recurrence(g) ? merge_recurrences(a, g) : g);
    if (!has_recurrence(g))
        return g;
    g = simplify(a, merge_recurrences(a, g));
    g = simplify(a, hoist_from_recurrences(a, g));
    return settle_recurrences(a, g, t);
}

// Splits the prepare phase off the graph of `result`, and finds the steps of the rest.
static staged_graph plan_in_stages(planning *w, plan *result) {
    pool *p = w->pool;
    arena *a = p->arena;
    const target *t = w->target;
    const plan_options *options = w->options;
    // Schedules may add parameters to it.
    graph *run_phase = options->weights
                           ? split_prepared(a, result->graph, options->weights, &result->recipes)
                       : options->settled ? graph_copy(a, result->graph)
                                          : NULL;
    result->graph = run_phase ? run_phase : result->graph;
    w->graph = result->graph;
    staged_graph cut = cut_graph(p, w->graph,
                                 (cut_options){options->fixed_shapes, w->early_checks,
                                               t->isa != ISA_CUDA, t->isa != ISA_CUDA});
    if (options->weights)
        mark_settled(&cut, options->weights, &result->recipes);
    for (int i = 0; options->settled && i < cut.param_count; i++)
        cut.params[i]->is_settled = options->settled[i];
    int planned = 0;
    vec_each (call, &cut.calls) {
        plan_stages(w, cut, planned, call->after);
        plan_recurrence(w, call);
        planned = call->after;
    }
    plan_stages(w, cut, planned, cut.stages.count);
    separate_outputs(p, &cut, &w->steps);
    if (run_phase)
        add_panel_recipes(p, run_phase, &cut, &w->steps, &result->recipes);
    return cut;
}

plan *plan_graph(arena *a, const graph *g, const target *t, const plan_options *options) {
    pool *p = NEW(a, pool);
    p->arena = a;
    plan *result = NEW(a, plan);
    result->graph = rewritten(a, g, t);
    if (t->isa != ISA_CUDA)
        result->graph = pack_byte_products(a, result->graph, options->weights);
    const graph *laid =
        lay_out(a, result->graph, t, steady_nodes(a, result->graph, options->weights));
    result->graph = laid == result->graph ? laid : simplify(a, laid);
    planning w = {p, result->graph, t, options,
                  !options->expendable && replaces_any(g, options->replaces)};
    straight_code straight = {0};
    if (options->known && t->isa != ISA_CUDA && !replaces_any(g, options->replaces))
        straight = straight_kernel(p, w.graph, options->known, t);
    if (straight.kernel)
        describe_straight(a, w.graph, &straight, &w.steps);
    staged_graph cut = straight.kernel ? straight.arrays : plan_in_stages(&w, result);
    result->uses_param = params_used(p, &cut, &w.steps);
    map verified = {0};
    vec_each (s, &w.steps)
        if (s->step.kernel && !map_slot(a, &verified, (uintptr_t)s->step.kernel)->number++) {
            kernel_verify(p, s->step.kernel);
            result->scratch_bytes = max64(result->scratch_bytes, s->step.kernel->scratch_bytes);
        }
    plan_memory(p, &cut, &w.steps, options->replaces, options->expendable, result);
    repeat_bind(a, &w.steps, result);
    step_list all = steps_list(a, &result->steps);
    for (int i = 0; i < all.count; i++)
        all.at[i]->number = i;
    return result;
}

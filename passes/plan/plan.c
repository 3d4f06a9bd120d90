// The pipeline from a graph to a plan: simplify, cut into stages, fuse, order, schedule, plan
// memory.
// docs/architecture.md defines the words, and follows a softmax through these steps.
#include "passes/plan/plan.h"

#include "base/integer.h"
#include "ir/loop/verify.h"
#include "passes/cpu/kernels.h"
#include "passes/cuda/kernels.h"
#include "passes/fuse/order.h"
#include "passes/fuse/split.h"
#include "passes/plan/describe.h"
#include "passes/simplify/simplify.h"

static void add_copy(arena *a, draft_step_vec *steps, const array *to, const array *from,
                     const char *why) {
    step copy = {.kind = STEP_COPY, .bytes = to->count * dtype_size(to->dtype), .boundary = why};
    vec_push(a, steps, (draft_step){.step = copy, .to = to, .from = from});
}

// Gives an array of its own to each output that is a parameter or another output.
static void separate_outputs(pool *p, staged_graph *cut, draft_step_vec *steps) {
    bool *owned = NEW_ARRAY(p->arena, bool, p->arrays);
    for (int i = 0; i < cut->param_count; i++)
        owned[cut->params[i]->id] = true;
    for (int i = 0; i < cut->output_count; i++) {
        const array *shared = cut->outputs[i];
        if (shared && owned[shared->id]) {
            cut->outputs[i] = array_new(p, SPACE_MEMORY, shared->dtype, shared->count);
            add_copy(p->arena, steps, cut->outputs[i], shared, "it needs memory of its own");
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

plan *plan_graph(arena *a, const graph *g, const target *t, const plan_options *options) {
    pool *p = NEW(a, pool);
    p->arena = a;
    plan *result = NEW(a, plan);
    bool early_checks = replaces_any(g, options->replaces);

    result->graph = simplify(a, g);
    staged_graph cut =
        cut_graph(p, result->graph, (cut_options){options->fixed_shapes, early_checks});
    if (t->isa != ISA_CUDA)
        split_deep_contractions(p, &cut);
    group_vec groups = fuse_stages(p, &cut, t, early_checks);
    groups = order_groups(p, &cut, &groups, options->replaces);
    draft_step_vec steps = {0};
    vec_each (at, &groups) {
        vec_each (s, &(*at)->stages)
            if ((*s)->base)
                add_copy(a, &steps, (*s)->array, (*s)->base, "the old value is still needed");
        kernel_vec kernels =
            (t->isa == ISA_CUDA ? cuda_kernels : cpu_kernels)(p, *at, t, options->keep_tails);
        describe_kernels(a, result->graph, *at, &kernels, &steps);
        vec_each (k, &kernels) {
            kernel_verify(p, *k);
            result->scratch_bytes = max64(result->scratch_bytes, (*k)->scratch_bytes);
        }
    }
    separate_outputs(p, &cut, &steps);
    plan_memory(p, &cut, &steps, options->replaces, result);
    step_list all = steps_list(a, &result->steps);
    for (int i = 0; i < all.count; i++)
        all.at[i]->number = i;
    return result;
}

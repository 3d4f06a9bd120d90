// The table of methods.
#include "passes/cuda/method.h"

static const cuda_method *const methods[CUDA_KIND_COUNT] = {
    [CUDA_ATTENTION] = &attention_method,   [CUDA_CHAIN] = &chain_method,
    [CUDA_LIBRARY] = &library_method,       [CUDA_PRODUCT] = &product_method,
    [CUDA_CUMULATIVE] = &cumulative_method, [CUDA_SORT] = &sort_method,
    [CUDA_OVERWRITE] = &overwrite_method,   [CUDA_TRANSPOSING] = &transposing_method,
    [CUDA_TEAMS] = &teams_method,
};

const void *cuda_match(pool *p, const group *g, cuda_kind kind) {
    return methods[kind]->match(p, g);
}

cuda_schedule *cuda_choose(pool *p, const target *t, const void *form, cuda_kind kind) {
    cuda_schedule *s = NEW(p->arena, cuda_schedule);
    s->kind = kind;
    return methods[kind]->choose(p, t, form, s) ? s : NULL;
}

static void print_schedule(text *out, const void *s) { cuda_schedule_print(out, s); }

bool cuda_emit(kernel_list *list, const void *form, const cuda_schedule *s) {
    int first = list->kernels.count;
    bool added = methods[s->kind]->emit(list, form, s);
    for (int i = first; i < list->kernels.count; i++) {
        kernel *k = list->kernels.at[i];
        k->schedule = k->schedule ? k->schedule : s; // it may have left work to other methods
        k->print_schedule = print_schedule;
    }
    return added;
}

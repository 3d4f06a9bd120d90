// Each kernel is chosen and then emitted. What it leaves to be combined is a group like any other.
#include "passes/cpu/kernels.h"

#include "passes/cpu/choose.h"
#include "passes/cpu/emit.h"
#include "passes/cpu/short_lengths.h"
#include "passes/cpu/slab.h"

typedef struct kernel_maker {
    pool *pool;
    const target *target;
    bool general;
    kernel_vec kernels;
    stage_vec combining;
} kernel_maker;

static kernel *try_kernel(kernel_maker *m, const group *g, cpu_schedule *s, served_lengths serves) {
    s->serves = serves;
    return cpu_emit(m->pool, g, m->target, s, &m->combining);
}

// Which kernels a group has depends on whether its weights are settled, and sums must not. So where
// it can, the schedule for a `model` with other lengths adds in the blocks that suit `g` itself.
static cpu_schedule *choose(const kernel_maker *m, const group *g, const group *model, int lanes,
                            bool general) {
    cpu_schedule *s = cpu_choose(m->pool, model, m->target, lanes, general);
    if (model == g || s->kind != CPU_PRODUCT)
        return s;
    const cpu_schedule *usual = cpu_choose(m->pool, g, m->target, lanes, general);
    for (int i = 0; usual->kind == CPU_PRODUCT && i < s->sweep_count; i++)
        if (s->sweeps[i].kind == SWEEP_PRODUCT)
            s->sweeps[i].product.block_depth = usual->sweeps[i].product.block_depth;
    return s;
}

// Adds a kernel for `g`, with the schedule that suits `model`.
static void add_kernel(kernel_maker *m, const group *g, const group *model, served_lengths serves) {
    cpu_schedule *s = choose(m, g, model, 0, m->general);
    kernel *k = try_kernel(m, g, s, serves);
    if (!k && m->general) // its tails may need what the exact kernel does not
        k = try_kernel(m, g, choose(m, g, model, 0, false), serves);
    if (!k) // only emitting shows whether all the index arithmetic fits i32
        k = try_kernel(m, g, choose(m, g, model, s->lanes / 2, m->general), serves);
    vec_push(m->pool->arena, &m->kernels, k);
}

kernel_vec cpu_kernels(pool *p, const group *g, const target *t, bool general) {
    kernel_maker m = {p, t, general};
    if (g->slab) {
        vec_push(p->arena, &m.kernels, slab_kernel(p, g->slab, t, general));
        return m.kernels;
    }
    for (int next = 0;; g = group_of(p, m.combining.at[next++])) {
        variant_vec variants = variants_by_length(p, g, t);
        vec_each (v, &variants)
            add_kernel(&m, v->group, v->model, v->serves);
        if (next == m.combining.count)
            return m.kernels;
    }
}

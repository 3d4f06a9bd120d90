// Each kernel is chosen and then emitted. What it leaves to be combined is a group like any other.
#include "passes/cpu/kernels.h"

#include "passes/cpu/choose.h"
#include "passes/cpu/emit.h"

kernel_vec cpu_kernels(pool *p, const group *g, const target *t, bool general) {
    kernel_vec kernels = {0};
    stage_vec combining = {0};
    for (int next = 0;; g = group_of(p, combining.at[next++])) {
        cpu_schedule *s = cpu_choose(p, g, t, 0, general);
        kernel *k = cpu_emit(p, g, t, s, &combining);
        if (!k && general) // its tails may need what the exact kernel does not
            k = cpu_emit(p, g, t, cpu_choose(p, g, t, 0, false), &combining);
        if (!k) // only emitting shows whether all the index arithmetic fits i32
            k = cpu_emit(p, g, t, cpu_choose(p, g, t, s->lanes / 2, general), &combining);
        vec_push(p->arena, &kernels, k);
        if (next == combining.count)
            return kernels;
    }
}

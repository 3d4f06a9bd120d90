// A kernel comes from memory, from disk or from the compiler, in that order. Memory is searched by
// template and sizes, which is cheap. On the CPU, a kernel that is in neither place is left to the
// interpreter, unless its first run alone would take longer that way than compiling it does.
#include "runtime/cache/lookup.h"

#include "base/integer.h"
#include "runtime/cache/batch.h"
#include "runtime/cache/kernel_cache.h"
#include "runtime/cache/promotion.h"
#include "runtime/host/counters.h"
#include "runtime/host/settings.h"
#include "runtime/interpret/interpret.h"

#include <stdio.h>

typedef struct lookup {
    arena *arena, *keeper;
    device device;
    const target *target;
    kernel_request *requests, *end;
} lookup;

// Returns whether every request has its entry now.
static bool find_in_memory(const lookup *l) {
    bool all = true;
    for (kernel_request *r = l->requests; r < l->end; r++) {
        if (r->entry)
            continue;
        r->entry = kernel_cache_find(l->keeper, l->device, kernel_request_key(r));
        counter_add(FRIT_COUNTER_MEMORY_HITS, r->entry != NULL);
        all &= r->entry != NULL;
    }
    return all;
}

static void compile_all(const lookup *l) {
    batch *b = batch_new(l->arena, l->keeper, l->device, l->target);
    for (kernel_request *r = l->requests; r < l->end; r++)
        if (!r->entry)
            batch_add(b, r);
    batch_compile(b, "before the first run");
}

// The disk was searched when a kernel became a candidate, and is again before it is compiled.
static void find_candidates(const lookup *l) {
    batch *b = NULL;
    for (kernel_request *r = l->requests; r < l->end; r++) {
        if (r->entry || (r->candidate = candidate_find(l->keeper, kernel_request_key(r))))
            continue;
        b = b ? b : batch_new(l->arena, l->keeper, l->device, l->target);
        if (!batch_find(b, r))
            r->candidate = candidate_add(l->keeper, r, l->target);
    }
}

// For each candidate, the time that one run of this plan would spend on it.
static prospect_vec foresee(const lookup *l) {
    prospect_vec prospects = {0};
    map positions = {0};
    for (kernel_request *r = l->requests; r < l->end; r++) {
        if (r->entry)
            continue;
        map_value *position = map_slot(l->arena, &positions, (uintptr_t)r->candidate);
        if (!position->number) {
            vec_push(l->arena, &prospects, (prospect){r->candidate});
            position->number = prospects.count;
        }
        int64_t threads = max64(min64(l->target->threads, r->kernel->tasks), 1);
        prospects.at[position->number - 1].worth +=
            interpreter_estimate(l->arena, r->kernel) / (double)threads;
    }
    return prospects;
}

static void tell_of_no_compiler(void) {
    static atomic_bool told;
    if (!atomic_exchange(&told, true))
        (void)fprintf(stderr,
                      "frit: cannot find the C compiler \"%s\", so kernels that are not in the "
                      "cache are interpreted, which is slower. Install gcc or clang, name one in "
                      "FRIT_CC, or set FRIT_COMPILE=never to silence this.\n",
                      frit_get_compiler());
}

static void compile_large_work(const lookup *l) {
    prospect_vec prospects = foresee(l);
    if (prospects.count && !promotion_is_possible(l->arena)) {
        tell_of_no_compiler();
        return;
    }
    prospects.count = promotion_choose(prospects);
    promotion_force(l->arena, prospects, "for large work");
    for (kernel_request *r = l->requests; r < l->end; r++)
        if (r->candidate)
            r->entry = r->candidate->entry;
}

void lookup_kernels(arena *a, arena *keeper, device d, const target *t, size_policy sizes,
                    kernel_request *requests, int count) {
    const lookup l = {a, keeper, d, t, requests, requests + count};
    if (find_in_memory(&l)) // one made for exactly these sizes is always the best
        return;
    kernel_requests_generalise(a, requests, count, sizes);
    if (find_in_memory(&l))
        return;
    compile_policy policy = d.kind == DEVICE_CPU ? settings_compile_policy() : COMPILE_ALWAYS;
    if (policy == COMPILE_ALWAYS)
        compile_all(&l);
    else
        find_candidates(&l);
    if (policy == COMPILE_ADAPTIVE)
        compile_large_work(&l);
}

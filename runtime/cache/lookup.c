// A kernel comes from memory, from disk or from the compiler, in that order. Memory is searched by
// template and sizes, which is cheap. The disk is searched by the whole source and the compiler's
// identity, which stays right when the library or the compiler is upgraded. Starting a compiler
// costs as much as a small kernel does, so the missing kernels share as few runs as keep every
// processor busy.
#include "runtime/cache/lookup.h"

#include "base/integer.h"
#include "runtime/cache/disk_cache.h"
#include "runtime/cache/kernel_cache.h"
#include "runtime/host/counters.h"
#include "runtime/host/quota.h"

#include <inttypes.h>
#include <stdlib.h>

// Bytes of a kernel's source with its prelude, which stand for compile time.
enum {
    BYTES_WORTH_A_RUN = 8 << 10, // less is quicker to compile than a compiler is to start
    MOST_BYTES_IN_A_RUN = 512 << 10,
};

// A distinct kernel that is not in memory.
typedef struct wanted {
    digest key, disk_key;
    const char *symbol, *text;
    const kernel_source *source;
    int64_t weight;
    void *entry;
} wanted;

typedef VEC(wanted *) wanted_vec;

typedef struct lookup {
    arena *arena, *keeper;
    device device;
    const target *target;
    const toolchain *tools;
    digest identity;
    int directory;
    map modules; // by the hash of their image
} lookup;

static const char *unit_of(const lookup *l, const char *kernels, const source_vec *sources,
                           size_t *length) {
    text unit = {.arena = l->arena};
    l->tools->unit(&unit, l->target, kernels, sources);
    *length = unit.length;
    return text_string(&unit);
}

static wanted *want(const lookup *l, const kernel_request *r, digest key) {
    wanted *w = NEW(l->arena, wanted);
    w->key = key;
    w->source = r->source;
    w->symbol = arena_printf(l->arena, "kernel_%016" PRIx64, key.low64);
    text filled = {.arena = l->arena};
    source_fill(&filled, r->source, w->symbol, r->general);
    w->text = text_string(&filled);
    size_t length = 0;
    const char *alone = unit_of(l, w->text, &(source_vec){&w->source, 1, 1}, &length);
    const digest parts[] = {l->identity, XXH3_128bits(alone, length)};
    w->disk_key = XXH3_128bits(parts, sizeof parts);
    w->weight = (int64_t)length;
    return w;
}

// False, with the thread's error set, if the image does not load or lacks the kernel.
static bool load(lookup *l, const build *b, wanted *w) {
    map_value *known = map_slot(l->arena, &l->modules, XXH3_64bits(b->image, b->image_bytes));
    if (!known->pointer)
        known->pointer = module_load(l->arena, l->device, b);
    if (known->pointer)
        w->entry = kernel_cache_add(l->keeper, w->key, known->pointer, w->symbol);
    return w->entry;
}

static int heaviest_first(const void *a, const void *b) {
    const wanted *const *left = a, *const *right = b;
    return ((*left)->weight < (*right)->weight) - ((*left)->weight > (*right)->weight);
}

// Deals the kernels out, each to the lightest run so far. Returns the number of runs.
static int divide(arena *a, wanted_vec missing, wanted_vec **runs) {
    int64_t total = 0;
    vec_each (w, &missing)
        total += (*w)->weight;
    int64_t spread = max64(min64(total / BYTES_WORTH_A_RUN, processor_count()),
                           ceil_div(total, MOST_BYTES_IN_A_RUN));
    int count = (int)min64(spread, missing.count);
    int64_t *weights = NEW_ARRAY(a, int64_t, count);
    *runs = NEW_ARRAY(a, wanted_vec, count);
    qsort(missing.at, missing.count, sizeof *missing.at, heaviest_first);
    vec_each (w, &missing) {
        int lightest = 0;
        for (int run = 1; run < count; run++)
            lightest = weights[run] < weights[lightest] ? run : lightest;
        weights[lightest] += (*w)->weight;
        vec_push(a, &(*runs)[lightest], *w);
    }
    return count;
}

static void accept(lookup *l, const build *b, wanted_vec run) {
    digest *keys = NEW_ARRAY(l->arena, digest, run.count);
    for (int i = 0; i < run.count; i++) {
        if (!load(l, b, run.at[i]))
            arena_fail(l->arena,
                       l->device.kind == DEVICE_CUDA ? FRIT_ERROR_DEVICE : FRIT_ERROR_COMPILER,
                       "%s", error_message());
        keys[i] = run.at[i]->disk_key;
    }
    disk_cache_store(l->arena, l->directory, keys, run.count, b);
}

static void compile(lookup *l, wanted_vec missing) {
    wanted_vec *runs = NULL;
    int count = divide(l->arena, missing, &runs);
    build *builds = NEW_ARRAY(l->arena, build, count);
    for (int i = 0; i < count; i++) {
        text kernels = {.arena = l->arena};
        source_vec sources = {0};
        vec_each (w, &runs[i]) {
            text_printf(&kernels, "%s\n", (*w)->text);
            vec_push(l->arena, &sources, (*w)->source);
        }
        size_t length = 0;
        builds[i].source = unit_of(l, text_string(&kernels), &sources, &length);
    }
    int64_t start = clock_now();
    counter_add(FRIT_COUNTER_COMPILES, count);
    l->tools->compile(l->arena, l->target, builds, count);
    profiler_record(&(activity){.name = "(compiler)"}, start);
    for (int i = 0; i < count; i++)
        accept(l, &builds[i], runs[i]);
}

static void fetch(lookup *l, kernel_request *requests, int count) {
    l->identity = l->tools->identify(l->arena, l->target);
    l->directory = disk_cache_open(l->arena);
    wanted_vec missing = {0};
    map by_key = {0};
    wanted **wishes = NEW_ARRAY(l->arena, wanted *, count);
    for (int i = 0; i < count; i++) {
        if (requests[i].entry)
            continue;
        digest key = kernel_request_key(&requests[i]);
        map_value *known = map_slot(l->arena, &by_key, key.low64);
        if (!known->pointer) {
            wanted *w = want(l, &requests[i], key);
            known->pointer = w;
            build stored = {0};
            if (disk_cache_find(l->arena, l->directory, w->disk_key, &stored) &&
                load(l, &stored, w))
                counter_add(FRIT_COUNTER_DISK_HITS, 1);
            else
                vec_push(l->arena, &missing, w);
        }
        wishes[i] = known->pointer;
    }
    if (missing.count)
        compile(l, missing);
    for (int i = 0; i < count; i++)
        if (wishes[i])
            requests[i].entry = wishes[i]->entry;
}

// Returns whether every request has its entry now.
static bool find_in_memory(const lookup *l, kernel_request *requests, int count) {
    bool all = true;
    for (kernel_request *r = requests; r < requests + count; r++) {
        if (r->entry)
            continue;
        r->entry = kernel_cache_find(l->keeper, l->device, kernel_request_key(r));
        counter_add(FRIT_COUNTER_MEMORY_HITS, r->entry != NULL);
        all &= r->entry != NULL;
    }
    return all;
}

void lookup_kernels(arena *a, arena *keeper, device d, const target *t, size_policy sizes,
                    kernel_request *requests, int count) {
    lookup l = {
        .arena = a, .keeper = keeper, .device = d, .target = t, .tools = &backend_of(d)->toolchain};
    if (find_in_memory(&l, requests, count)) // one made for exactly these sizes is always the best
        return;
    kernel_requests_generalise(a, requests, count, sizes);
    if (!find_in_memory(&l, requests, count))
        fetch(&l, requests, count);
}

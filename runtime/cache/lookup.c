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
enum { WORTH_A_RUN = 8 << 10, MOST_IN_A_RUN = 512 << 10 };

// A distinct kernel that is not in memory.
typedef struct wanted {
    digest key, disk_key;
    const char *symbol, *text;
    int64_t weight;
    void *entry;
} wanted;

typedef VEC(wanted *) wanted_vec;

typedef struct supplier {
    arena *arena, *keeper;
    device device;
    const target *target;
    const toolchain *tools;
    digest identity;
    int directory;
    map modules; // by the hash of their image
} supplier;

static const char *unit_of(const supplier *s, const char *kernels, size_t *length) {
    text unit = {.arena = s->arena};
    s->tools->unit(&unit, s->target, kernels);
    *length = unit.length;
    return text_string(&unit);
}

static wanted *want(const supplier *s, const member *m, digest key) {
    wanted *w = NEW(s->arena, wanted);
    w->key = key;
    w->symbol = arena_printf(s->arena, "kernel_%016" PRIx64, key.low64);
    text filled = {.arena = s->arena};
    source_fill(&filled, m->source, w->symbol, m->general);
    w->text = text_string(&filled);
    size_t length = 0;
    const char *alone = unit_of(s, w->text, &length);
    const digest parts[] = {s->identity, XXH3_128bits(alone, length)};
    w->disk_key = XXH3_128bits(parts, sizeof parts);
    w->weight = (int64_t)length;
    return w;
}

// False, with the thread's error set, if the image does not load or lacks the kernel.
static bool load(supplier *s, const build *b, wanted *w) {
    map_value *slot = map_slot(s->arena, &s->modules, XXH3_64bits(b->image, b->image_bytes));
    if (!slot->pointer)
        slot->pointer = module_load(s->arena, s->device, b);
    if (slot->pointer)
        w->entry = kernel_cache_add(s->keeper, w->key, slot->pointer, w->symbol);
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
    int64_t spread =
        max64(min64(total / WORTH_A_RUN, processor_count()), ceil_div(total, MOST_IN_A_RUN));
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

static void accept(supplier *s, const build *b, wanted_vec run) {
    digest *keys = NEW_ARRAY(s->arena, digest, run.count);
    for (int i = 0; i < run.count; i++) {
        if (!load(s, b, run.at[i]))
            arena_fail(s->arena,
                       s->device.kind == DEVICE_CUDA ? FRIT_ERROR_DEVICE : FRIT_ERROR_COMPILER,
                       "%s", error_message());
        keys[i] = run.at[i]->disk_key;
    }
    disk_cache_store(s->arena, s->directory, keys, run.count, b);
}

static void compile(supplier *s, wanted_vec missing) {
    wanted_vec *runs = NULL;
    int count = divide(s->arena, missing, &runs);
    build *builds = NEW_ARRAY(s->arena, build, count);
    for (int i = 0; i < count; i++) {
        text kernels = {.arena = s->arena};
        vec_each (w, &runs[i])
            text_printf(&kernels, "%s\n", (*w)->text);
        size_t length = 0;
        builds[i].source = unit_of(s, text_string(&kernels), &length);
    }
    int64_t start = clock_now();
    counter_add(FRIT_COUNTER_COMPILES, count);
    s->tools->compile(s->arena, s->target, builds, count);
    profiler_record(&(activity){.name = "(compiler)"}, start);
    for (int i = 0; i < count; i++)
        accept(s, &builds[i], runs[i]);
}

static void fetch(supplier *s, member *members, int count) {
    s->identity = s->tools->identify(s->arena, s->target);
    s->directory = disk_cache_open(s->arena);
    wanted_vec missing = {0};
    map known = {0};
    wanted **wishes = NEW_ARRAY(s->arena, wanted *, count);
    for (int i = 0; i < count; i++) {
        if (members[i].entry)
            continue;
        digest key = member_key(&members[i]);
        map_value *slot = map_slot(s->arena, &known, key.low64);
        if (!slot->pointer) {
            wanted *w = want(s, &members[i], key);
            slot->pointer = w;
            build stored = {0};
            if (disk_cache_find(s->arena, s->directory, w->disk_key, &stored) &&
                load(s, &stored, w))
                counter_add(FRIT_COUNTER_DISK_HITS, 1);
            else
                vec_push(s->arena, &missing, w);
        }
        wishes[i] = slot->pointer;
    }
    if (missing.count)
        compile(s, missing);
    for (int i = 0; i < count; i++)
        if (wishes[i])
            members[i].entry = wishes[i]->entry;
}

// Returns whether every member has its entry now.
static bool find_in_memory(const supplier *s, member *members, int count) {
    bool all = true;
    for (member *m = members; m < members + count; m++) {
        if (m->entry)
            continue;
        m->entry = kernel_cache_find(s->keeper, s->device, member_key(m));
        counter_add(FRIT_COUNTER_MEMORY_HITS, m->entry != NULL);
        all &= m->entry != NULL;
    }
    return all;
}

void supply_kernels(arena *a, arena *keeper, device d, const target *t, size_policy sizes,
                    member *members, int count) {
    supplier s = {
        .arena = a, .keeper = keeper, .device = d, .target = t, .tools = &backend_of(d)->toolchain};
    if (find_in_memory(&s, members, count)) // one made for exactly these sizes is always the best
        return;
    members_generalise(a, members, count, sizes);
    if (!find_in_memory(&s, members, count))
        fetch(&s, members, count);
}

// The disk is searched by a kernel's whole source, which stays right when the library is upgraded.
// Starting a compiler costs as much as a small kernel does, so the missing kernels share as few
// runs as keep every processor busy.
#include "runtime/cache/batch.h"

#include "base/integer.h"
#include "runtime/cache/disk_cache.h"
#include "runtime/cache/kernel_cache.h"
#include "runtime/host/counters.h"
#include "runtime/host/quota.h"
#include "runtime/host/seen.h"

#include <inttypes.h>
#include <stdlib.h>

// Bytes of a kernel's source with its prelude, which stand for compile time.
enum {
    BYTES_WORTH_A_RUN = 8 << 10, // less is quicker to compile than a compiler is to start
    MOST_BYTES_IN_A_RUN = 512 << 10,
};

// A distinct kernel.
typedef struct wanted {
    digest key, disk_key;
    const char *symbol, *text;
    const kernel_source *source;
    int64_t weight;
    void *entry;
    VEC(kernel_request *) waiting; // for it to be compiled
} wanted;

typedef VEC(wanted *) wanted_vec;

struct batch {
    arena *arena, *keeper;
    device device;
    const target *target;
    const toolchain *tools;
    digest identity;
    uint64_t maker;
    int directory;
    map known;   // the wanted kernels, by key
    map modules; // by the hash of their image
    wanted_vec missing;
    int repeats; // the missing kernels that have been compiled before, for other sizes

    int run_count;
    wanted_vec *runs;
    build *builds;
    void *running; // from toolchain.start
};

batch *batch_new(arena *a, arena *keeper, device d, const target *t) {
    batch *b = NEW(a, batch);
    *b = (batch){a, keeper, d, t, &backend_of(d)->toolchain, .directory = disk_cache_open(a)};
    b->identity = b->tools->identify(a, t);
    b->maker = b->tools->maker ? b->tools->maker(a) : 0;
    return b;
}

static const char *unit_of(const batch *b, const char *kernels, const source_vec *sources,
                           size_t *length) {
    text unit = {.arena = b->arena};
    b->tools->unit(&unit, b->target, kernels, sources);
    *length = unit.length;
    return text_string(&unit);
}

// False, with the thread's error set, if the image does not load or lacks the kernel.
static bool load(batch *b, const build *built, wanted *w) {
    map_value *known =
        map_slot(b->arena, &b->modules, XXH3_64bits(built->image, built->image_bytes));
    if (!known->pointer)
        known->pointer = module_load(b->arena, b->device, built);
    if (known->pointer)
        w->entry = kernel_cache_add(b->keeper, w->key, known->pointer, w->symbol);
    return w->entry;
}

static int heaviest_first(const void *a, const void *b) {
    const wanted *const *left = a, *const *right = b;
    return ((*left)->weight < (*right)->weight) - ((*left)->weight > (*right)->weight);
}

// Deals the kernels out, each to the lightest run so far. Returns the number of runs.
static int divide(arena *a, wanted_vec missing, int processors, wanted_vec **runs) {
    int64_t total = 0;
    vec_each (w, &missing)
        total += (*w)->weight;
    int64_t spread =
        max64(min64(total / BYTES_WORTH_A_RUN, processors), ceil_div(total, MOST_BYTES_IN_A_RUN));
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

static void accept(batch *b, const build *built, wanted_vec run) {
    digest *keys = NEW_ARRAY(b->arena, digest, run.count);
    for (int i = 0; i < run.count; i++) {
        if (!load(b, built, run.at[i]))
            arena_fail(b->arena,
                       b->device.kind == DEVICE_CUDA ? FRIT_ERROR_DEVICE : FRIT_ERROR_COMPILER,
                       "%s", error_message());
        keys[i] = run.at[i]->disk_key;
    }
    disk_cache_store(b->arena, b->directory, keys, run.count, built);
}

static wanted *search_disk(batch *b, const kernel_request *r) {
    digest key = kernel_request_key(r);
    map_value *known = map_slot(b->arena, &b->known, key.low64);
    if (known->pointer)
        return known->pointer;
    int64_t start = clock_now();
    wanted *w = known->pointer = NEW(b->arena, wanted);
    w->key = key;
    w->source = r->source;
    w->symbol = arena_printf(b->arena, "kernel_%016" PRIx64, key.low64);
    text filled = {.arena = b->arena};
    source_fill(&filled, r->source, w->symbol, r->general);
    w->text = text_string(&filled);
    size_t length = 0;
    const char *alone = unit_of(b, w->text, &(source_vec){&w->source, 1, 1}, &length);
    const digest parts[] = {b->identity, XXH3_128bits(alone, length)};
    w->disk_key = XXH3_128bits(parts, sizeof parts);
    w->weight = (int64_t)length;
    build stored = {.maker = b->maker};
    if (disk_cache_find(b->arena, b->directory, w->disk_key, &stored) && load(b, &stored, w))
        counter_add(FRIT_COUNTER_DISK_HITS, 1);
    profiler_count(FRIT_COUNTER_PLAN_NS, "(planning) searching the cache directory", start);
    return w;
}

bool batch_find(batch *b, kernel_request *r) {
    r->entry = search_disk(b, r)->entry;
    return r->entry;
}

void batch_add(batch *b, kernel_request *r) {
    wanted *w = search_disk(b, r);
    r->entry = w->entry;
    if (w->entry)
        return;
    if (!w->waiting.count) {
        vec_push(b->arena, &b->missing, w);
        b->repeats += seen_before(r->template_hash.low64);
    }
    vec_push(b->arena, &w->waiting, r);
}

static void write_builds(batch *b, int processors) {
    b->run_count = divide(b->arena, b->missing, processors, &b->runs);
    b->builds = NEW_ARRAY(b->arena, build, b->run_count);
    for (int i = 0; i < b->run_count; i++) {
        text kernels = {.arena = b->arena};
        source_vec sources = {0};
        vec_each (w, &b->runs[i]) {
            text_printf(&kernels, "%s\n", (*w)->text);
            vec_push(b->arena, &sources, (*w)->source);
        }
        size_t length = 0;
        b->builds[i] = (build){unit_of(b, text_string(&kernels), &sources, &length), b->maker};
    }
    counter_add(FRIT_COUNTER_COMPILES, b->run_count);
    counter_add(FRIT_COUNTER_KERNELS_COMPILED, b->missing.count);
    counter_add(FRIT_COUNTER_KERNELS_RECOMPILED, b->repeats);
}

static void accept_builds(batch *b) {
    for (int i = 0; i < b->run_count; i++)
        accept(b, &b->builds[i], b->runs[i]);
    vec_each (w, &b->missing)
        vec_each (r, &(*w)->waiting)
            (*r)->entry = (*w)->entry;
}

static void note_time(const batch *b, const char *reason, int64_t start) {
    const char *again = b->repeats ? ", again for other sizes" : "";
    profiler_count(FRIT_COUNTER_COMPILE_NS,
                   arena_printf(b->arena, "(compiler) %s%s", reason, again), start);
}

void batch_compile(batch *b, const char *reason) {
    if (!b->missing.count)
        return;
    int64_t start = clock_now();
    write_builds(b, processor_count());
    b->tools->compile(b->arena, b->target, b->builds, b->run_count);
    accept_builds(b);
    note_time(b, reason, start);
}

void batch_start(batch *b) {
    if (!b->missing.count)
        return;
    int64_t start = clock_now();
    int processors = (int)max64(processor_count() - 1, 1);
    write_builds(b, processors);
    b->running = b->tools->start(b->arena, b->target, b->builds, b->run_count, processors);
    note_time(b, "started in the background for hot kernels", start);
}

bool batch_finish(batch *b, bool wait) {
    int64_t start = clock_now();
    if (!b->running || !b->tools->finish(b->running, wait))
        return !b->running;
    accept_builds(b);
    note_time(b, "collected from the background", start);
    return true;
}

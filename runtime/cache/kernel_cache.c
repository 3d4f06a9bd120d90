// Kernels are counted by the arenas that hold them. One that nothing holds joins a queue, from
// which a later plan can take it back, and the queue's oldest are unloaded when it outgrows its
// limit.
#include "runtime/cache/kernel_cache.h"

#include "runtime/host/process.h"
#include "runtime/host/settings.h"

#include <stdlib.h>
#include <sys/queue.h>

enum { BUCKETS = 4096 };

struct module {
    atomic_int references;
    device device;
    void *handle;
};

typedef struct loaded {
    digest key;
    int epoch; // of the settings that it was compiled under
    int holders;
    module *module;
    void *entry;
    LIST_ENTRY(loaded) in_bucket;
    TAILQ_ENTRY(loaded) by_age;
} loaded;

static LIST_HEAD(, loaded) buckets[BUCKETS];
static TAILQ_HEAD(, loaded) idle = TAILQ_HEAD_INITIALIZER(idle);
static int64_t idle_count;

static void *allocate(arena *a, size_t bytes) {
    void *memory = malloc(bytes);
    if (!memory)
        arena_require(a, fail_memory());
    return memory;
}

static void module_release(void *object) {
    module *m = object;
    if (--m->references > 0)
        return;
    backend_of(m->device)->toolchain.unload(m->device.index, m->handle);
    free(m);
}

// A bad image is compiled again, which would not help if memory ran out.
static void fail_if_out_of_memory(arena *a, frit_status status) {
    if (status == FRIT_ERROR_MEMORY)
        arena_require(a, status);
}

module *module_load(arena *a, device d, const build *b) {
    module *m = allocate(a, sizeof *m);
    *m = (module){.references = 1, .device = d};
    frit_status status =
        backend_of(d)->toolchain.load(d.index, b->image, b->image_bytes, &m->handle);
    if (status != FRIT_OK) {
        free(m);
        fail_if_out_of_memory(a, status);
        return NULL;
    }
    arena_defer(a, module_release, m);
    return m;
}

static loaded *take_oldest(int64_t kept) {
    lock_take(LOCK_KERNELS);
    loaded *k = idle_count > kept ? TAILQ_FIRST(&idle) : NULL;
    if (k) {
        TAILQ_REMOVE(&idle, k, by_age);
        LIST_REMOVE(k, in_bucket);
        idle_count--;
    }
    lock_drop(LOCK_KERNELS);
    return k;
}

// Unloading happens outside the lock, because the loader has a lock of its own.
void kernel_cache_trim(int64_t kept) {
    for (loaded *k = take_oldest(kept); k; k = take_oldest(kept)) {
        module_release(k->module);
        free(k);
    }
}

static void let_go(void *object) {
    loaded *k = object;
    lock_take(LOCK_KERNELS);
    if (--k->holders == 0) {
        TAILQ_INSERT_TAIL(&idle, k, by_age);
        idle_count++;
    }
    lock_drop(LOCK_KERNELS);
    kernel_cache_trim(frit_get_kernel_limit());
}

static bool matches(const loaded *k, device d, digest key) {
    return XXH128_isEqual(k->key, key) && k->epoch == settings_epoch() &&
           k->module->device.kind == d.kind && k->module->device.index == d.index;
}

void *kernel_cache_find(arena *a, device d, digest key) {
    lock_take(LOCK_KERNELS);
    loaded *k = LIST_FIRST(&buckets[key.low64 % BUCKETS]);
    while (k && !matches(k, d, key))
        k = LIST_NEXT(k, in_bucket);
    if (k && k->holders++ == 0) {
        TAILQ_REMOVE(&idle, k, by_age);
        idle_count--;
    }
    lock_drop(LOCK_KERNELS);
    if (!k)
        return NULL;
    arena_defer(a, let_go, k);
    return k->entry;
}

// Two threads that miss together both add the kernel, and the spare one ages out.
void *kernel_cache_add(arena *a, digest key, module *m, const char *symbol) {
    void *entry = NULL;
    frit_status status =
        backend_of(m->device)->toolchain.find(m->device.index, m->handle, symbol, &entry);
    fail_if_out_of_memory(a, status);
    if (status != FRIT_OK)
        return NULL;
    loaded *k = allocate(a, sizeof *k);
    *k = (loaded){.key = key, .epoch = settings_epoch(), .holders = 1, .module = m, .entry = entry};
    m->references++;
    lock_take(LOCK_KERNELS);
    LIST_INSERT_HEAD(&buckets[key.low64 % BUCKETS], k, in_bucket);
    lock_drop(LOCK_KERNELS);
    arena_defer(a, let_go, k);
    return entry;
}

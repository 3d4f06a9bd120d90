// Candidates are counted by the arenas that hold them. One that nothing holds stays for a while, so
// that a kernel's time adds up even over plans that do not last. One that has been compiled leaves
// the table, and keeps its kernel loaded for the programs that still hold it.
#include "runtime/cache/candidate.h"

#include "runtime/cache/kernel_cache.h"
#include "runtime/host/process.h"
#include "runtime/host/settings.h"

#include <stdlib.h>

enum { BUCKETS = 1024 };

// Nanoseconds of gcc 12 on a server of 2023, for each kernel and for each byte of its template.
static const double KERNEL_COST = 40e6, BYTE_COST = 8e3;

static LIST_HEAD(, candidate) buckets[BUCKETS];
static TAILQ_HEAD(queue, candidate) held = TAILQ_HEAD_INITIALIZER(held),
                                    idle = TAILQ_HEAD_INITIALIZER(idle);
static int64_t idle_count;

// Outside the lock, because this may unload a kernel.
static void destroy(candidate *c) {
    arena_free(&c->hold);
    arena_free(&c->memory);
    free(c);
}

static candidate *take_oldest(int64_t kept) {
    lock_take(LOCK_KERNELS);
    candidate *c = idle_count > kept ? TAILQ_FIRST(&idle) : NULL;
    if (c) {
        TAILQ_REMOVE(&idle, c, in_queue);
        LIST_REMOVE(c, in_bucket);
        idle_count--;
    }
    lock_drop(LOCK_KERNELS);
    return c;
}

void candidates_trim(int64_t kept) {
    for (candidate *c = take_oldest(kept); c; c = take_oldest(kept))
        destroy(c);
}

static void let_go(void *object) {
    candidate *c = object;
    lock_take(LOCK_KERNELS);
    bool is_last = --c->holders == 0, is_compiled = c->entry;
    if (is_last && !is_compiled) {
        TAILQ_REMOVE(&held, c, in_queue);
        TAILQ_INSERT_TAIL(&idle, c, in_queue);
        idle_count++;
    }
    lock_drop(LOCK_KERNELS);
    if (is_last && is_compiled)
        destroy(c);
    else if (is_last)
        candidates_trim(frit_get_kernel_limit());
}

// These two need the lock.
static void take_hold(candidate *c) {
    if (c->holders++ > 0)
        return;
    TAILQ_REMOVE(&idle, c, in_queue);
    TAILQ_INSERT_TAIL(&held, c, in_queue);
    idle_count--;
}

static candidate *take_by_key(digest key) {
    candidate *c = LIST_FIRST(&buckets[key.low64 % BUCKETS]);
    while (c && !XXH128_isEqual(c->key, key))
        c = LIST_NEXT(c, in_bucket);
    if (c)
        take_hold(c);
    return c;
}

candidate *candidate_find(arena *a, digest key) {
    lock_take(LOCK_KERNELS);
    candidate *c = take_by_key(key);
    lock_drop(LOCK_KERNELS);
    if (c)
        arena_defer(a, let_go, c);
    return c;
}

static void copy_request(arena *a, void *context) {
    kernel_request *r = context;
    r->source = cpu_backend.toolchain.copy(a, r->source);
    if (r->general)
        r->general = arena_copy(a, r->general, r->source->holes.count, sizeof *r->general);
}

candidate *candidate_add(arena *a, const kernel_request *r, const target *t) {
    digest key = kernel_request_key(r);
    candidate *made = malloc(sizeof *made);
    if (!made)
        arena_require(a, fail_memory());
    *made = (candidate){{NULL, r->source, r->template_hash, r->general},
                        *t,
                        key,
                        .cost = KERNEL_COST + BYTE_COST * (double)r->source->text.length,
                        .holders = 1};
    frit_status status = arena_try(&made->memory, copy_request, &made->request);
    lock_take(LOCK_KERNELS);
    candidate *c = status == FRIT_OK ? take_by_key(key) : NULL;
    if (status == FRIT_OK && !c) {
        c = made;
        LIST_INSERT_HEAD(&buckets[key.low64 % BUCKETS], c, in_bucket);
        TAILQ_INSERT_TAIL(&held, c, in_queue);
    }
    lock_drop(LOCK_KERNELS);
    if (c != made)
        destroy(made);
    arena_require(a, status);
    arena_defer(a, let_go, c);
    return c;
}

// Takes hold of as many as `list` has room for, and returns how many there are.
static int collect(candidate_vec *list, double share) {
    int count = 0;
    lock_take(LOCK_KERNELS);
    struct queue *const queues[] = {&held, &idle};
    for (int i = 0; i < 2; i++)
        for (candidate *c = TAILQ_FIRST(queues[i]); c; c = TAILQ_NEXT(c, in_queue))
            if (!c->failed && (double)c->spent >= share * c->cost && count++ < list->capacity)
                list->at[list->count++] = c;
    vec_each (c, list)
        take_hold(*c);
    lock_drop(LOCK_KERNELS);
    return count;
}

static void let_all_go(void *object) {
    vec_each (c, (const candidate_vec *)object)
        let_go(*c);
}

// Nothing may be allocated under the lock, since a failure would jump out.
candidate_vec candidates_list(arena *a, double share) {
    int count = collect(&(candidate_vec){0}, share);
    if (!count)
        return (candidate_vec){0};
    candidate_vec *list = NEW(a, candidate_vec);
    *list = (candidate_vec){NEW_ARRAY(a, candidate *, count), .capacity = count};
    arena_defer(a, let_all_go, list);
    collect(list, share);
    return *list;
}

typedef struct search {
    digest key;
    void *entry;
} search;

static void find_entry(arena *a, void *context) {
    search *s = context;
    s->entry = kernel_cache_find(a, (device){DEVICE_CPU, 0}, s->key);
}

frit_status candidate_fulfil(candidate *c) {
    arena hold = {0};
    search s = {c->key};
    frit_status status = arena_try(&hold, find_entry, &s);
    lock_take(LOCK_KERNELS);
    if (s.entry && !c->entry) {
        TAILQ_REMOVE(&held, c, in_queue);
        LIST_REMOVE(c, in_bucket);
        c->hold = hold;
        hold = (arena){0};
        c->entry = s.entry;
    }
    lock_drop(LOCK_KERNELS);
    arena_free(&hold);
    return status;
}

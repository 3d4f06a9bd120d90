// A hash table of programs that forgets the one unused for longest. The lock guards it.
#include "tensor/realize/plan_cache.h"

#include "runtime/host/counters.h"
#include "runtime/host/settings.h"

#include <frit/realize.h>
#include <stdlib.h>

typedef struct cached {
    ring by_use; // first, so that the ring's members are these
    struct cached *next_in_bucket;
    plan_key key;
    program *program;
    int nodes;
} cached;

static cached *buckets[MAX_PLANS];
static ring by_use = {&by_use, &by_use};
static int plan_count;
static int64_t node_count;

static cached **place_of(plan_key key) {
    cached **place = &buckets[key.low % MAX_PLANS];
    while (*place && !keys_equal((*place)->key, key))
        place = &(*place)->next_in_bucket;
    return place;
}

program *plan_cache_find(plan_key key) {
    cached *c = *place_of(key);
    if (!c)
        return NULL;
    ring_remove(&c->by_use);
    ring_append(&by_use, &c->by_use);
    counter_add(FRIT_COUNTER_PLAN_HITS, 1);
    return program_retain(c->program);
}

static void forget_oldest(void) {
    cached *c = (cached *)by_use.next;
    *place_of(c->key) = c->next_in_bucket;
    ring_remove(&c->by_use);
    plan_count--;
    node_count -= c->nodes;
    program_release(c->program);
    free(c);
}

void plan_cache_insert(plan_key key, program *p, int nodes) {
    while (plan_count == MAX_PLANS || (plan_count && node_count + nodes > MAX_PLANNED_NODES))
        forget_oldest();
    cached **place = place_of(key);
    cached *c = *place ? NULL : malloc(sizeof *c);
    if (!c)
        return;
    *c = (cached){.key = key, .program = program_retain(p), .nodes = nodes};
    *place = c;
    ring_append(&by_use, &c->by_use);
    plan_count++;
    node_count += nodes;
}

uint64_t plan_settings(device d) {
    return (uint64_t)settings_epoch() << 32 | (uint64_t)d.index << 4 | (uint64_t)d.kind << 2 |
           frit_is_eager();
}

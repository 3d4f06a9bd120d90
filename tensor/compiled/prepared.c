// A prepared value is named by its recipe and the versions of its sources, and not by its function.
// So the traces of one model for many shapes all share one copy of its packed weights. A value
// lasts while some function holds it, and a function lets go at its first call after a write.
#include "tensor/compiled/prepared.h"

#include "tensor/context/context.h"

#include <stdlib.h>

enum { BUCKETS = 1024 };

typedef struct kept {
    struct kept *next_in_bucket;
    plan_key key;
    int holders;
    buffer *buffer;
} kept;

static kept *buckets[BUCKETS];

version storage_version(const storage *s) {
    const value *v = s->value;
    return storage_is_shared(s) ? (version){0} : (version){v->serial, v->memory->overwrites};
}

static kept **place_of(plan_key key) {
    kept **place = &buckets[key.low % BUCKETS];
    while (*place && !keys_equal((*place)->key, key))
        place = &(*place)->next_in_bucket;
    return place;
}

static void let_go(kept *k) {
    if (!k || --k->holders > 0)
        return;
    *place_of(k->key) = k->next_in_bucket;
    buffer_release(k->buffer);
    free(k);
}

// Returns NULL if there is no memory to remember it, and then it is made again next time.
static kept *hold(plan_key key, buffer *b) {
    kept **place = place_of(key);
    if (!*place && (*place = malloc(sizeof **place)))
        **place = (kept){.key = key, .buffer = buffer_retain(b)};
    if (*place)
        (*place)->holders++;
    return *place;
}

void kept_values_free(kept_values *k) {
    for (int i = 0; i < k->count; i++)
        let_go(k->at[i]);
    free(k->at);
    *k = (kept_values){0};
}

static bool is_zero(plan_key key) { return !key.low && !key.high; }

// The instruction set is part of the key, since another may give other bits.
static void name_outputs(const loaded_recipe *r, plan_key *keys) {
    key_writer k;
    k.count = 0;
    key_put(&k, r->key.low);
    key_put(&k, r->key.high);
    key_put(&k, (uint64_t)r->program->device.index << 8 | r->program->isa);
    for (int i = 0; i < r->source_count; i++) {
        if (is_zero(keys[r->sources[i]]))
            return;
        key_put(&k, keys[r->sources[i]].low);
        key_put(&k, keys[r->sources[i]].high);
    }
    plan_key whole = key_finish(&k);
    for (int i = 0; i < r->count; i++)
        keys[r->first + i] = (plan_key){whole.low + (uint64_t)i, whole.high};
}

static void release_provisions(void *object) {
    const provisions *found = object;
    for (int i = found->preparation->given; i < found->preparation->total; i++)
        buffer_release(found->values[i]);
}

provisions *provisions_find(const preparation *p, const version *versions, kept_values *k) {
    arena *a = operation_arena();
    provisions *found = NEW(a, provisions);
    *found = (provisions){p, NEW_ARRAY(a, plan_key, p->total), NEW_ARRAY(a, buffer *, p->total),
                          .complete = k->count == p->total};
    arena_defer(a, release_provisions, found);
    for (int i = 0; i < p->given; i++)
        found->keys[i] = (plan_key){versions[i].value, versions[i].overwrites};
    vec_each (r, &p->recipes)
        name_outputs(r, found->keys);
    for (int i = p->given; i < p->total; i++) {
        const kept *known = p->used[i] ? *place_of(found->keys[i]) : NULL;
        found->values[i] = known ? buffer_retain(known->buffer) : NULL;
        found->complete = found->complete && k->at[i] == known &&
                          (known || !p->used[i] || is_zero(found->keys[i]));
    }
    if (!found->complete)
        provisions_keep(found, k);
    return found;
}

void provisions_keep(const provisions *found, kept_values *k) {
    const preparation *p = found->preparation;
    kept_values next = {calloc((size_t)p->total, sizeof(kept *))};
    next.count = next.at ? p->total : 0;
    for (int i = p->given; i < next.count; i++)
        if (found->values[i] && !is_zero(found->keys[i]))
            next.at[i] = hold(found->keys[i], found->values[i]);
    kept_values_free(k);
    *k = next;
}

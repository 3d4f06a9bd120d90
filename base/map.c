// Open addressing with linear probing, at most half full.
#include "base/map.h"

struct map_entry {
    uint64_t key;
    map_value value;
    bool used;
};

static struct map_entry *probe(const map *m, uint64_t key) {
    size_t i = hash_mix(hash_mix(0, key), 0) & (m->capacity - 1);
    while (m->entries[i].used && m->entries[i].key != key)
        i = (i + 1) & (m->capacity - 1);
    return &m->entries[i];
}

map_value *map_find(const map *m, uint64_t key) {
    struct map_entry *entry = m->capacity ? probe(m, key) : NULL;
    return entry && entry->used ? &entry->value : NULL;
}

static void grow(arena *a, map *m) {
    size_t capacity = m->capacity ? 4 * m->capacity : 16;
    map larger = {NEW_ARRAY(a, struct map_entry, capacity), m->count, capacity};
    for (size_t i = 0; i < m->capacity; i++)
        if (m->entries[i].used)
            *probe(&larger, m->entries[i].key) = m->entries[i];
    *m = larger;
}

map_value *map_slot(arena *a, map *m, uint64_t key) {
    if (2 * m->count >= m->capacity)
        grow(a, m);
    struct map_entry *entry = probe(m, key);
    m->count += !entry->used;
    entry->used = true;
    entry->key = key;
    return &entry->value;
}

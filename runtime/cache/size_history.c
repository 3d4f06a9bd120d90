// Code is fastest with its sizes compiled in, but a program whose sizes keep changing must stop
// compiling. So whatever has sizes is given a key that leaves them out, and the first few values of
// each are remembered under that key. The history only chooses among kernels that give the same
// results, so forgetting, or confusing two keys, costs time at worst.
#include "runtime/cache/size_history.h"

#include "base/map.h"
#include "runtime/host/process.h"

#include <stdlib.h>

enum {
    SETS = 2048,
    KEYS_IN_SET = 4,
    VALUES_KEPT = 2, // of each size
};

typedef struct size_record {
    int64_t values[VALUES_KEPT];
    int count;
} size_record;

typedef struct key_record {
    uint64_t key;
    int count;
    size_record sizes[];
} key_record;

// Each set keeps its records in order of use, and forgets the last to make room.
static key_record *sets[SETS][KEYS_IN_SET];

// The records of the key's `count` sizes, empty if it is new. NULL if memory ran out.
static size_record *records_of(uint64_t key, int count) {
    key_record **set = sets[key % SETS];
    int way = 0;
    while (way < KEYS_IN_SET - 1 && set[way] && set[way]->key != key)
        way++;
    key_record *found = set[way];
    if (!found || found->key != key || found->count != count) {
        found = calloc(1, sizeof *found + count * sizeof *found->sizes);
        if (!found)
            return NULL;
        free(set[way]);
        found->key = key;
        found->count = count;
    }
    for (; way > 0; way--)
        set[way] = set[way - 1];
    set[0] = found;
    return found->sizes;
}

// Returns whether `value` is among those kept, which it joins if there is room.
static bool keep(size_record *r, int64_t value) {
    for (int i = 0; i < r->count; i++)
        if (r->values[i] == value)
            return true;
    if (r->count == VALUES_KEPT)
        return false;
    r->values[r->count++] = value;
    return true;
}

graph_outline graph_outline_of(const graph *g) {
    uint64_t structure = 0, sizes = 0;
    vec_each (n, &g->nodes) {
        structure = hash_mix(structure, (uint64_t)n->op << 16 | n->type.dtype << 8 | n->type.rank);
        for (int i = 0; i < n->arity; i++)
            structure = hash_mix(structure, (uint64_t)n->in[i]);
        for (int i = 0; i < n->type.rank; i++)
            sizes = hash_mix(sizes, (uint64_t)n->type.dims[i]);
    }
    return (graph_outline){structure, sizes};
}

// A graph is planned as a whole, so all its sizes count as one.
size_policy size_history_note_graph(const graph *g, bool can_specialise) {
    graph_outline outline = graph_outline_of(g);
    lock_take(LOCK_KERNELS);
    size_record *record = records_of(outline.structure, 1);
    int64_t sizes = (int64_t)outline.sizes;
    bool settled =
        !record || (keep(record, sizes) && (!can_specialise || record->values[0] == sizes));
    lock_drop(LOCK_KERNELS);
    return settled ? SIZES_ADAPT : SIZES_GENERAL;
}

void size_history_note_holes(uint64_t template_hash, const int64_t *values, int count,
                             bool *changed) {
    lock_take(LOCK_KERNELS);
    size_record *records = records_of(template_hash, count);
    for (int i = 0; records && i < count; i++) {
        keep(&records[i], values[i]);
        changed[i] |= records[i].count > 1;
    }
    lock_drop(LOCK_KERNELS);
}

// Names with one hash form a chain.
#include "import/onnx/file/names.h"

#include <string.h>
#include <xxhash.h>

typedef struct named {
    const char *name;
    map_value value;
    struct named *next;
} named;

static uint64_t hash_of(const char *name) { return XXH3_64bits(name, strlen(name)); }

map_value *name_find(const name_table *t, const char *name) {
    const map_value *chain = map_find(&t->by_hash, hash_of(name));
    for (named *n = chain ? chain->pointer : NULL; n; n = n->next)
        if (strcmp(n->name, name) == 0)
            return &n->value;
    return NULL;
}

map_value *name_slot(arena *a, name_table *t, const char *name) {
    map_value *found = name_find(t, name);
    if (found)
        return found;
    named *n = NEW(a, named);
    map_value *chain = map_slot(a, &t->by_hash, hash_of(name));
    *n = (named){name, .next = chain->pointer};
    chain->pointer = n;
    return &n->value;
}

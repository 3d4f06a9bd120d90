// Names are sorted once, which finds any duplicates, and then searched by halving.
#include "tensor/io/catalogue.h"

#include "base/integer.h"
#include "base/json.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static int by_name(const void *a, const void *b) {
    return strcmp(((const named_item *)a)->name, ((const named_item *)b)->name);
}

const char *sort_items(named_items *items) {
    if (items->count)
        qsort(items->at, items->count, sizeof *items->at, by_name);
    for (int i = 1; i < items->count; i++)
        if (by_name(&items->at[i - 1], &items->at[i]) == 0)
            return items->at[i].name;
    return NULL;
}

const void *find_item(const named_items *items, const char *name) {
    const named_item key = {.name = name};
    const named_item *item =
        items->count ? bsearch(&key, items->at, items->count, sizeof key, by_name) : NULL;
    return item ? item->meaning : NULL;
}

const char *catalogue_sort(arena *a, catalogue *c) {
    vec_each (array, &c->arrays)
        vec_push(a, &c->names, (named_item){array->name, array});
    sort_items(&c->typed_metadata);
    const char *twice = sort_items(&c->names);
    return twice ? twice : sort_items(&c->metadata);
}

void scan_metadata(scanner *s, named_items *metadata) {
    if (scan_accept(s, "null"))
        return;
    each_json_item (s, "{", "}") {
        const char *key = scan_json_key(s);
        if (scan_peek(s) != '"')
            MALFORMED(s->arena, "the metadata \"%s\" is not a string", key);
        vec_push(s->arena, metadata, (named_item){key, scan_json_string(s)});
    }
}

void print_metadata(text *out, const named_items *metadata) {
    text_put(out, "{");
    vec_each (item, metadata) {
        text_put(out, item == metadata->at ? "" : ",");
        put_json_string(out, item->name);
        text_put(out, ":");
        put_json_string(out, item->meaning);
    }
    text_put(out, "}");
}

void require_header_fits(arena *a, const char *subject, int64_t bytes) {
    if (bytes > MAX_HEADER_BYTES)
        arena_fail(a, FRIT_ERROR_LIMIT, "the %s has %" PRId64 " bytes: the limit is %d", subject,
                   bytes, MAX_HEADER_BYTES);
}

bool count_within_limit(int64_t *count, int64_t size) {
    return !__builtin_mul_overflow(*count, max64(size, 1), count) && *count <= MAX_ELEMENTS;
}

bool read_field(scanner *s, array_reading *r, const char *key) {
    for (int i = 0; i < ARRAY_FIELDS; i++) {
        if (strcmp(key, r->fields[i].key) != 0)
            continue;
        if (r->seen[i])
            MALFORMED(s->arena, "the header has a duplicate key \"%s\"", key);
        r->seen[i] = true;
        r->fields[i].read(s, r->array);
        return true;
    }
    return false;
}

const char *missing_field(const array_reading *r) {
    for (int i = 0; i < ARRAY_FIELDS; i++)
        if (!r->seen[i])
            return r->fields[i].key;
    return NULL;
}

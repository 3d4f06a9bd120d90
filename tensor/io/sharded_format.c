// A sharded checkpoint is several files in a folder, and an index that says which has each tensor:
//
//     {"metadata": {"total_size": 24}, "weight_map": {"w": "model-00001-of-00002.safetensors"}}
//
// A shard's name is checked as text, and links are then followed wherever they lead, because in the
// Hugging Face cache every file is a link out of its folder.
#include "tensor/io/file_format.h"

#include "base/json.h"

#include <string.h>

static const char byte_order_mark[] = "\xef\xbb\xbf";

static bool recognises(const signature *start) {
    scanner s = {.at = start->bytes, .end = start->bytes + sizeof start->bytes};
    scan_accept(&s, byte_order_mark);
    return scan_accept(&s, "{") && scan_peek(&s) == '"';
}

// A value that is not a string is kept as its JSON text.
static void read_metadata(scanner *s, named_items *metadata) {
    if (scan_accept(s, "null"))
        return;
    each_json_item (s, "{", "}") {
        named_item item = {scan_json_key(s)};
        if (scan_peek(s) == '"') {
            item.meaning = scan_json_string(s);
        } else {
            const char *first = s->at;
            skip_json_value(s);
            item.meaning = arena_printf(s->arena, "%.*s", (int)(s->at - first), first);
        }
        vec_push(s->arena, metadata, item);
    }
}

static void read_weight_map(scanner *s, named_items *places) {
    each_json_item (s, "{", "}") {
        const char *name = scan_json_key(s);
        vec_push(s->arena, places, (named_item){name, scan_json_string(s)});
    }
}

// The name of each tensor, with that of its shard.
static named_items read_index(arena *a, const contents *c, named_items *metadata) {
    require_header_fits(a, "index", c->size);
    const char *bytes = contents_copy(a, c, 0, c->size);
    scanner s = {a, "index", bytes, bytes, bytes + c->size};
    scan_accept(&s, byte_order_mark);
    named_items places = {0};
    int map_count = 0;
    each_json_item (&s, "{", "}") {
        const char *key = scan_json_key(&s);
        if (strcmp(key, "metadata") == 0)
            read_metadata(&s, metadata);
        else if (strcmp(key, "weight_map") != 0)
            skip_json_value(&s);
        else if (map_count++ == 0)
            read_weight_map(&s, &places);
        else
            MALFORMED(a, "the index has a duplicate key \"%s\"", key);
    }
    scan_end(&s);
    if (!map_count)
        MALFORMED(a, "the file is JSON, but not the index of a checkpoint: it has no weight_map");
    return places;
}

typedef struct shard {
    const char *path;
    part_reader *read;
    catalogue catalogue;
} shard;

static void read_shard(arena *a, void *context) {
    shard *s = context;
    s->catalogue = s->read(a, s->path);
}

static const shard *open_shard(arena *a, const char *index_path, const char *name,
                               part_reader *read) {
    if (*name == '/' || strstr(arena_printf(a, "/%s/", name), "/../"))
        MALFORMED(a, "the shard \"%s\" is outside the index's folder", name);
    const char *slash = strrchr(index_path, '/');
    shard *s = NEW(a, shard);
    s->read = read;
    s->path =
        arena_printf(a, "%.*s%s", slash ? (int)(slash + 1 - index_path) : 0, index_path, name);
    concerning(a, s->path, read_shard, s);
    return s;
}

// Each once, however many tensors it has. Sorted by name.
static named_items open_shards(arena *a, const char *index_path, const named_items *places,
                               part_reader *read) {
    named_items names = {0}, shards = {0};
    vec_each (place, places)
        vec_push(a, &names, (named_item){place->meaning});
    sort_items(&names);
    vec_each (item, &names)
        if (!shards.count || strcmp(item->name, vec_last(&shards).name) != 0)
            vec_push(a, &shards,
                     (named_item){item->name, open_shard(a, index_path, item->name, read)});
    return shards;
}

static void read_file(arena *a, const contents *c, part_reader *read, catalogue *found) {
    named_items places = read_index(a, c, &found->metadata);
    named_items shards = open_shards(a, c->path, &places, read);
    vec_each (place, &places) {
        const shard *s = find_item(&shards, place->meaning);
        const stored_array *array = find_item(&s->catalogue.names, place->name);
        if (!array)
            MALFORMED(a, "the index puts tensor \"%s\" in %s, which does not have it", place->name,
                      s->path);
        vec_push(a, &found->arrays, *array);
    }
}

const file_format sharded_format = {"sharded", ".json", recognises, .read_index = read_file};

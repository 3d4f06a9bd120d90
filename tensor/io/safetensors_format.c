// A safetensors file is a header length, a JSON object with an entry for each tensor, and the data:
//
//     {"w": {"dtype": "F32", "shape": [2, 3], "data_offsets": [0, 24]}, "__metadata__": {"k": "v"}}
//
// The tensors must cover the data exactly, so that no byte of a file can mean two things or none.
#include "tensor/io/format.h"

#include "base/integer.h"

#include <inttypes.h>
#include <jansson.h>
#include <stdlib.h>
#include <string.h>

enum { LENGTH_BYTES = 8, MAX_HEADER_BYTES = 100000000, DATA_ALIGNMENT = 64 };

static const char metadata_key[] = "__metadata__";

static const char *const dtype_names[DTYPE_COUNT] = {
    [FRIT_BOOL] = "BOOL", [FRIT_U8] = "U8",   [FRIT_I8] = "I8",   [FRIT_I16] = "I16",
    [FRIT_I32] = "I32",   [FRIT_I64] = "I64", [FRIT_F16] = "F16", [FRIT_BF16] = "BF16",
    [FRIT_F32] = "F32",   [FRIT_F64] = "F64",
};

static int64_t header_length(arena *a, const char *bytes, int64_t size) {
    uint64_t length = size < LENGTH_BYTES ? UINT64_MAX : read_little_endian(bytes, LENGTH_BYTES);
    if (size >= LENGTH_BYTES && length <= (uint64_t)min64(size - LENGTH_BYTES, MAX_HEADER_BYTES))
        return (int64_t)length;
    refuse_lookalikes(a, bytes, size);
    if (size < LENGTH_BYTES)
        MALFORMED(a, "the file is truncated before its header");
    if (length > MAX_HEADER_BYTES)
        MALFORMED(a,
                  "not a safetensors file: its header would have %" PRIu64
                  " bytes, and the limit is %d",
                  length, MAX_HEADER_BYTES);
    MALFORMED(a, "the file is truncated inside its header of %" PRIu64 " bytes", length);
}

static void read_dtype(scanner *s, stored_array *array) {
    const char *name = scan_json_string(s);
    int dtype = 0;
    while (dtype < DTYPE_COUNT && strcmp(name, dtype_names[dtype]) != 0)
        dtype++;
    if (dtype < DTYPE_COUNT)
        array->type.dtype = dtype;
    else
        array->unsupported = arena_printf(s->arena, "is of dtype %s, which frit lacks", name);
}

static void read_shape(scanner *s, stored_array *array) {
    int64_t count = 1;
    each_json_item (s, "[", "]") {
        int64_t size = scan_size(s);
        if (!count_within_limit(&count, size))
            arena_fail(s->arena, FRIT_ERROR_LIMIT, "tensor \"%s\" has more than 2^56 elements",
                       array->name);
        if (array->type.rank < MAX_RANK)
            array->type.dims[array->type.rank++] = size;
        else if (!array->unsupported)
            array->unsupported = arena_printf(s->arena, "has more than %d dimensions", MAX_RANK);
    }
}

// They count from the start of the data.
static void read_offsets(scanner *s, stored_array *array) {
    scan_expect(s, "[");
    array->offset = scan_size(s);
    scan_expect(s, ",");
    array->bytes = scan_size(s) - array->offset;
    scan_expect(s, "]");
    if (array->bytes < 0)
        MALFORMED(s->arena, "tensor \"%s\" has data_offsets that are out of order", array->name);
}

static stored_array read_entry(scanner *s, const char *name) {
    static const array_field fields[ARRAY_FIELDS] = {
        {"dtype", read_dtype}, {"shape", read_shape}, {"data_offsets", read_offsets}};
    array_reading r = {.fields = fields, .array.name = name};
    each_json_item (s, "{", "}")
        if (!read_field(s, &r, scan_json_key(s)))
            skip_json_value(s);
    if (missing_field(&r))
        MALFORMED(s->arena, "tensor \"%s\" has no %s", name, missing_field(&r));
    const type *t = &r.array.type;
    if (!r.array.unsupported && r.array.bytes != type_bytes(t))
        MALFORMED(s->arena,
                  "tensor \"%s\" is %s, which needs %" PRId64
                  " bytes, but its offsets span %" PRId64,
                  name, type_name(t).text, type_bytes(t), r.array.bytes);
    return r.array;
}

static void read_metadata(scanner *s, header_items *metadata) {
    if (scan_accept(s, "null"))
        return;
    each_json_item (s, "{", "}") {
        const char *key = scan_json_key(s);
        if (scan_peek(s) != '"')
            MALFORMED(s->arena, "the metadata \"%s\" is not a string", key);
        vec_push(s->arena, metadata, (header_item){key, scan_json_string(s)});
    }
}

static int by_name(const void *a, const void *b) {
    return strcmp(((const header_item *)a)->name, ((const header_item *)b)->name);
}

static void sort_items(arena *a, header_items *items) {
    if (items->count)
        qsort(items->at, items->count, sizeof *items->at, by_name);
    for (int i = 1; i < items->count; i++)
        if (by_name(&items->at[i - 1], &items->at[i]) == 0)
            MALFORMED(a, "the header has a duplicate key \"%s\"", items->at[i].name);
}

const void *header_find(const header_items *items, const char *name) {
    const header_item key = {.name = name};
    const header_item *item =
        items->count ? bsearch(&key, items->at, items->count, sizeof key, by_name) : NULL;
    return item ? item->meaning : NULL;
}

static int in_data_order(const void *a, const void *b) {
    const stored_array *left = a, *right = b;
    if (left->offset != right->offset)
        return left->offset < right->offset ? -1 : 1;
    if (left->bytes != right->bytes)
        return left->bytes < right->bytes ? -1 : 1;
    return strcmp(left->name, right->name);
}

// Checks that the arrays cover the data, and makes their offsets count from the start of the file.
static void place_arrays(arena *a, safetensors_header *h, int64_t start, int64_t size) {
    if (h->arrays.count)
        qsort(h->arrays.at, h->arrays.count, sizeof *h->arrays.at, in_data_order);
    int64_t covered = 0;
    vec_each (array, &h->arrays) {
        if (array->offset != covered)
            MALFORMED(a, "tensor \"%s\" %s", array->name,
                      array->offset < covered ? "overlaps the one before it"
                                              : "has a hole before it");
        covered += array->bytes;
        if (covered > size - start)
            MALFORMED(a,
                      "the file is truncated: tensor \"%s\" ends at byte %" PRId64
                      " of the data, and there are %" PRId64,
                      array->name, covered, size - start);
        array->offset += start;
        vec_push(a, &h->names, (header_item){array->name, array});
    }
    if (covered < size - start)
        MALFORMED(a, "the file has %" PRId64 " trailing bytes that belong to no tensor",
                  size - start - covered);
}

safetensors_header safetensors_parse(arena *a, const char *bytes, int64_t size) {
    int64_t length = header_length(a, bytes, size);
    scanner s = {a, bytes, bytes + LENGTH_BYTES, bytes + LENGTH_BYTES + length};
    safetensors_header h = {0};
    int metadata_count = 0;
    each_json_item (&s, "{", "}") {
        const char *name = scan_json_key(&s);
        if (strcmp(name, metadata_key) != 0)
            vec_push(a, &h.arrays, read_entry(&s, name));
        else if (metadata_count++ == 0)
            read_metadata(&s, &h.metadata);
        else
            MALFORMED(a, "the header has a duplicate key \"%s\"", name);
    }
    scan_end(&s);
    place_arrays(a, &h, LENGTH_BYTES + length, size);
    sort_items(a, &h.names);
    sort_items(a, &h.metadata);
    return h;
}

static void release_json(void *value) { json_decref(value); }

// Hands a new value, which is NULL if memory ran out, to the arena.
static json_t *owned(arena *a, json_t *value) {
    if (!value)
        arena_require(a, fail_memory());
    arena_defer(a, release_json, value);
    return value;
}

static json_t *checked_string(arena *a, const char *string, const char *what) {
    json_error_t error = {0};
    json_t *value = json_pack_ex(&error, 0, "s", string);
    if (!string || (!value && json_error_code(&error) == json_error_invalid_utf8))
        arena_fail(a, FRIT_ERROR_ARGUMENT, "a %s is %s", what, string ? "not valid UTF-8" : "NULL");
    return owned(a, value);
}

static void add_member(arena *a, json_t *object, const char *key, const char *what, json_t *value) {
    checked_string(a, key, what);
    if (json_object_get(object, key))
        arena_fail(a, FRIT_ERROR_ARGUMENT, "the %s \"%s\" is given twice", what, key);
    if (json_object_set(object, key, value) != 0)
        arena_require(a, fail_memory());
}

static json_t *entry_for(arena *a, const type *t, int64_t offset) {
    json_t *shape = owned(a, json_array());
    for (int i = 0; i < t->rank; i++)
        if (json_array_append_new(shape, json_integer(t->dims[i])) != 0)
            arena_require(a, fail_memory());
    return owned(a,
                 json_pack("{ss sO s[II]}", "dtype", dtype_names[t->dtype], "shape", shape,
                           "data_offsets", (json_int_t)offset, (json_int_t)offset + type_bytes(t)));
}

void safetensors_print_header(text *out, const stored_array *arrays, int count,
                              const char *const *keys, const char *const *values, int key_count) {
    arena *a = out->arena;
    json_t *root = owned(a, json_object()), *metadata = owned(a, json_object());
    for (int i = 0; i < key_count; i++)
        add_member(a, metadata, keys[i], "metadata key",
                   checked_string(a, values[i], "metadata value"));
    if (key_count)
        add_member(a, root, metadata_key, "name", metadata);
    int64_t offset = 0;
    for (const stored_array *array = arrays; array < arrays + count; array++) {
        if (array->name && strcmp(array->name, metadata_key) == 0)
            arena_fail(a, FRIT_ERROR_ARGUMENT, "a tensor cannot be called %s", metadata_key);
        add_member(a, root, array->name, "name", entry_for(a, &array->type, offset));
        offset += type_bytes(&array->type);
    }
    size_t length = json_dumpb(root, NULL, 0, JSON_COMPACT);
    int64_t padded = round_up(LENGTH_BYTES + (int64_t)length, DATA_ALIGNMENT) - LENGTH_BYTES;
    if (padded > MAX_HEADER_BYTES)
        arena_fail(a, FRIT_ERROR_LIMIT, "the header would have %" PRId64 " bytes: the limit is %d",
                   padded, MAX_HEADER_BYTES);
    char *json = memset(arena_alloc(a, padded, 1), ' ', padded);
    if (length == 0 || json_dumpb(root, json, length, JSON_COMPACT) != length)
        arena_require(a, fail_memory());
    append_little_endian(out, padded, LENGTH_BYTES);
    text_append(out, json, padded);
}

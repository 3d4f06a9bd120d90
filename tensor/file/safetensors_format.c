// A safetensors file is a header length, a JSON object with an entry for each tensor, and the data:
//
//     {"w": {"dtype": "F32", "shape": [2, 3], "data_offsets": [0, 24]}, "__metadata__": {"k": "v"}}
//
// The tensors must cover the data exactly, so that no byte of a file can mean two things or none.
#include "tensor/file/format.h"

#include "base/integer.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { LENGTH_BYTES = 8, MAX_HEADER_BYTES = 100000000, MAX_DEPTH = 32, DATA_ALIGNMENT = 64 };

static const char metadata_key[] = "__metadata__";

static const char *const dtype_names[DTYPE_COUNT] = {
    [FRIT_BOOL] = "BOOL", [FRIT_U8] = "U8",   [FRIT_I8] = "I8",   [FRIT_I16] = "I16",
    [FRIT_I32] = "I32",   [FRIT_I64] = "I64", [FRIT_F16] = "F16", [FRIT_BF16] = "BF16",
    [FRIT_F32] = "F32",   [FRIT_F64] = "F64",
};

static void release_json(void *value) { json_decref(value); }

// Hands a new value, which is NULL if memory ran out, to the arena.
static json_t *owned(arena *a, json_t *value) {
    if (!value)
        arena_require(a, fail_memory());
    arena_defer(a, release_json, value);
    return value;
}

// Jansson's parser recurses, deeper than a small stack allows.
static bool nests_too_deep(const char *json, int64_t length) {
    int64_t depth = 0;
    bool quoted = false;
    for (int64_t i = 0; i < length && depth <= MAX_DEPTH; i++) {
        char c = json[i];
        quoted ^= c == '"';
        if (quoted)
            i += c == '\\';
        else
            depth += (c == '{' || c == '[') - (c == '}' || c == ']');
    }
    return depth > MAX_DEPTH;
}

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

static json_t *parse_json(arena *a, const char *json, int64_t length) {
    if (nests_too_deep(json, length))
        MALFORMED(a, "the header nests more than %d deep", MAX_DEPTH);
    json_error_t error = {0};
    json_t *root = json_loadb(json, length, JSON_REJECT_DUPLICATES, &error);
    if (!root && *error.text && json_error_code(&error) != json_error_out_of_memory)
        MALFORMED(a, "the header is not valid JSON: %s", error.text);
    if (!json_is_object(owned(a, root)))
        MALFORMED(a, "the header is not a JSON object");
    return root;
}

// An item of a list if it is a whole number that is not negative, or else -1.
static int64_t size_in(const json_t *list, size_t index) {
    const json_t *item = json_array_get(list, index);
    return json_is_integer(item) ? max64(json_integer_value(item), -1) : -1;
}

static void read_shape(arena *a, const json_t *shape, stored_array *array) {
    if (!json_is_array(shape))
        MALFORMED(a, "tensor \"%s\" has no shape", array->name);
    int64_t count = 1;
    for (size_t i = 0; i < json_array_size(shape); i++) {
        int64_t size = size_in(shape, i);
        if (size < 0)
            MALFORMED(a, "tensor \"%s\" has a size that is negative or not a whole number",
                      array->name);
        if (!count_within_limit(&count, size))
            arena_fail(a, FRIT_ERROR_LIMIT, "tensor \"%s\" has more than 2^56 elements",
                       array->name);
        if (i < MAX_RANK)
            array->type.dims[array->type.rank++] = size;
    }
    if (json_array_size(shape) > MAX_RANK)
        array->unsupported = arena_printf(a, "has more than %d dimensions", MAX_RANK);
}

static void read_dtype(arena *a, const char *name, stored_array *array) {
    if (!name)
        MALFORMED(a, "tensor \"%s\" has no dtype", array->name);
    int dtype = 0;
    while (dtype < DTYPE_COUNT && strcmp(name, dtype_names[dtype]) != 0)
        dtype++;
    if (dtype < DTYPE_COUNT)
        array->type.dtype = dtype;
    else
        array->unsupported = arena_printf(a, "is of dtype %s, which frit lacks", name);
}

// Its offset is from the start of the data.
static stored_array read_entry(arena *a, const char *name, const json_t *entry) {
    stored_array array = {.name = name};
    read_dtype(a, json_string_value(json_object_get(entry, "dtype")), &array);
    read_shape(a, json_object_get(entry, "shape"), &array);
    const json_t *offsets = json_object_get(entry, "data_offsets");
    int64_t begin = size_in(offsets, 0), end = size_in(offsets, 1);
    if (json_array_size(offsets) != 2 || begin < 0 || end < begin)
        MALFORMED(a, "tensor \"%s\" needs data_offsets of two whole numbers in order", name);
    array.offset = begin;
    array.bytes = end - begin;
    if (!array.unsupported && array.bytes != type_bytes(&array.type))
        MALFORMED(
            a, "tensor \"%s\" is %s, which needs %" PRId64 " bytes, but its offsets span %" PRId64,
            name, type_name(&array.type).text, type_bytes(&array.type), array.bytes);
    return array;
}

static void read_metadata(arena *a, json_t *metadata, safetensors_header *h) {
    if (json_is_null(metadata))
        return;
    if (!json_is_object(metadata))
        MALFORMED(a, "%s is not an object", metadata_key);
    h->metadata = metadata;
    h->keys = NEW_ARRAY(a, const char *, json_object_size(metadata));
    for (void *at = json_object_iter(metadata); at; at = json_object_iter_next(metadata, at)) {
        if (!json_is_string(json_object_iter_value(at)))
            MALFORMED(a, "the metadata \"%s\" is not a string", json_object_iter_key(at));
        h->keys[h->key_count++] = json_object_iter_key(at);
    }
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
    qsort(h->arrays, h->count, sizeof *h->arrays, in_data_order);
    h->positions = owned(a, json_object());
    int64_t covered = 0;
    for (int i = 0; i < h->count; i++) {
        stored_array *array = &h->arrays[i];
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
        if (json_object_set_new(h->positions, array->name, json_integer(i)) != 0)
            arena_require(a, fail_memory());
    }
    if (covered < size - start)
        MALFORMED(a, "the file has %" PRId64 " trailing bytes that belong to no tensor",
                  size - start - covered);
}

safetensors_header safetensors_parse(arena *a, const char *bytes, int64_t size) {
    int64_t length = header_length(a, bytes, size);
    json_t *root = parse_json(a, bytes + LENGTH_BYTES, length);
    safetensors_header h = {.arrays = NEW_ARRAY(a, stored_array, json_object_size(root))};
    for (void *at = json_object_iter(root); at; at = json_object_iter_next(root, at)) {
        const char *name = json_object_iter_key(at);
        if (strcmp(name, metadata_key) == 0)
            read_metadata(a, json_object_iter_value(at), &h);
        else
            h.arrays[h.count++] = read_entry(a, name, json_object_iter_value(at));
    }
    place_arrays(a, &h, LENGTH_BYTES + length, size);
    return h;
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

// What a file holds, whatever its format: arrays by name, and strings by key. Nothing here knows of
// tensors. Everything runs inside arena_try.
#pragma once

#include "base/vec.h"
#include "ir/graph/type.h"
#include "tensor/io/stream.h"

// The longest header, index or directory that any format reads or writes.
enum { MAX_HEADER_BYTES = 100000000 };

typedef struct stored_array {
    const char *name;
    type type;
    const char *unsupported; // if frit cannot hold it, why not; the rest then means nothing
    // Its elements are the last bytes of a stretch of a file.
    const contents *contents;
    stretch stretch;
    bool column_major, big_endian;
    const struct gguf_type *blocks; // if the stretch holds quantised blocks instead
} stored_array;

typedef struct named_item {
    const char *name;
    const void *meaning;
} named_item;

typedef VEC(named_item) named_items;

// A value in the metadata of a format that has more than strings.
typedef struct metadata_value {
    const char *text; // a string as it is, and anything else as JSON
    int64_t length;   // a string may hold null characters
    double number;    // or NaN
    bool is_json;
    const struct metadata_value *items; // NULL unless it is an array
    int64_t count;
} metadata_value;

typedef struct catalogue {
    VEC(stored_array) arrays;
    named_items names;          // of the arrays, once it is sorted
    named_items metadata;       // of strings
    named_items typed_metadata; // of metadata_value, if the format has those
} catalogue;

// Sorts by name, and returns a name that occurs twice, or NULL.
const char *sort_items(named_items *items);
// What `name` stands for among sorted items, or NULL.
const void *find_item(const named_items *items, const char *name);
// Fills in `names`, and sorts them and the metadata. Returns as sort_items does.
const char *catalogue_sort(arena *a, catalogue *c);

// Metadata as a JSON object of strings.
void scan_metadata(scanner *s, named_items *metadata);
void print_metadata(text *out, const named_items *metadata);

// Fails if a header, or whatever `subject` says, is longer than the limit.
void require_header_fits(arena *a, const char *subject, int64_t bytes);
// Multiplies a count of elements, in which zeros are left out, by a size. False past MAX_ELEMENTS.
bool count_within_limit(int64_t *count, int64_t size);

// .npy and safetensors both describe an array by a dictionary of three fields, in any order.

enum { ARRAY_FIELDS = 3 };

typedef struct array_field {
    const char *key;
    void (*read)(scanner *s, stored_array *array);
} array_field;

typedef struct array_reading {
    const array_field *fields;
    stored_array *array;
    bool seen[ARRAY_FIELDS];
} array_reading;

// Reads the value that follows `key`, or returns false if that is no field.
bool read_field(scanner *s, array_reading *r, const char *key);
// The key of a field that has not been read, or NULL.
const char *missing_field(const array_reading *r);

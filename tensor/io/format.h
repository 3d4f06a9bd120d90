// The .npy and safetensors formats, from bytes to descriptions of arrays and back. Nothing here
// knows of files or tensors. Everything runs inside arena_try, and bad bytes fail through it.
#pragma once

#include "base/text.h"
#include "base/vec.h"
#include "ir/graph/type.h"
#include "tensor/io/scanner.h"

// An array among a file's bytes, which are known to hold all of it.
typedef struct stored_array {
    const char *name;
    type type;
    int64_t offset, bytes;
    bool column_major, big_endian;
    const char *unsupported; // if frit cannot hold it, why not; `type` then means nothing
} stored_array;

stored_array npy_parse(arena *a, const char *bytes, int64_t size);
// What comes before the row-major elements.
void npy_print_header(text *out, const type *t);

// A name in a header, with what it stands for.
typedef struct header_item {
    const char *name;
    const void *meaning;
} header_item;

typedef VEC(header_item) header_items;

typedef struct safetensors_header {
    VEC(stored_array) arrays; // in the order of their data
    header_items names;       // of the arrays, sorted
    header_items metadata;    // of strings, sorted
} safetensors_header;

// What `name` stands for among sorted items, or NULL.
const void *header_find(const header_items *items, const char *name);

safetensors_header safetensors_parse(arena *a, const char *bytes, int64_t size);
// What comes before the data of `arrays`, which follow one another. Reads their names and types.
void safetensors_print_header(text *out, const stored_array *arrays, int count,
                              const char *const *keys, const char *const *values, int key_count);

// Shared by the two formats.

// Both describe an array by a dictionary of three fields, in any order.
enum { ARRAY_FIELDS = 3 };

typedef struct array_field {
    const char *key;
    void (*read)(scanner *s, stored_array *array);
} array_field;

typedef struct array_reading {
    const array_field *fields;
    bool seen[ARRAY_FIELDS];
    stored_array array;
} array_reading;

// Reads the value that follows `key`, or returns false if that is no field.
bool read_field(scanner *s, array_reading *r, const char *key);
// The key of a field that has not been read, or NULL.
const char *missing_field(const array_reading *r);

// Fails if the bytes begin like a kind of file that people mistake for these.
void refuse_lookalikes(arena *a, const char *bytes, int64_t size);
// Multiplies a count of elements, in which zeros are left out, by a size. False past MAX_ELEMENTS.
bool count_within_limit(int64_t *count, int64_t size);
uint64_t read_little_endian(const char *bytes, int size);
void append_little_endian(text *out, uint64_t value, int size);

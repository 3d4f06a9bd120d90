// The .npy and safetensors formats, from bytes to descriptions of arrays and back. Nothing here
// knows of files or tensors. Everything runs inside arena_try, and bad bytes fail through it.
#pragma once

#include "base/text.h"
#include "ir/type.h"

#include <jansson.h>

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

typedef struct safetensors_header {
    stored_array *arrays; // in the order of their data
    int count;
    json_t *positions; // of the arrays, by name
    json_t *metadata;  // an object of strings, or NULL
    const char **keys; // of the metadata
    int key_count;
} safetensors_header;

safetensors_header safetensors_parse(arena *a, const char *bytes, int64_t size);
// What comes before the data of `arrays`, which follow one another. Reads their names and types.
void safetensors_print_header(text *out, const stored_array *arrays, int count,
                              const char *const *keys, const char *const *values, int key_count);

// Shared by the two formats.

#define MALFORMED(a, ...) arena_fail((a), FRIT_ERROR_FILE, __VA_ARGS__)
// Fails if the bytes begin like a kind of file that people mistake for these.
void refuse_lookalikes(arena *a, const char *bytes, int64_t size);
// Multiplies a count of elements, in which zeros are left out, by a size. False past MAX_ELEMENTS.
bool count_within_limit(int64_t *count, int64_t size);
uint64_t read_little_endian(const char *bytes, int size);
void append_little_endian(text *out, uint64_t value, int size);

// A libFuzzer target for one of the file readers, chosen by FUZZ_NPY; scripts/fuzz builds and runs
// it. A reader may refuse anything, but what it accepts must lie inside the bytes, and must be
// accepted again once its header has been written out afresh.
#include "tensor/io/format.h"

#include <stdlib.h>

typedef struct input {
    const char *bytes;
    int64_t size;
    bool accepted;
} input;

static void require(bool condition) {
    if (!condition)
        abort();
}

// Appends the array's data to `copy`, which lets the sanitizer check every byte of it.
static void copy_data(text *copy, const input *in, const stored_array *array) {
    require(array->offset >= 0 && array->bytes >= 0 && array->bytes <= in->size - array->offset);
    require(array->bytes == type_bytes(&array->type));
    text_append(copy, in->bytes + array->offset, array->bytes);
}

static void read_npy(arena *a, void *context) {
    input *in = context;
    stored_array array = npy_parse(a, in->bytes, in->size);
    in->accepted = true;
    text copy = {.arena = a};
    npy_print_header(&copy, &array.type);
    copy_data(&copy, in, &array);
    stored_array again = npy_parse(a, copy.data, (int64_t)copy.length);
    require(type_equal(&array.type, &again.type));
}

static void read_safetensors(arena *a, void *context) {
    input *in = context;
    safetensors_header h = safetensors_parse(a, in->bytes, in->size);
    in->accepted = true;
    stored_array *arrays = NEW_ARRAY(a, stored_array, h.arrays.count);
    int count = 0;
    vec_each (array, &h.arrays) {
        require(header_find(&h.names, array->name) == array);
        if (!array->unsupported)
            arrays[count++] = *array;
    }
    const char **keys = NEW_ARRAY(a, const char *, h.metadata.count);
    for (int i = 0; i < h.metadata.count; i++)
        keys[i] = h.metadata.at[i].name;
    text copy = {.arena = a};
    safetensors_print_header(&copy, arrays, count, keys, keys, h.metadata.count);
    for (int i = 0; i < count; i++)
        copy_data(&copy, in, &arrays[i]);
    safetensors_header again = safetensors_parse(a, copy.data, (int64_t)copy.length);
    require(again.arrays.count == count && again.metadata.count == h.metadata.count);
    for (int i = 0; i < count; i++)
        require(header_find(&again.names, arrays[i].name));
}

#ifndef FUZZ_NPY
#define FUZZ_NPY 0
#endif

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    arena a = {0};
    input in = {.bytes = (const char *)data, .size = (int64_t)size};
    frit_status status = arena_try(&a, FUZZ_NPY ? read_npy : read_safetensors, &in);
    require(in.accepted ? status == FRIT_OK
                        : status == FRIT_ERROR_FILE || status == FRIT_ERROR_LIMIT);
    arena_free(&a);
    return 0;
}

// The public functions for safetensors files. An open file is its parsed header and its contents;
// each tensor taken from it holds the mapping by itself.
#include "tensor/frame/operation.h"
#include "tensor/io/contents.h"

#include <frit/file.h>
#include <stdlib.h>

struct frit_safetensors {
    arena arena;
    const char *path;
    contents contents;
    safetensors_header header;
};

static void parse(arena *a, void *context) {
    frit_safetensors *f = context;
    f->path = arena_printf(a, "%s", f->path);
    f->contents = contents_read(a, f->path);
    f->header = safetensors_parse(a, f->contents.bytes, f->contents.size);
}

frit_status frit_safetensors_open(const char *path, frit_safetensors **file) {
    if (file)
        *file = NULL;
    if (!path || !file)
        return fail(FRIT_ERROR_ARGUMENT, "%s: the %s is NULL", __func__, path ? "result" : "path");
    frit_safetensors *f = calloc(1, sizeof *f);
    if (f)
        f->path = path;
    frit_status status = f ? arena_try(&f->arena, parse, f) : fail_memory();
    if (status != FRIT_OK) {
        frit_safetensors_close(f);
        return fail(status, "%s: %s: %s", __func__, path, error_message());
    }
    *file = f;
    return FRIT_OK;
}

void frit_safetensors_close(frit_safetensors *file) {
    if (file)
        arena_free(&file->arena);
    free(file);
}

int frit_safetensors_count(const frit_safetensors *file) {
    return file ? file->header.arrays.count : 0;
}

const char *frit_safetensors_name(const frit_safetensors *file, int index) {
    return index >= 0 && index < frit_safetensors_count(file) ? file->header.arrays.at[index].name
                                                              : NULL;
}

static const stored_array *find(const frit_safetensors *file, const char *name) {
    return file && name ? header_find(&file->header.names, name) : NULL;
}

bool frit_safetensors_contains(const frit_safetensors *file, const char *name) {
    return find(file, name);
}

static const stored_array *required(const frit_safetensors *file, const char *name) {
    REQUIRE(file && name, "the %s is NULL", file ? "name" : "file");
    const stored_array *array = find(file, name);
    if (!array)
        refuse(FRIT_ERROR_FILE, "%s has no tensor \"%s\"", file->path, name);
    if (array->unsupported)
        refuse(FRIT_ERROR_FILE, "%s: tensor \"%s\" %s", file->path, name, array->unsupported);
    return array;
}

frit_tensor frit_safetensors_get(const frit_safetensors *file, const char *name) {
    OPERATION();
    const stored_array *array = required(file, name);
    return contents_tensor(&file->contents, array);
}

frit_tensor frit_safetensors_expect(const frit_safetensors *file, const char *name,
                                    frit_dims shape) {
    OPERATION();
    const stored_array *array = required(file, name);
    type wanted = {array->type.dtype, checked_dims(shape).count, {0}};
    for (int i = 0; i < wanted.rank; i++)
        wanted.dims[i] = shape.at[i] == -1 && wanted.rank == array->type.rank ? array->type.dims[i]
                                                                              : shape.at[i];
    if (!type_same_shape(&wanted, &array->type))
        refuse(FRIT_ERROR_FILE, "%s: tensor \"%s\" is %s, expected %s", file->path, name,
               type_name(&array->type).text, type_name(&wanted).text);
    return contents_tensor(&file->contents, array);
}

const char *frit_safetensors_metadata_key(const frit_safetensors *file, int index) {
    return file && index >= 0 && index < file->header.metadata.count
               ? file->header.metadata.at[index].name
               : NULL;
}

const char *frit_safetensors_metadata(const frit_safetensors *file, const char *key) {
    return file && key ? header_find(&file->header.metadata, key) : NULL;
}

frit_status frit_save_safetensors(const char *path, const frit_named *tensors, int count,
                                  const char *const *metadata_keys,
                                  const char *const *metadata_values, int metadata_count) {
    STATUS_OPERATION();
    REQUIRE(count == 0 || (count > 0 && tensors), "expected a list of %d tensors", count);
    REQUIRE(metadata_count == 0 || (metadata_count > 0 && metadata_keys && metadata_values),
            "expected lists of %d metadata keys and values", metadata_count);
    arena *a = operation_arena();
    stored_array *arrays = NEW_ARRAY(a, stored_array, count);
    frit_tensor *ordered = NEW_ARRAY(a, frit_tensor, count);
    int placed = 0;
    for (int size = sizeof(double); size > 0; size /= 2) // Widest first, which aligns every tensor.
        for (int i = 0; i < count; i++) {
            const type *t = &dense_of(tensors[i].tensor)->layout.type;
            if (dtype_size(t->dtype) != size)
                continue;
            arrays[placed] = (stored_array){.name = tensors[i].name, .type = *t};
            ordered[placed++] = tensors[i].tensor;
        }
    text header = {.arena = a};
    safetensors_print_header(&header, arrays, count, metadata_keys, metadata_values,
                             metadata_count);
    contents_save(path, &header, ordered, count);
    return FRIT_OK;
}

// The public functions that read files. An open file is its catalogue, and the descriptors that its
// arrays will be read through. A tensor that has been taken from it needs neither.
#include "tensor/frame/operation.h"
#include "tensor/io/format.h"
#include "tensor/io/load.h"

#include <frit/file.h>
#include <stdlib.h>

struct frit_file {
    arena arena;
    const char *path;
    frit_file_options options;
    const file_format *format;
    catalogue catalogue;
};

// The format, if it is set beforehand, is the one to assume for a file that shows none.
static void read_catalogue(arena *a, void *context) {
    frit_file *f = context;
    const contents *c = contents_open(a, f->path);
    f->path = c->path;
    f->format = format_of_contents(a, c, f->format);
    f->catalogue = format_read(a, f->format, c);
}

static void read_naming_path(arena *a, void *context) {
    concerning(a, ((frit_file *)context)->path, read_catalogue, context);
}

frit_tensor frit_load_npy(const char *path) {
    OPERATION();
    REQUIRE(path, "the path is NULL");
    frit_file f = {.path = path, .format = &npy_format};
    unlocked(read_naming_path, &f);
    if (f.format != &npy_format)
        refuse(FRIT_ERROR_FILE, "%s: not a .npy file but %s: open it with frit_file_open", path,
               f.format->name);
    return load_array(f.catalogue.arrays.at, false);
}

frit_status frit_file_open(const char *path, const frit_file_options *options, frit_file **file) {
    if (file)
        *file = NULL;
    if (!path || !file)
        return fail(FRIT_ERROR_ARGUMENT, "%s: the %s is NULL", __func__, path ? "result" : "path");
    frit_file *f = malloc(sizeof *f);
    if (f)
        *f = (frit_file){.path = path, .options = options ? *options : (frit_file_options){0}};
    frit_status status = f ? arena_try(&f->arena, read_naming_path, f) : fail_memory();
    if (status != FRIT_OK) {
        frit_file_close(f);
        return fail(status, "%s: %s", __func__, error_message());
    }
    *file = f;
    return FRIT_OK;
}

void frit_file_close(frit_file *file) {
    if (file)
        arena_free(&file->arena);
    free(file);
}

const char *frit_file_format(const frit_file *file) { return file ? file->format->name : NULL; }

int frit_file_count(const frit_file *file) { return file ? file->catalogue.arrays.count : 0; }

const char *frit_file_name(const frit_file *file, int index) {
    return index >= 0 && index < frit_file_count(file) ? file->catalogue.arrays.at[index].name
                                                       : NULL;
}

static const stored_array *find(const frit_file *file, const char *name) {
    return file && name ? find_item(&file->catalogue.names, name) : NULL;
}

bool frit_file_contains(const frit_file *file, const char *name) { return find(file, name); }

const char *frit_file_unsupported(const frit_file *file, const char *name) {
    const stored_array *array = find(file, name);
    return array ? array->unsupported : NULL;
}

static const stored_array *required(const frit_file *file, const char *name) {
    REQUIRE(file && name, "the %s is NULL", file ? "name" : "file");
    const stored_array *array = find(file, name);
    if (!array)
        refuse(FRIT_ERROR_FILE, "%s has no tensor \"%s\"", file->path, name);
    if (array->unsupported)
        refuse(FRIT_ERROR_FILE, "%s: %s", file->path, array->unsupported);
    return array;
}

frit_tensor frit_file_get(const frit_file *file, const char *name) {
    OPERATION();
    const stored_array *array = required(file, name);
    return load_array(array, file->options.mmap);
}

frit_tensor frit_file_expect(const frit_file *file, const char *name, frit_dims shape) {
    OPERATION();
    const stored_array *array = required(file, name);
    type wanted = {array->type.dtype, checked_dims(shape).count, {0}};
    for (int i = 0; i < wanted.rank; i++)
        wanted.dims[i] = shape.at[i] == -1 && wanted.rank == array->type.rank ? array->type.dims[i]
                                                                              : shape.at[i];
    if (!type_same_shape(&wanted, &array->type))
        refuse(FRIT_ERROR_FILE, "%s: tensor \"%s\" is %s, expected %s", file->path, name,
               type_name(&array->type).text, type_name(&wanted).text);
    return load_array(array, file->options.mmap);
}

const char *frit_file_metadata_key(const frit_file *file, int index) {
    return file && index >= 0 && index < file->catalogue.metadata.count
               ? file->catalogue.metadata.at[index].name
               : NULL;
}

const char *frit_file_metadata(const frit_file *file, const char *key) {
    return file && key ? find_item(&file->catalogue.metadata, key) : NULL;
}

static const metadata_value *typed(const frit_file *file, const char *key) {
    return file && key ? find_item(&file->catalogue.typed_metadata, key) : NULL;
}

bool frit_file_metadata_is_json(const frit_file *file, const char *key) {
    const metadata_value *found = typed(file, key);
    return found && found->is_json;
}

double frit_file_metadata_number(const frit_file *file, const char *key, double otherwise) {
    const metadata_value *found = typed(file, key);
    return found && found->is_json && !found->items ? found->number : otherwise;
}

int64_t frit_file_metadata_count(const frit_file *file, const char *key) {
    const metadata_value *found = typed(file, key);
    return found && found->items ? found->count : -1;
}

const char *frit_file_metadata_item(const frit_file *file, const char *key, int64_t index,
                                    int64_t *length) {
    const metadata_value *found = typed(file, key);
    const metadata_value *item =
        found && index >= 0 && index < found->count ? &found->items[index] : NULL;
    if (length)
        *length = item ? item->length : 0;
    return item ? item->text : NULL;
}

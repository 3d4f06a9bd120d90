// The public functions for .npy files.
#include "tensor/frame/operation.h"
#include "tensor/io/contents.h"

#include <frit/file.h>

typedef struct npy_file {
    const char *path;
    contents contents;
    stored_array array;
} npy_file;

static void parse(arena *a, void *context) {
    npy_file *f = context;
    f->contents = contents_read(a, f->path);
    f->array = npy_parse(a, f->contents.bytes, f->contents.size);
}

static void parse_naming_path(arena *a, void *context) {
    const npy_file *f = context;
    frit_status status = arena_try(a, parse, context);
    if (status != FRIT_OK)
        arena_fail(a, status, "%s: %s", f->path, error_message());
}

frit_tensor frit_load_npy(const char *path) {
    OPERATION();
    REQUIRE(path, "the path is NULL");
    npy_file f = {.path = path};
    unlocked(parse_naming_path, &f);
    return contents_tensor(&f.contents, &f.array);
}

frit_status frit_save_npy(const char *path, frit_tensor t) {
    STATUS_OPERATION();
    text header = {.arena = operation_arena()};
    npy_print_header(&header, &dense_of(t)->layout.type);
    contents_save(path, &header, &t, 1);
    return FRIT_OK;
}

// The public functions that write files. Tensors are realized together, and then read out a piece
// at a time with the lock released, so saving needs little memory, works from any device, and holds
// up no other thread.
#include "base/integer.h"
#include "base/json.h"
#include "runtime/host/file.h"
#include "tensor/frame/operation.h"
#include "tensor/io/format.h"

#include <errno.h>
#include <frit/file.h>
#include <frit/realize.h>
#include <frit/view.h>

enum { PIECE_BYTES = 1 << 22 };

typedef struct request {
    arena *arena;
    const char *path;
    const file_format *format;
    saving saving;
    frit_tensor *tensors; // one for each array
    char *piece;
    int descriptor;
    frit_status status; // of the format's writer
} request;

// Splits along the first axis, and along the next if one row is too large.
static void put_tensor(const request *r, frit_tensor t) {
    int64_t bytes = frit_numel(t) * frit_element_size(t);
    if (bytes <= PIECE_BYTES) {
        arena_require(r->arena, frit_read(t, r->piece, frit_numel(t), frit_dtype_of(t)));
        writer_put(r->saving.writer, r->piece, bytes);
        return;
    }
    int64_t rows = frit_size(t, 0), step = max64(PIECE_BYTES / (bytes / rows), 1);
    for (int64_t row = 0; row < rows; row += step)
        put_tensor(r, step == 1 ? frit_select(t, 0, row)
                                : frit_narrow(t, 0, row, min64(step, rows - row)));
}

static void put_elements(const saving *s, const stored_array *array) {
    const request *r = s->context;
    put_tensor(r, r->tensors[array - s->catalogue.arrays.at]);
}

static void write_format(arena *a, void *context) {
    request *r = context;
    r->saving.writer = writer_new(a, r->path, r->descriptor);
    r->format->write(a, &r->saving);
}

static bool write_file(int descriptor, void *context) {
    request *r = context;
    r->descriptor = descriptor;
    r->status = arena_try(r->arena, write_format, r);
    errno = ECANCELED;
    return r->status == FRIT_OK;
}

static void realize_and_write(arena *a, void *context) {
    request *r = context;
    arena_require(a, frit_realize_all(r->tensors, r->saving.catalogue.arrays.count));
    int64_t largest = 0;
    vec_each (array, &r->saving.catalogue.arrays)
        largest = max64(largest, type_bytes(&array->type));
    r->piece = arena_alloc(a, min64(largest, PIECE_BYTES), 1);
    frit_scope views = frit_scope_begin();
    frit_status status = file_replace(r->path, write_file, r);
    frit_scope_end(views);
    arena_require(a, r->status != FRIT_OK ? r->status : status);
}

static const char *checked_string(const char *string, const char *what) {
    REQUIRE(string && is_utf8(string), "a %s is %s", what, string ? "not valid UTF-8" : "NULL");
    return string;
}

static catalogue catalogue_of(const frit_named *tensors, int count, const frit_save_options *o) {
    REQUIRE(count == 0 || (count > 0 && tensors), "expected a list of %d tensors", count);
    REQUIRE(o->metadata_count == 0 ||
                (o->metadata_count > 0 && o->metadata_keys && o->metadata_values),
            "expected lists of %d metadata keys and values", o->metadata_count);
    arena *a = operation_arena();
    catalogue c = {0};
    for (int i = 0; i < count; i++)
        vec_push(a, &c.arrays,
                 (stored_array){checked_string(tensors[i].name, "name"),
                                dense_of(tensors[i].tensor)->layout.type});
    for (int i = 0; i < o->metadata_count; i++)
        vec_push(a, &c.metadata,
                 (named_item){checked_string(o->metadata_keys[i], "metadata key"),
                              checked_string(o->metadata_values[i], "metadata value")});
    const char *twice = catalogue_sort(a, &c);
    REQUIRE(!twice, "the name \"%s\" is given twice", twice);
    return c;
}

static const file_format *checked_format(const char *path, const file_format *asked) {
    REQUIRE(path, "the path is NULL");
    return format_to_save(operation_arena(), path, asked);
}

static void save(const char *path, const file_format *asked, const frit_named *tensors, int count,
                 const frit_save_options *options) {
    request r = {operation_arena(), path, checked_format(path, asked)};
    REQUIRE(!options->compress || r.format->compresses, "a %s file cannot be compressed: use .npz",
            r.format->extension);
    r.saving = (saving){catalogue_of(tensors, count, options), options->compress,
                        .put_elements = put_elements, .context = &r};
    r.tensors = NEW_ARRAY(r.arena, frit_tensor, count);
    for (int i = 0; i < count; i++)
        r.tensors[i] = tensors[i].tensor;
    unlocked(realize_and_write, &r);
}

frit_status frit_save(const char *path, const frit_named *tensors, int count,
                      const frit_save_options *options) {
    STATUS_OPERATION();
    save(path, NULL, tensors, count, options ? options : &(frit_save_options){0});
    return FRIT_OK;
}

frit_status frit_check_save_extension(const char *path) {
    STATUS_OPERATION();
    checked_format(path, NULL);
    return FRIT_OK;
}

frit_status frit_save_npy(const char *path, frit_tensor t) {
    STATUS_OPERATION();
    save(path, &npy_format, &(frit_named){"", t}, 1, &(frit_save_options){0});
    return FRIT_OK;
}

frit_status frit_save_safetensors(const char *path, const frit_named *tensors, int count,
                                  const char *const *metadata_keys,
                                  const char *const *metadata_values, int metadata_count) {
    STATUS_OPERATION();
    save(path, &safetensors_format, tensors, count,
         &(frit_save_options){metadata_keys, metadata_values, metadata_count});
    return FRIT_OK;
}

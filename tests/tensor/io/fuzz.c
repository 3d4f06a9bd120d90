// A libFuzzer target for the file readers; scripts/fuzz builds and runs it. A reader may refuse
// anything, but what it accepts must lie inside its file, and must be accepted again once it has
// been written out afresh.
#include "base/json.h"
#include "runtime/host/file.h"
#include "tensor/io/format.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

typedef struct trial {
    const uint8_t *data;
    size_t size;
    bool accepted;
} trial;

// Only for runtime/host/file.c to link: the real one would bring in the whole runtime.
int64_t clock_now(void) { return 0; }

static void require(bool condition) {
    if (!condition)
        abort();
}

// Its path is in the current folder, where an index finds its shards.
static contents *empty_file(arena *a) {
    contents *c = NEW(a, contents);
    *c = (contents){.path = "input", .descriptor = memfd_create("input", 0)};
    arena_close_later(a, c->descriptor);
    return c;
}

static catalogue read_back(arena *a, contents *c, const file_format **format) {
    c->size = lseek(c->descriptor, 0, SEEK_END);
    *format = format_of_contents(a, c, NULL);
    return format_read(a, *format, c);
}

static void read_elements(arena *a, const stored_array *array) {
    const stretch *s = &array->stretch;
    require(s->offset >= 0 && s->packed_bytes <= array->contents->size - s->offset);
    require(s->bytes >= type_bytes(&array->type));
    reader *r = reader_new(a, array->contents);
    reader_start(r, *s);
    reader_take(r, arena_alloc(a, s->bytes, 1), s->bytes);
}

static void put_zeros(const saving *s, const stored_array *array) {
    writer_put(s->writer, arena_alloc(s->context, type_bytes(&array->type), 1),
               type_bytes(&array->type));
}

static void read_and_write(arena *a, void *context) {
    trial *t = context;
    contents *original = empty_file(a), *copy = empty_file(a);
    require(write_all(original->descriptor, t->data, t->size));
    const file_format *format = NULL, *format_again = NULL;
    catalogue found = read_back(a, original, &format);
    saving s = {.catalogue.metadata = found.metadata,
                .compress = t->size % 2,
                .put_elements = put_zeros,
                .context = a};
    vec_each (array, &found.arrays) {
        require(find_item(&found.names, array->name) == array);
        if (array->unsupported || !is_utf8(array->name))
            continue;
        read_elements(a, array);
        vec_push(a, &s.catalogue.arrays, *array);
    }
    t->accepted = true;
    if (!format->write)
        return;
    s.writer = writer_new(a, copy->path, copy->descriptor);
    format->write(a, &s);
    catalogue again = read_back(a, copy, &format_again);
    require(format_again == format && again.arrays.count == s.catalogue.arrays.count &&
            again.metadata.count == found.metadata.count);
    vec_each (array, &s.catalogue.arrays) {
        const stored_array *same = find_item(&again.names, array->name);
        require(same && type_equal(&same->type, &array->type));
        read_elements(a, same);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    arena a = {0};
    trial t = {data, size};
    frit_status status = arena_try(&a, read_and_write, &t);
    require(t.accepted ? status == FRIT_OK
                       : status == FRIT_ERROR_FILE || status == FRIT_ERROR_LIMIT);
    arena_free(&a);
    return 0;
}

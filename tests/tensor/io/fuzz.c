// A libFuzzer target for the file readers; scripts/fuzz builds and runs it. A reader may refuse
// anything, but what it accepts must lie inside its file, and must be accepted again once it has
// been written out afresh.
#include "base/integer.h"
#include "base/json.h"
#include "runtime/host/file.h"
#include "tensor/io/format.h"
#include "tensor/io/gguf_blocks.h"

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

// Each part has memory of exactly its size, so that the sanitizer sees any overrun.
static void read_blocks(arena *a, const stored_array *array) {
    const block_format *f = &array->blocks->format;
    int64_t columns = array->type.dims[array->type.rank - 1], count = type_count(&array->type);
    if (!count)
        return;
    int64_t rows = count / columns, padded = round_up(rows, INTERLEAVED_ROWS) * columns;
    const char *bytes =
        contents_copy(a, array->contents, array->stretch.offset, array->stretch.bytes);
    int items = 1 + f->has_offset;
    void *parts[BLOCK_PARTS] = {malloc(padded * f->bits / 8), malloc(padded / f->span * items * 2),
                                f->group ? malloc(padded / f->group * items) : NULL};
    for (int64_t row = 0; row < rows; row++)
        gguf_place_row(array->blocks, (const uint8_t *)bytes + array->stretch.bytes / rows * row,
                       row, columns, parts);
    for (int part = 0; part < BLOCK_PARTS; part++)
        free(parts[part]);
}

static void read_elements(arena *a, const stored_array *array) {
    const stretch *s = &array->stretch;
    require(s->offset >= 0 && s->packed_bytes <= array->contents->size - s->offset);
    if (array->blocks) {
        read_blocks(a, array);
        return;
    }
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

// A large file is mapped, and its arrays are used where they lie if a kernel could read them there.
// The others are copied a piece at a time, and the pages behind each piece are let go, so that a
// file's data is never resident twice.
#include "tensor/io/contents.h"

#include "base/integer.h"
#include "runtime/host/file.h"
#include "tensor/realize/result.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    WORTH_MAPPING = 1 << 16, // a process may have only so many mappings
    READ_BYTES = 1 << 16,
    PIECE_BYTES = 1 << 20,
};

typedef struct mapping {
    void *start;
    size_t size;
} mapping;

static void unmap(void *context) {
    mapping *m = context;
    munmap(m->start, m->size);
    free(m);
}

static void release_buffer(void *b) { buffer_release(b); }

// NULL if the file cannot be mapped.
static buffer *map_file(int descriptor, int64_t size) {
    mapping *m = malloc(sizeof *m);
    void *start = m ? mmap(NULL, size, PROT_READ, MAP_PRIVATE, descriptor, 0) : MAP_FAILED;
    if (start == MAP_FAILED) {
        free(m);
        return NULL;
    }
    *m = (mapping){start, size};
    buffer *b = NULL;
    if (buffer_wrap((device){DEVICE_CPU, 0}, start, size, unmap, m, &b) != FRIT_OK)
        unmap(m);
    return b;
}

static contents read_to_end(arena *a, int descriptor) {
    text all = {.arena = a};
    char *piece = arena_alloc(a, READ_BYTES, 1);
    for (ssize_t count = 0; (count = read(descriptor, piece, READ_BYTES)) != 0;) {
        if (count < 0 && errno != EINTR)
            arena_fail(a, FRIT_ERROR_FILE, "cannot read the file: %m");
        text_append(&all, piece, max64(count, 0));
    }
    return (contents){.bytes = text_string(&all), .size = (int64_t)all.length};
}

typedef struct opening {
    int descriptor;
    contents result;
} opening;

static void read_descriptor(arena *a, void *context) {
    opening *o = context;
    struct stat about;
    if (fstat(o->descriptor, &about) != 0 || !(S_ISREG(about.st_mode) || S_ISFIFO(about.st_mode)))
        arena_fail(a, FRIT_ERROR_FILE, "it is a directory or a device, not a file");
    buffer *b = about.st_size >= WORTH_MAPPING ? map_file(o->descriptor, about.st_size) : NULL;
    if (b)
        arena_defer(a, release_buffer, b);
    o->result = b ? (contents){b->data, b->bytes, b} : read_to_end(a, o->descriptor);
}

contents contents_read(arena *a, const char *path) {
    opening o = {.descriptor = open(path, O_RDONLY | O_CLOEXEC)};
    if (o.descriptor < 0)
        arena_fail(a, FRIT_ERROR_FILE, "cannot open the file: %m");
    frit_status status = arena_try(a, read_descriptor, &o);
    close(o.descriptor);
    arena_require(a, status);
    return o.result;
}

// Kernels need little-endian numbers, and bools that are 0 or 1.
static bool needs_mending(const stored_array *array, const char *data) {
    if (array->type.dtype != FRIT_BOOL)
        return array->big_endian && dtype_size(array->type.dtype) > 1;
    char bits = 0;
    for (int64_t i = 0; i < array->bytes; i++)
        bits |= data[i];
    return bits & ~1;
}

static const char *mend(frit_dtype dtype, char *to, const char *from, int64_t bytes) {
    int64_t last = dtype_size(dtype) - 1;
    for (int64_t i = 0; i < bytes; i++)
        to[i] = (char)(dtype == FRIT_BOOL ? from[i] != 0 : from[i ^ last]);
    return to;
}

static void forget_pages(const char *start, int64_t bytes) {
    uintptr_t before = (uintptr_t)start % (uintptr_t)sysconf(_SC_PAGESIZE);
    madvise((char *)start - before, before + bytes, MADV_DONTNEED);
}

typedef struct loading {
    const contents *contents;
    const stored_array *array;
    device device;
    buffer *result; // the arena's
} loading;

static void copy_array(arena *a, const loading *l, bool mending) {
    const stored_array *array = l->array;
    char *mended = mending ? arena_alloc(a, min64(array->bytes, PIECE_BYTES), 1) : NULL;
    for (int64_t done = 0; done < array->bytes; done += PIECE_BYTES) {
        const char *piece = l->contents->bytes + array->offset + done;
        int64_t bytes = min64(array->bytes - done, PIECE_BYTES);
        arena_require(
            a, device_copy(l->device, (char *)l->result->data + done, (device){DEVICE_CPU, 0},
                           mending ? mend(array->type.dtype, mended, piece, bytes) : piece, bytes));
        if (l->contents->mapping)
            forget_pages(piece, bytes);
    }
}

static void load_array(arena *a, void *context) {
    loading *l = context;
    const stored_array *array = l->array;
    buffer *file = l->contents->mapping;
    const char *data = l->contents->bytes + array->offset;
    bool mending = needs_mending(array, data);
    bool in_place = file && !mending && l->device.kind != DEVICE_CUDA &&
                    array->offset % dtype_size(array->type.dtype) == 0;
    arena_require(a, in_place ? buffer_wrap(l->device, (void *)data, array->bytes, release_buffer,
                                            file, &l->result)
                              : buffer_new(l->device, array->bytes, &l->result));
    if (in_place)
        buffer_retain(file);
    arena_defer(a, release_buffer, l->result);
    if (!in_place)
        copy_array(a, l, mending);
}

// A column-major array is the transpose of a row-major one.
static void reverse(int64_t *values, int count) {
    for (int low = 0, high = count - 1; low < high; low++, high--) {
        int64_t value = values[low];
        values[low] = values[high];
        values[high] = value;
    }
}

frit_tensor contents_tensor(const contents *c, const stored_array *array) {
    loading l = {.contents = c, .array = array, .device = operation_device()};
    unlocked(load_array, &l);
    type stored = array->type;
    if (array->column_major)
        reverse(stored.dims, stored.rank);
    tensor t = *tensor_new(record_buffer(&stored, buffer_retain(l.result)));
    if (array->column_major) {
        t.layout.type = array->type;
        reverse(t.layout.strides, stored.rank);
    }
    return publish(&t);
}

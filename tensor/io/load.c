// An array is read straight into its tensor's memory, or for a GPU through one small piece of host
// memory, so its data is resident once. If the caller asks, and a kernel could read the array where
// it lies in the file, it is mapped instead.
#include "tensor/io/load.h"

#include "base/integer.h"
#include "runtime/cpu/parallel.h"
#include "tensor/io/load_blocks.h"
#include "tensor/realize/result.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    WORTH_MAPPING = 1 << 16, // a process may have only so many mappings
    PIECE_BYTES = 1 << 21,   // a huge page
};

typedef struct loading {
    const stored_array *array;
    bool may_map;
    device device;
    buffer *result; // the arena's
} loading;

static void release_buffer(void *b) { buffer_release(b); }

static int64_t header_bytes(const stored_array *array) {
    return array->stretch.bytes - type_bytes(&array->type);
}

// Kernels need little-endian numbers, and bools that are 0 or 1.
static bool needs_mending(const stored_array *array) {
    frit_dtype dtype = array->type.dtype;
    return dtype == FRIT_BOOL || (array->big_endian && dtype_size(dtype) > 1);
}

static void mend(frit_dtype dtype, char *data, int64_t bytes) {
    int64_t last = dtype_size(dtype) - 1;
    for (int64_t i = 0; i < bytes; i++) {
        char byte = data[i];
        if (dtype == FRIT_BOOL) {
            data[i] = (char)(byte != 0);
        } else if (i < (i ^ last)) {
            data[i] = data[i ^ last];
            data[i ^ last] = byte;
        }
    }
}

// Most of the time of reading goes on getting and clearing pages, which threads can share.
typedef struct shared_read {
    int descriptor;
    int64_t offset, bytes;
    char *to;
    atomic_bool incomplete;
} shared_read;

static void read_pieces(void *context, int64_t first, int64_t end, int thread) {
    (void)thread;
    shared_read *s = context;
    for (int64_t at = first * PIECE_BYTES; at < end * PIECE_BYTES; at += PIECE_BYTES) {
        int64_t count = min64(s->bytes - at, PIECE_BYTES);
        if (pread(s->descriptor, s->to + at, count, s->offset + at) != count)
            s->incomplete = true;
    }
}

// False if the array has to go through a reader, which also describes any failure.
static bool read_in_parallel(const loading *l) {
    const stored_array *array = l->array;
    shared_read s = {array->contents->descriptor, array->stretch.offset + header_bytes(array),
                     l->result->bytes, l->result->data};
    if (s.bytes <= PIECE_BYTES || l->device.kind == DEVICE_CUDA || needs_mending(array) ||
        array->stretch.packing != PACKING_NONE)
        return false;
    parallel_for(parallel_threads(), ceil_div(s.bytes, PIECE_BYTES), false, read_pieces, &s);
    return !s.incomplete;
}

static void read_array(arena *a, loading *l) {
    const stored_array *array = l->array;
    int64_t bytes = type_bytes(&array->type);
    arena_require(a, buffer_new(l->device, bytes, &l->result));
    arena_defer(a, release_buffer, l->result);
    if (read_in_parallel(l))
        return;
    reader *r = reader_new(a, array->contents);
    reader_start(r, array->stretch);
    reader_take(r, arena_alloc(a, header_bytes(array), 1), header_bytes(array));
    char *staging =
        l->device.kind == DEVICE_CUDA ? arena_alloc(a, min64(bytes, PIECE_BYTES), 1) : NULL;
    for (int64_t done = 0; done < bytes; done += PIECE_BYTES) {
        char *target = (char *)l->result->data + done, *piece = staging ? staging : target;
        int64_t count = min64(bytes - done, PIECE_BYTES);
        reader_take(r, piece, count);
        if (needs_mending(array))
            mend(dtype_of_parts(array->type.dtype), piece, count);
        if (staging)
            arena_require(a,
                          device_copy(l->device, target, (device){DEVICE_CPU, 0}, staging, count));
    }
}

typedef struct mapping {
    char *start;
    size_t size;
} mapping;

static void unmap(void *context) {
    mapping *m = context;
    munmap(m->start, m->size);
    free(m);
}

// False if the array has to be read.
static bool map_array(arena *a, loading *l) {
    const stored_array *array = l->array;
    int64_t bytes = type_bytes(&array->type), offset = array->stretch.offset + header_bytes(array);
    if (bytes < WORTH_MAPPING || l->device.kind == DEVICE_CUDA || needs_mending(array) ||
        array->stretch.packing == PACKING_DEFLATED || offset % dtype_size(array->type.dtype))
        return false;
    int64_t before = offset % sysconf(_SC_PAGESIZE);
    mapping *m = malloc(sizeof *m);
    if (!m)
        arena_require(a, fail_memory());
    m->size = before + bytes;
    m->start =
        mmap(NULL, m->size, PROT_READ, MAP_PRIVATE, array->contents->descriptor, offset - before);
    if (m->start == MAP_FAILED) {
        free(m);
        return false;
    }
    frit_status status = buffer_wrap(l->device, m->start + before, bytes, unmap, m, &l->result);
    if (status != FRIT_OK)
        unmap(m);
    arena_require(a, status);
    arena_defer(a, release_buffer, l->result);
    return true;
}

static void fill(arena *a, void *context) {
    loading *l = context;
    if (!l->may_map || !map_array(a, l))
        read_array(a, l);
    contents_require_unchanged(a, l->array->contents);
}

static void fill_naming_path(arena *a, void *context) {
    const stored_array *array = ((loading *)context)->array;
    const char *path = array->contents->path;
    concerning(a, *array->name ? arena_printf(a, "%s: tensor \"%s\"", path, array->name) : path,
               fill, context);
}

// A column-major array is the transpose of a row-major one.
static void reverse(int64_t *values, int count) {
    for (int low = 0, high = count - 1; low < high; low++, high--) {
        int64_t value = values[low];
        values[low] = values[high];
        values[high] = value;
    }
}

frit_tensor load_array(const stored_array *array, bool may_map) {
    if (array->blocks)
        return load_blocks(array);
    loading l = {array, may_map, operation_device()};
    unlocked(fill_naming_path, &l);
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

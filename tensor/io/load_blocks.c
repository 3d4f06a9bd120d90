// Threads read a few tiles of rows at a time, and rearrange them into the tensor's parts. So the
// file's own layout is never resident, and such a tensor cannot be mapped.
#include "tensor/io/load_blocks.h"

#include "base/integer.h"
#include "runtime/cpu/parallel.h"
#include "tensor/io/gguf_blocks.h"
#include "tensor/realize/result.h"
#include "tensor/storage/packed.h"

#include <string.h>
#include <unistd.h>

enum { PIECE_BYTES = 1 << 17 };

typedef struct block_loading {
    const stored_array *array;
    device device;
    type types[BLOCK_PARTS]; // of rank 0 for a part that the format lacks
    buffer *buffers[BLOCK_PARTS];
    void *parts[BLOCK_PARTS]; // on the host
    int64_t rows, columns, row_bytes, piece_rows;
    uint8_t *pieces; // one for each thread
    atomic_bool incomplete;
} block_loading;

static void place_pieces(void *context, int64_t first, int64_t end, int thread) {
    block_loading *l = context;
    const stored_array *array = l->array;
    uint8_t *piece = l->pieces + thread * l->piece_rows * l->row_bytes;
    for (int64_t row = first * l->piece_rows; row < end * l->piece_rows; row += l->piece_rows) {
        int64_t count = min64(l->rows - row, l->piece_rows), bytes = count * l->row_bytes;
        int64_t offset = array->stretch.offset + row * l->row_bytes;
        if (pread(array->contents->descriptor, piece, bytes, offset) != bytes)
            l->incomplete = true;
        for (int64_t i = 0; i < count; i++)
            gguf_place_row(array->blocks, piece + i * l->row_bytes, row + i, l->columns, l->parts);
    }
}

static void release_buffer(void *b) { buffer_release(b); }

// Only the last tile has rows that nothing writes.
static void make_part(arena *a, block_loading *l, int part) {
    int64_t bytes = type_bytes(&l->types[part]), tile = bytes / l->types[part].dims[0];
    arena_require(a, buffer_new(l->device, bytes, &l->buffers[part]));
    arena_defer(a, release_buffer, l->buffers[part]);
    l->parts[part] = device_is_host(l->device) ? l->buffers[part]->data : arena_alloc(a, bytes, 1);
    memset((char *)l->parts[part] + bytes - tile, 0, tile);
}

static void fill_parts(arena *a, void *context) {
    block_loading *l = context;
    for (int part = 0; part < BLOCK_PARTS; part++)
        if (l->types[part].rank)
            make_part(a, l, part);
    l->piece_rows = min64(round_up(PIECE_BYTES / l->row_bytes + 1, INTERLEAVED_ROWS), l->rows);
    int64_t pieces = ceil_div(l->rows, l->piece_rows);
    int threads = (int)min64(parallel_threads(), pieces);
    l->pieces = arena_alloc(a, threads * l->piece_rows, l->row_bytes);
    parallel_for(threads, pieces, false, place_pieces, l);
    contents_require_unchanged(a, l->array->contents);
    if (l->incomplete)
        MALFORMED(a, "cannot read the file");
    for (int part = 0; part < BLOCK_PARTS && !device_is_host(l->device); part++)
        if (l->buffers[part])
            arena_require(a, device_copy(l->device, l->buffers[part]->data, HOST, l->parts[part],
                                         type_bytes(&l->types[part])));
}

static void fill_naming_path(arena *a, void *context) {
    const stored_array *array = ((block_loading *)context)->array;
    concerning(a, arena_printf(a, "%s: tensor \"%s\"", array->contents->path, array->name),
               fill_parts, context);
}

frit_tensor load_blocks(const stored_array *array) {
    const type *t = &array->type;
    if (!type_count(t))
        return result(record_const(t, (scalar){0}));
    packed p = {array->blocks->format, *t};
    block_loading l = {array, operation_device(), .rows = matrix_rows(t),
                       .columns = t->dims[t->rank - 1]};
    l.row_bytes = array->stretch.bytes / l.rows;
    l.types[PART_LEVELS] = part_type(&p.format, t, PART_LEVELS, FRIT_I32);
    l.types[PART_SCALES] = part_type(&p.format, t, PART_SCALES, FRIT_F16);
    if (p.format.group)
        l.types[PART_FACTORS] = part_type(&p.format, t, PART_FACTORS, FRIT_I8);
    unlocked(fill_naming_path, &l);
    for (int part = 0; part < BLOCK_PARTS; part++)
        if (l.buffers[part])
            p.parts[part] = record_buffer(&l.types[part], buffer_retain(l.buffers[part]));
    return publish(tensor_new_packed(&p));
}

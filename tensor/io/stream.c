// zlib does the compressing and the checksums. Only one piece of packed bytes is held at a time.
#include "tensor/io/stream.h"

#include "base/integer.h"
#include "runtime/host/file.h"

#include <unistd.h>

#define ZLIB_CONST
#include <zlib.h>

enum {
    PACKED_BYTES = 1 << 16,
    STEP_BYTES = 1 << 20, // checksummed while they are in the cache
    RAW_DEFLATE = -MAX_WBITS,
    USUAL_MEMORY_LEVEL = 8,
};

// zlib's state lives in the arena, so there is nothing to undo after a failure.
static void *allocate(void *a, uInt count, uInt size) { return arena_alloc(a, count, size); }
static void keep(void *a, void *memory) { (void)a, (void)memory; }

static z_stream zlib_in(arena *a) {
    return (z_stream){.zalloc = allocate, .zfree = keep, .opaque = a};
}

static void require_zlib(arena *a, int status) {
    if (status != Z_OK)
        arena_fail(a, FRIT_ERROR_INTERNAL, "zlib failed: %s", zError(status));
}

struct reader {
    arena *arena;
    const contents *contents;
    stretch left; // what has not been read
    uint32_t checksum;
    z_stream zlib;
    Bytef *packed; // NULL until something is compressed
};

reader *reader_new(arena *a, const contents *c) {
    return arena_copy(a, &(reader){.arena = a, .contents = c, .zlib = zlib_in(a)}, 1,
                      sizeof(reader));
}

void reader_start(reader *r, stretch s) {
    r->left = s;
    r->checksum = 0;
    if (s.packing != PACKING_DEFLATED)
        return;
    if (!r->packed) {
        r->packed = arena_alloc(r->arena, PACKED_BYTES, 1);
        require_zlib(r->arena, inflateInit2(&r->zlib, RAW_DEFLATE));
    }
    require_zlib(r->arena, inflateReset(&r->zlib));
    r->zlib.avail_in = 0;
}

static void take_packed(reader *r, void *to, int64_t bytes) {
    contents_read(r->arena, r->contents, r->left.offset, to, bytes);
    r->left.offset += bytes;
    r->left.packed_bytes -= bytes;
}

static void take_inflated(reader *r, Bytef *to, int64_t bytes) {
    z_stream *z = &r->zlib;
    z->next_out = to;
    for (z->avail_out = bytes; z->avail_out;) {
        if (!z->avail_in) {
            z->next_in = r->packed;
            z->avail_in = min64(r->left.packed_bytes, PACKED_BYTES);
            take_packed(r, r->packed, z->avail_in);
        }
        int status = inflate(z, Z_NO_FLUSH);
        if (status != Z_OK && (status != Z_STREAM_END || z->avail_out))
            MALFORMED(r->arena, "the compressed data is damaged: %s",
                      z->msg ? z->msg : "it ends too soon");
    }
}

void reader_take(reader *r, void *to, int64_t bytes) {
    if (bytes > r->left.bytes)
        MALFORMED(r->arena, "the file is truncated");
    r->left.bytes -= bytes;
    if (r->left.packing == PACKING_NONE) {
        take_packed(r, to, bytes);
        return;
    }
    for (int64_t done = 0; done < bytes; done += STEP_BYTES) {
        Bytef *step = (Bytef *)to + done;
        int64_t count = min64(bytes - done, STEP_BYTES);
        if (r->left.packing == PACKING_DEFLATED)
            take_inflated(r, step, count);
        else
            take_packed(r, step, count);
        r->checksum = crc32(r->checksum, step, count);
    }
    if (!r->left.bytes && r->checksum != r->left.checksum)
        MALFORMED(r->arena, "the data is damaged: its checksum does not match");
}

struct writer {
    arena *arena;
    const char *path;
    int descriptor;
    int64_t position;
    stretch current;
    z_stream zlib;
    Bytef *packed; // NULL until something is compressed
};

writer *writer_new(arena *a, const char *path, int descriptor) {
    return arena_copy(a, &(writer){a, path, descriptor, .zlib = zlib_in(a)}, 1, sizeof(writer));
}

int64_t writer_position(const writer *w) { return w->position; }

static void require_written(const writer *w, bool written) {
    if (!written)
        arena_fail(w->arena, FRIT_ERROR_FILE, "cannot write %s: %m", w->path);
}

static void put_packed(writer *w, const void *bytes, int64_t count) {
    require_written(w, write_all(w->descriptor, bytes, count));
    w->position += count;
}

static void put_deflated(writer *w, const Bytef *bytes, int64_t count, int flush) {
    z_stream *z = &w->zlib;
    z->next_in = bytes;
    z->avail_in = count;
    do {
        z->next_out = w->packed;
        z->avail_out = PACKED_BYTES;
        (void)deflate(z, flush); // It has all the memory that it needs, and cannot fail.
        put_packed(w, w->packed, PACKED_BYTES - z->avail_out);
    } while (!z->avail_out);
}

void writer_put(writer *w, const void *bytes, int64_t count) {
    w->current.bytes += count;
    for (int64_t done = 0; done < count; done += STEP_BYTES) {
        const Bytef *step = (const Bytef *)bytes + done;
        int64_t size = min64(count - done, STEP_BYTES);
        if (w->current.packing != PACKING_NONE)
            w->current.checksum = crc32(w->current.checksum, step, size);
        if (w->current.packing == PACKING_DEFLATED)
            put_deflated(w, step, size, Z_NO_FLUSH);
        else
            put_packed(w, step, size);
    }
}

void writer_put_text(writer *w, const text *t) { writer_put(w, t->data, (int64_t)t->length); }

void writer_start(writer *w, packing how) {
    w->current = (stretch){.offset = w->position, .packing = how};
    if (how != PACKING_DEFLATED)
        return;
    if (!w->packed) {
        w->packed = arena_alloc(w->arena, PACKED_BYTES, 1);
        require_zlib(w->arena, deflateInit2(&w->zlib, Z_DEFAULT_COMPRESSION, Z_DEFLATED,
                                            RAW_DEFLATE, USUAL_MEMORY_LEVEL, Z_DEFAULT_STRATEGY));
    }
    require_zlib(w->arena, deflateReset(&w->zlib));
}

stretch writer_finish(writer *w) {
    if (w->current.packing == PACKING_DEFLATED)
        put_deflated(w, NULL, 0, Z_FINISH);
    stretch written = w->current;
    written.packed_bytes = w->position - written.offset;
    w->current.packing = PACKING_NONE;
    return written;
}

void writer_amend(writer *w, int64_t offset, const text *t) {
    require_written(w, lseek(w->descriptor, offset, SEEK_SET) >= 0 &&
                           write_all(w->descriptor, t->data, t->length) &&
                           lseek(w->descriptor, w->position, SEEK_SET) >= 0);
}

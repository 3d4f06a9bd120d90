// Bytes on their way from or to a file, which inside an archive may be compressed and checksummed.
// Everything runs inside arena_try.
#pragma once

#include "tensor/io/contents.h"

typedef enum packing {
    PACKING_NONE,
    PACKING_CHECKED,  // as they are, with a CRC-32
    PACKING_DEFLATED, // compressed, with a CRC-32
} packing;

// A stretch of a file.
typedef struct stretch {
    int64_t offset, packed_bytes; // in the file
    int64_t bytes;                // once unpacked
    packing packing;
    uint32_t checksum;
} stretch;

static inline stretch plain_stretch(int64_t offset, int64_t bytes) {
    return (stretch){offset, bytes, bytes};
}

// Reads stretches of one file, one after another. It lasts as long as the arena.
typedef struct reader reader;

reader *reader_new(arena *a, const contents *c);
void reader_start(reader *r, stretch s);
// Taking the last byte of the stretch checks its checksum.
void reader_take(reader *r, void *to, int64_t bytes);

// Writes a file from its start. It lasts as long as the arena.
typedef struct writer writer;

writer *writer_new(arena *a, const char *path, int descriptor);
int64_t writer_position(const writer *w);
void writer_put(writer *w, const void *bytes, int64_t count);
void writer_put_text(writer *w, const text *t);
// Packs what is put between these two.
void writer_start(writer *w, packing how);
stretch writer_finish(writer *w);
// Writes over bytes that were put earlier.
void writer_amend(writer *w, int64_t offset, const text *t);

// What the programs that export_test.c writes have in common: arrays that are files.
#pragma once

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define EXPECT(condition)                                                                          \
    ((condition) ? (void)0 : (fputs("failed: " #condition "\n", stderr), _Exit(1)))

enum { MOST_BLOCKS = 128, FENCE_BYTES = 256, FILLER = 0xfb };

static struct block {
    const char *path; // where it is saved, if anywhere
    unsigned char *data;
    size_t bytes;
} blocks[MOST_BLOCKS];
static int block_count;

static void save_blocks(void) {
    for (const struct block *b = blocks; b < blocks + block_count; b++) {
        for (int i = 0; i < FENCE_BYTES; i++)
            EXPECT(b->data[b->bytes + i] == FILLER);
        FILE *file = b->path ? fopen(b->path, "wb") : NULL;
        EXPECT(!b->path || (file && fwrite(b->data, 1, b->bytes, file) == b->bytes));
    }
}

// Memory full of rubbish, which is checked for overruns and saved when the program ends.
static inline void *output(const char *path, size_t bytes) {
    unsigned char *data = malloc(bytes + FENCE_BYTES);
    EXPECT(data && block_count < MOST_BLOCKS && (block_count || atexit(save_blocks) == 0));
    blocks[block_count++] = (struct block){path, data, bytes};
    return memset(data, FILLER, bytes + FENCE_BYTES);
}

// At an odd address, which a workspace may have.
static inline void *workspace(size_t bytes) { return (char *)output(NULL, bytes + 1) + 1; }

static inline void *input(const char *path) {
    FILE *file = fopen(path, "rb");
    EXPECT(file && fseek(file, 0, SEEK_END) == 0);
    size_t bytes = (size_t)ftell(file);
    void *data = output(NULL, bytes);
    EXPECT(fseek(file, 0, SEEK_SET) == 0 && fread(data, 1, bytes, file) == bytes && !fclose(file));
    return data;
}

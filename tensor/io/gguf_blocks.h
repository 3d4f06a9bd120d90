// The types of GGUF's tensors, and how the quantised ones are rearranged into frit's own layout.
#pragma once

#include "ir/graph/type.h"
#include "tensor/storage/block_format.h"

struct file_block;

typedef struct gguf_type {
    const char *name;
    int bytes; // of an element or a block, or 0 if frit cannot hold the type
    frit_dtype dtype;
    // Of a quantised type, whose blocks have `format.span` weights:
    block_format format;
    void (*read)(const uint8_t *bytes, struct file_block *b);
} gguf_type;

// NULL if the number is unknown.
const gguf_type *gguf_type_numbered(uint64_t number);

// Writes a row, from its blocks in the file, into the parts of a matrix. Those start as zeros.
void gguf_place_row(const gguf_type *t, const uint8_t *blocks, int64_t row, int64_t columns,
                    void *const parts[BLOCK_PARTS]);

// How a quantised matrix lies in memory. Each weight is a small unsigned integer, its level, and
//
//     weight = (scale * factor) * (level - zero) + (offset scale * offset factor)
//
// in f32, without the terms that its format lacks. Every format has this one layout, whatever the
// file's was.
//
// Sixteen rows are interleaved, so that a vector's lanes read one row each. A product then needs no
// sum across lanes, and decodes a scale for all its rows at once. The last rows are padded with
// zeros.
//
// Four consecutive levels of a row are a quad, and are the four bytes of a 32-bit word. Narrower
// levels share a word: of the 8 quads in a block of 32, with `width` bits each, quad q is in word
// q % width, shifted left by width * (q / width). Levels of 3, 5 or 6 bits are two such planes.
#pragma once

#include "ir/graph/decoding.h"

// Each is [rows / 16][runs of a row][items of a run][16].
typedef enum block_part {
    PART_LEVELS,  // i32; a run is a block, and has a word for each bit
    PART_SCALES,  // floats; a run is `span` weights, and has a scale and perhaps the offset's
    PART_FACTORS, // i8; a run is `group` weights, and has a factor and perhaps the offset's
    PART_ZEROS,   // floats, if each span has a zero of its own
    BLOCK_PARTS
} block_part;

typedef struct block_format {
    const char *name;
    int bits;
    int zero;
    int span, group; // weights; `group` is 0 if there are no factors
    bool has_offset;
} block_format;

// The width of the first plane. The second has the other bits.
static inline int low_bits(const block_format *f) { return 1 << (31 - __builtin_clz(f->bits)); }
// A quad whose every level has this many low bits set.
static inline uint32_t quad_mask(int bits) { return 0x01010101U * ((1U << bits) - 1); }

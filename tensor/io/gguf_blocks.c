// Each quantised type is a few lines that take one block apart, four levels at a time. No number
// changes on the way to frit's layout, so the weights are exactly the file's.
#include "tensor/io/gguf_blocks.h"

#include "base/integer.h"

#include <string.h>

enum { LARGE_BLOCK = 256, LARGE_QUADS = LARGE_BLOCK / QUAD_LEVELS, MOST_GROUPS = 16 };

typedef struct file_block {
    uint32_t quads[LARGE_QUADS];
    uint16_t scales[2]; // f16: the levels' and the offset's
    int8_t factors[MOST_GROUPS][2];
} file_block;

static uint16_t half_at(const uint8_t *bytes) { return (uint16_t)(bytes[0] | bytes[1] << 8); }
// The K types subtract their offset.
static uint16_t negated_half_at(const uint8_t *bytes) { return half_at(bytes) ^ 0x8000; }

// Quad `q` of levels that are `width` bits wide. They fill the low bits of `run` bytes, then the
// next bits of those, and so on, before they go on to the next `run` bytes.
static inline uint32_t quad_at(const uint8_t *bytes, int q, int width, int run) {
    int level = q * QUAD_LEVELS, pass = level / run, passes = 8 / width;
    uint32_t word = 0;
    memcpy(&word, &bytes[pass / passes * run + level % run], sizeof word);
    return word >> pass % passes * width & quad_mask(width);
}

static void read_four_bits(const uint8_t *bytes, file_block *b) {
    for (int q = 0; q < BLOCK_QUADS; q++)
        b->quads[q] = quad_at(bytes, q, 4, 16);
}

// The fifth bits come first, in the order of their levels. The product spreads four of them out.
static void read_five_bits(const uint8_t *bytes, file_block *b) {
    read_four_bits(bytes + 4, b);
    for (int q = 0; q < BLOCK_QUADS; q++)
        b->quads[q] |= ((bytes[q / 2] >> q % 2 * 4 & 15) * 0x204081U & quad_mask(1)) << 4;
}

static void read_q4_0(const uint8_t *bytes, file_block *b) {
    b->scales[0] = half_at(bytes);
    read_four_bits(bytes + 2, b);
}

static void read_q4_1(const uint8_t *bytes, file_block *b) {
    b->scales[0] = half_at(bytes);
    b->scales[1] = half_at(bytes + 2);
    read_four_bits(bytes + 4, b);
}

static void read_q5_0(const uint8_t *bytes, file_block *b) {
    b->scales[0] = half_at(bytes);
    read_five_bits(bytes + 2, b);
}

static void read_q5_1(const uint8_t *bytes, file_block *b) {
    b->scales[0] = half_at(bytes);
    b->scales[1] = half_at(bytes + 2);
    read_five_bits(bytes + 4, b);
}

// The file's levels are signed.
static void read_q8_0(const uint8_t *bytes, file_block *b) {
    b->scales[0] = half_at(bytes);
    for (int q = 0; q < BLOCK_QUADS; q++)
        b->quads[q] = quad_at(bytes + 2, q, 8, 32) ^ 0x80808080U;
}

static void read_q2_k(const uint8_t *bytes, file_block *b) {
    for (int g = 0; g < 16; g++) {
        b->factors[g][0] = (int8_t)(bytes[g] & 15);
        b->factors[g][1] = (int8_t)(bytes[g] >> 4);
    }
    for (int q = 0; q < LARGE_QUADS; q++)
        b->quads[q] = quad_at(bytes + 16, q, 2, 32);
    b->scales[0] = half_at(bytes + 80);
    b->scales[1] = negated_half_at(bytes + 82);
}

static void read_q3_k(const uint8_t *bytes, file_block *b) {
    for (int q = 0; q < LARGE_QUADS; q++)
        b->quads[q] = quad_at(bytes + 32, q, 2, 32) | quad_at(bytes, q, 1, 32) << 2;
    for (int g = 0; g < 16; g++) {
        int low = bytes[96 + g % 8] >> g / 8 * 4 & 15, high = bytes[104 + g % 4] >> g / 4 * 2 & 3;
        b->factors[g][0] = (int8_t)((low | high << 4) - 32);
    }
    b->scales[0] = half_at(bytes + 108);
}

// Two scales, and then twelve bytes with two factors of 6 bits for each of 8 groups.
static void read_scales_and_factors(const uint8_t *bytes, file_block *b) {
    b->scales[0] = half_at(bytes);
    b->scales[1] = negated_half_at(bytes + 2);
    for (int g = 0; g < 4; g++)
        for (int item = 0; item < 2; item++) {
            int first = bytes[4 + 4 * item + g], rest = bytes[12 + g] >> 4 * item & 15;
            b->factors[g][item] = (int8_t)(first & 63);
            b->factors[g + 4][item] = (int8_t)(rest | first >> 6 << 4);
        }
}

static void read_q4_k(const uint8_t *bytes, file_block *b) {
    read_scales_and_factors(bytes, b);
    for (int q = 0; q < LARGE_QUADS; q++)
        b->quads[q] = quad_at(bytes + 16, q, 4, 32);
}

static void read_q5_k(const uint8_t *bytes, file_block *b) {
    read_scales_and_factors(bytes, b);
    for (int q = 0; q < LARGE_QUADS; q++)
        b->quads[q] = quad_at(bytes + 48, q, 4, 32) | quad_at(bytes + 16, q, 1, 32) << 4;
}

static void read_q6_k(const uint8_t *bytes, file_block *b) {
    for (int q = 0; q < LARGE_QUADS; q++)
        b->quads[q] = quad_at(bytes, q, 4, 64) | quad_at(bytes + 128, q, 2, 32) << 4;
    for (int g = 0; g < 16; g++)
        b->factors[g][0] = (int8_t)bytes[192 + g];
    b->scales[0] = half_at(bytes + 208);
}

// A format is its name, bits, zero, span and group, and whether it has an offset.
static const gguf_type types[] = {
    [0] = {"F32", 4, FRIT_F32},
    [1] = {"F16", 2, FRIT_F16},
    [2] = {"Q4_0", 18, FRIT_F32, {"q4_0", 4, 8, 32, 0, false}, read_q4_0},
    [3] = {"Q4_1", 20, FRIT_F32, {"q4_1", 4, 0, 32, 0, true}, read_q4_1},
    [6] = {"Q5_0", 22, FRIT_F32, {"q5_0", 5, 16, 32, 0, false}, read_q5_0},
    [7] = {"Q5_1", 24, FRIT_F32, {"q5_1", 5, 0, 32, 0, true}, read_q5_1},
    [8] = {"Q8_0", 34, FRIT_F32, {"q8_0", 8, 128, 32, 0, false}, read_q8_0},
    [9] = {"Q8_1"},
    [10] = {"Q2_K", 84, FRIT_F32, {"q2_k", 2, 0, 256, 16, true}, read_q2_k},
    [11] = {"Q3_K", 110, FRIT_F32, {"q3_k", 3, 4, 256, 16, false}, read_q3_k},
    [12] = {"Q4_K", 144, FRIT_F32, {"q4_k", 4, 0, 256, 32, true}, read_q4_k},
    [13] = {"Q5_K", 176, FRIT_F32, {"q5_k", 5, 0, 256, 32, true}, read_q5_k},
    [14] = {"Q6_K", 210, FRIT_F32, {"q6_k", 6, 32, 256, 16, false}, read_q6_k},
    [15] = {"Q8_K"},
    [16] = {"IQ2_XXS"},
    [17] = {"IQ2_XS"},
    [18] = {"IQ3_XXS"},
    [19] = {"IQ1_S"},
    [20] = {"IQ4_NL"},
    [21] = {"IQ3_S"},
    [22] = {"IQ2_S"},
    [23] = {"IQ4_XS"},
    [24] = {"I8", 1, FRIT_I8},
    [25] = {"I16", 2, FRIT_I16},
    [26] = {"I32", 4, FRIT_I32},
    [27] = {"I64", 8, FRIT_I64},
    [28] = {"F64", 8, FRIT_F64},
    [29] = {"IQ1_M"},
    [30] = {"BF16", 2, FRIT_BF16},
    [34] = {"TQ1_0"},
    [35] = {"TQ2_0"},
    [39] = {"MXFP4"},
    [40] = {"NVFP4"},
};

const gguf_type *gguf_type_numbered(uint64_t number) {
    return number < (uint64_t)COUNT_OF(types) && types[number].name ? &types[number] : NULL;
}

// Writes a block's plane of `width` bits, from bit `first` of each level, and returns the next
// word.
static uint32_t *place_plane(uint32_t *words, const uint32_t *quads, int first, int width) {
    for (int w = 0; w < width; w++, words += INTERLEAVED_ROWS) {
        uint32_t word = 0;
        for (int shift = 0; shift < 8; shift += width)
            word |= (quads[shift + w] >> first & quad_mask(width)) << shift;
        *words = word;
    }
    return words;
}

// Where a row starts in a part that has `items` for each `run` weights.
static int64_t row_start(int64_t row, int64_t columns, int run, int items) {
    int64_t lane = row % INTERLEAVED_ROWS;
    return (row - lane) * (columns / run) * items + lane;
}

void gguf_place_row(const gguf_type *t, const uint8_t *blocks, int64_t row, int64_t columns,
                    void *const parts[BLOCK_PARTS]) {
    const block_format *f = &t->format;
    int low = low_bits(f), items = 1 + f->has_offset, groups = f->group ? f->span / f->group : 0;
    uint32_t *words =
        (uint32_t *)parts[PART_LEVELS] + row_start(row, columns, BLOCK_LEVELS, f->bits);
    uint16_t *scales = parts[PART_SCALES];
    int8_t *factors = parts[PART_FACTORS];
    int64_t scale = row_start(row, columns, f->span, items);
    int64_t factor = groups ? row_start(row, columns, f->group, items) : 0;
    file_block b = {0};
    for (int64_t done = 0; done < columns; done += f->span, blocks += t->bytes) {
        t->read(blocks, &b);
        for (int q = 0; q < f->span / QUAD_LEVELS; q += BLOCK_QUADS) {
            words = place_plane(words, &b.quads[q], 0, low);
            words = place_plane(words, &b.quads[q], low, f->bits - low);
        }
        for (int item = 0; item < items; item++, scale += INTERLEAVED_ROWS)
            scales[scale] = b.scales[item];
        for (int g = 0; g < groups; g++)
            for (int item = 0; item < items; item++, factor += INTERLEAVED_ROWS)
                factors[factor] = b.factors[g][item];
    }
}

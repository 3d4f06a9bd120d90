// OP_RANDOM as integer expressions: Threefry-2x32, from Salmon and others, "Parallel random
// numbers: as easy as 1, 2, 3". A single key depends on no loop, so a kernel computes it once.
#include "passes/lower/lower.h"

typedef struct words {
    const expr *at[2];
} words;

static words split_words(pool *p, const expr *value) {
    const expr *high = x_within(value, 0, UINT32_MAX)
                           ? x_number(p, FRIT_I64, 0)
                           : x_binary(p, OP_SHR, value, x_number(p, FRIT_I64, 32));
    return (words){{x_cast(p, FRIT_I32, value), x_cast(p, FRIT_I32, high)}};
}

static words threefry(pool *p, words key, words x) {
    static const int rotations[8] = {13, 15, 26, 6, 17, 29, 16, 24};
    const expr *parity = x_binary(p, OP_XOR, key.at[0], key.at[1]);
    const expr *keys[3] = {key.at[0], key.at[1],
                           x_binary(p, OP_XOR, parity, x_number(p, FRIT_I32, 0x1BD11BDA))};
    for (int round = 0;; round++) {
        if (round % 4 == 0) {
            int turn = round / 4;
            const expr *second =
                x_binary(p, OP_ADD, keys[(turn + 1) % 3], x_number(p, FRIT_I32, turn));
            x.at[0] = x_binary(p, OP_ADD, x.at[0], keys[turn % 3]);
            x.at[1] = x_binary(p, OP_ADD, x.at[1], second);
        }
        if (round == 20)
            return x;
        x.at[0] = x_binary(p, OP_ADD, x.at[0], x.at[1]);
        x.at[1] = x_binary(p, OP_ROTATE, x.at[1], x_number(p, FRIT_I32, rotations[round % 8]));
        x.at[1] = x_binary(p, OP_XOR, x.at[1], x.at[0]);
    }
}

const expr *random_bits(pool *p, const expr *seed, const expr *counter, const expr *position) {
    words key = threefry(p, split_words(p, seed), split_words(p, counter));
    return threefry(p, key, split_words(p, position)).at[0];
}

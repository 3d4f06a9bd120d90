// Small integer arithmetic. Division rounds down, as it does in index expressions.
#pragma once

#include <stdint.h>

#define COUNT_OF(array) ((int)(sizeof(array) / sizeof((array)[0])))
#define BIT(n) ((uint64_t)1 << (n))

// Sets `bit` to the position of each set bit of `mask`, lowest first.
#define each_bit(bit, mask)                                                                        \
    for (int(bit) = next_bit((mask), 0); (bit) < 64; (bit) = next_bit((mask), (bit) + 1))

static inline int next_bit(uint64_t mask, int from) {
    return from < 64 && mask >> from ? from + __builtin_ctzll(mask >> from) : 64;
}

static inline int64_t min64(int64_t a, int64_t b) { return a < b ? a : b; }
static inline int64_t max64(int64_t a, int64_t b) { return a > b ? a : b; }
static inline int64_t abs64(int64_t a) { return a < 0 ? -a : a; }
static inline int64_t floor_div(int64_t a, int64_t b) { return a / b - (a % b && (a ^ b) < 0); }
static inline int64_t floor_mod(int64_t a, int64_t b) { return a - floor_div(a, b) * b; }
static inline int64_t ceil_div(int64_t a, int64_t b) { return -floor_div(-a, b); }
static inline int64_t round_up(int64_t a, int64_t b) { return ceil_div(a, b) * b; }

static inline int64_t gcd64(int64_t a, int64_t b) {
    while (b) {
        int64_t rest = a % b;
        a = b;
        b = rest;
    }
    return abs64(a);
}

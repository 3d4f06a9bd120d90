// A set is a bit set with its empty words left out: a binary trie of 64-bit words, in which every
// branch has two children. A union shares all that it can with its operands. So a running sum of n
// inputs takes n log n of memory, where plain bit sets or lists would take n squared.
#include "passes/sparsity/set.h"

#include "base/integer.h"
#include "base/map.h"

enum { CHUNK = 1024, REMEMBERED = 1024 };

// It covers 2^level words from `first`, which is a multiple of that. Level 0 is a leaf.
typedef struct trie {
    uint32_t first : 27, level : 5;
    uint32_t size;
    union {
        uint64_t bits;
        set halves[2];
    };
} trie;

typedef struct past_union {
    set a, b, result;
} past_union;

struct set_store {
    arena *arena;
    VEC(trie *) chunks;
    set count;
    past_union past[REMEMBERED]; // a dense layer unites the same two sets for each of its outputs
};

static const trie *trie_of(const set_store *s, set a) {
    return &s->chunks.at[a / CHUNK][a % CHUNK];
}

static set add(set_store *s, trie t) {
    if (s->count == UINT32_MAX)
        arena_fail(s->arena, FRIT_ERROR_LIMIT, "the function is too large to find its pattern");
    if (s->count % CHUNK == 0)
        vec_push(s->arena, &s->chunks, NEW_ARRAY(s->arena, trie, CHUNK));
    vec_last(&s->chunks)[s->count % CHUNK] = t;
    return s->count++;
}

set_store *set_store_new(arena *a) {
    set_store *s = NEW(a, set_store);
    s->arena = a;
    add(s, (trie){0});
    return s;
}

int set_size(const set_store *s, set a) { return (int)trie_of(s, a)->size; }

static set leaf(set_store *s, uint32_t word, uint64_t bits) {
    return add(s, (trie){word, 0, (uint32_t)__builtin_popcountll(bits), .bits = bits});
}

static set branch(set_store *s, uint32_t word, uint32_t level, set low, set high) {
    uint32_t size = trie_of(s, low)->size + trie_of(s, high)->size;
    return add(s, (trie){word >> level << level, level, size, .halves = {low, high}});
}

set set_of(set_store *s, int member) { return leaf(s, (uint32_t)member / 64, BIT(member % 64)); }

// The part of `a` in one half of `around`, which covers it.
static set half_of(const set_store *s, set a, const trie *around, uint32_t half) {
    const trie *t = trie_of(s, a);
    if (t->level == around->level)
        return t->halves[half];
    return ((uint32_t)t->first >> (around->level - 1) & 1) == half ? a : EMPTY_SET;
}

// NOLINTBEGIN(misc-no-recursion): a trie has at most 26 levels.
static set unite_within(set_store *s, set a, set b, const trie *around) {
    set low = set_union(s, half_of(s, a, around, 0), half_of(s, b, around, 0));
    set high = set_union(s, half_of(s, a, around, 1), half_of(s, b, around, 1));
    int size = set_size(s, low) + set_size(s, high);
    return size == set_size(s, a)   ? a
           : size == set_size(s, b) ? b
                                    : branch(s, around->first, around->level, low, high);
}

set set_union(set_store *s, set a, set b) {
    if (a == b || a == EMPTY_SET || b == EMPTY_SET)
        return a == EMPTY_SET ? b : a;
    const trie *x = trie_of(s, a), *y = trie_of(s, b), *larger = x->level >= y->level ? x : y;
    uint32_t apart = x->first ^ y->first;
    if (apart >> larger->level) {
        uint32_t level = 32 - (uint32_t)__builtin_clz(apart);
        return x->first < y->first ? branch(s, x->first, level, a, b)
                                   : branch(s, x->first, level, b, a);
    }
    if (larger->level == 0) {
        uint64_t bits = x->bits | y->bits;
        return bits == x->bits ? a : bits == y->bits ? b : leaf(s, x->first, bits);
    }
    past_union *past = &s->past[hash_mix(a, (uint64_t)b << 32) >> 32 & (REMEMBERED - 1)];
    if (past->a != a || past->b != b) {
        set result = unite_within(s, a, b, larger);
        *past = (past_union){a, b, result};
    }
    return past->result;
}

int *set_list(const set_store *s, set a, int *members) {
    const trie *t = trie_of(s, a);
    if (t->level)
        return set_list(s, t->halves[1], set_list(s, t->halves[0], members));
    for (uint64_t bits = t->bits; bits; bits &= bits - 1)
        *members++ = (int)t->first * 64 + __builtin_ctzll(bits);
    return members;
}
// NOLINTEND(misc-no-recursion)

// What an entry point makes sure of before it starts, in C or C++.

struct argument_extent {
    const void *start;
    uint64_t bytes;
};

// Whether one of the first `written` of them overlaps any other.
static inline int extents_overlap(const struct argument_extent *all, int written, int count) {
    int overlap = 0;
    for (int i = 0; i < written; i++) {
        for (int j = i + 1; j < count; j++) {
            uintptr_t a = (uintptr_t)all[i].start, b = (uintptr_t)all[j].start;
            overlap |=
                (a - b < all[j].bytes || b - a < all[i].bytes) && all[i].bytes && all[j].bytes;
        }
    }
    return overlap;
}

// Clang's -ffp-contract=fast overrides the pragma, and no macro shows it. Only rounding this square
// removes its last term, 2^-24.
static inline int products_go_unrounded(void) {
    volatile float stored = 1 + 1.0f / 4096;
    float x = stored;
    return x * x - (1 + 1.0f / 2048) != 0;
}

// A stable sort of integer keys that yields their positions: by insertion when they are few, and
// otherwise by radix, a byte a pass from the lowest, skipping the bytes in which no keys differ.

static void insertion_sort_T(T *keys, i64 *order, i64 count) {
    for (i64 i = 0; i < count; i++) {
        T key = keys[i];
        i64 at = i;
        for (; at > 0 && keys[at - 1] > key; at--) {
            keys[at] = keys[at - 1];
            order[at] = order[at - 1];
        }
        keys[at] = key;
        order[at] = i;
    }
}

// Moves the keys and their order from the half that starts at `from` to the other half.
static void radix_pass_T(T *keys, i64 *order, i64 count, i64 from, unsigned shift) {
    const U sign = (U)1 << (8 * sizeof(T) - 1);
    i64 next[256] = {0};
    for (i64 i = from; i < from + count; i++)
        next[((U)keys[i] ^ sign) >> shift & 255]++;
    for (i64 digit = 0, at = count - from; digit < 256; digit++) {
        i64 size = next[digit];
        next[digit] = at;
        at += size;
    }
    for (i64 i = from; i < from + count; i++) {
        i64 at = next[((U)keys[i] ^ sign) >> shift & 255]++;
        keys[at] = keys[i];
        order[at] = order[i];
    }
}

// Both arrays have room for twice `count`.
static void sort_T(T *keys, i64 *order, i64 count) {
    if (count <= 12 * (i64)sizeof(T)) {
        insertion_sort_T(keys, order, count);
        return;
    }
    U differing = 0;
    for (i64 i = 0; i < count; i++) {
        differing |= (U)(keys[i] ^ keys[0]);
        order[i] = i;
    }
    i64 from = 0;
    for (unsigned shift = 0; shift < 8 * sizeof(T); shift += 8) {
        if (differing >> shift & 255) {
            radix_pass_T(keys, order, count, from, shift);
            from = count - from;
        }
    }
    if (from)
        __builtin_memcpy(order, order + from, (__SIZE_TYPE__)count * sizeof *order);
}

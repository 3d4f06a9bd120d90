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
    if (from) {
        __builtin_memcpy(keys, keys + from, (__SIZE_TYPE__)count * sizeof *keys);
        __builtin_memcpy(order, order + from, (__SIZE_TYPE__)count * sizeof *order);
    }
}

// Moves the `wanted` least of `count` keys to the front, in order, with their `positions`.
static void keep_least_T(T *keys, i64 *positions, i64 *order, i64 count, i64 wanted) {
    sort_T(keys, order, count);
    for (i64 i = 0; i < wanted; i++)
        order[i] = positions[order[i]];
    for (i64 i = 0; i < wanted; i++)
        positions[i] = order[i];
}

// Finds only the first `wanted` positions. Keys below the worst of the best so far collect in the
// spare halves of the arrays, and are sorted and cut back whenever there are twice too many.
static void sort_first_T(T *keys, i64 *order, i64 count, i64 wanted) {
    i64 room = 2 * wanted + 16, held = 0;
    if (wanted < 1 || 4 * room > count) {
        sort_T(keys, order, count);
        return;
    }
    T *best = keys + count, limit = 0;
    i64 *positions = order + count;
    for (i64 i = 0; i < count; i++) {
        if (i >= room && keys[i] >= limit)
            continue;
        best[held] = keys[i];
        positions[held++] = i;
        if (held == room) {
            keep_least_T(best, positions, order, held, wanted);
            held = wanted;
            limit = best[wanted - 1];
        }
    }
    keep_least_T(best, positions, order, held, wanted);
}

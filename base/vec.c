// Vectors double when full; the old elements stay behind in the arena.
#include "base/vec.h"

#include <limits.h>
#include <string.h>

void *vec_reserve(arena *a, void *items, int count, int *capacity, size_t size) {
    if (count < *capacity)
        return items;
    if (count > INT_MAX / 2)
        arena_require(a, fail_memory());
    int larger = count ? 2 * count : 4;
    void *moved = arena_alloc(a, (size_t)larger, size);
    *capacity = larger;
    return count ? memcpy(moved, items, (size_t)count * size) : moved;
}

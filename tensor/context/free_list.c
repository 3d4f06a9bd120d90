// One list for each multiple of 64 bytes.
#include "tensor/context/free_list.h"

#include <stdlib.h>
#include <string.h>

#if defined(__SANITIZE_ADDRESS__)
enum { MOST_KEPT = 0 }; // so that it sees every block freed
#else
enum { MOST_KEPT = 256 };
#endif
enum { UNIT = 64, LISTS = 9 };

static struct {
    void *first; // each free block starts with the address of the next
    int count;
} lists[LISTS];

static size_t units(size_t bytes) { return (bytes + UNIT - 1) / UNIT; }

void *free_list_take(size_t bytes) {
    size_t list = units(bytes);
    void *block = list < LISTS ? lists[list].first : NULL;
    if (!block)
        return calloc(list, UNIT);
    lists[list].first = *(void **)block;
    lists[list].count--;
    return memset(block, 0, bytes);
}

void free_list_give(void *block, size_t bytes) {
    size_t list = units(bytes);
    if (list >= LISTS || lists[list].count >= MOST_KEPT) {
        free(block);
        return;
    }
    *(void **)block = lists[list].first;
    lists[list].first = block;
    lists[list].count++;
}

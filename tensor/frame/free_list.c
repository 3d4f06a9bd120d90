// One list for each multiple of 64 bytes.
#include "tensor/frame/free_list.h"

#include <stdlib.h>
#include <string.h>

#if defined(__SANITIZE_ADDRESS__)
enum { MOST_SPARE = 0 }; // so that it sees every block freed
#else
enum { MOST_SPARE = 256 };
#endif
enum { UNIT = 64, LISTS = 9 };

static struct {
    void *first; // each spare block starts with the address of the next
    int count;
} lists[LISTS];

static size_t units(size_t bytes) { return (bytes + UNIT - 1) / UNIT; }

void *spare_take(size_t bytes) {
    size_t list = units(bytes);
    void *block = list < LISTS ? lists[list].first : NULL;
    if (!block)
        return calloc(list, UNIT);
    lists[list].first = *(void **)block;
    lists[list].count--;
    return memset(block, 0, bytes);
}

void spare_give(void *block, size_t bytes) {
    size_t list = units(bytes);
    if (list >= LISTS || lists[list].count >= MOST_SPARE) {
        free(block);
        return;
    }
    *(void **)block = lists[list].first;
    lists[list].first = block;
    lists[list].count++;
}

// Circular lists whose links lie inside their members.
#pragma once

#include <stdbool.h>

// A place in a circular list.
typedef struct ring {
    struct ring *previous, *next;
} ring;

static inline void ring_init(ring *r) { r->previous = r->next = r; }
static inline bool ring_is_empty(const ring *r) { return r->next == r; }
static inline void ring_append(ring *list, ring *item) {
    *item = (ring){list->previous, list};
    list->previous->next = item;
    list->previous = item;
}
static inline void ring_remove(ring *item) {
    item->previous->next = item->next;
    item->next->previous = item->previous;
    ring_init(item);
}

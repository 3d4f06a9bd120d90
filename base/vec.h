// Growable arrays in an arena. A zeroed one is empty. Growing moves the elements.
#pragma once

#include "base/arena.h"

#define VEC(T)                                                                                     \
    struct {                                                                                       \
        __typeof__(T) *at;                                                                         \
        int count, capacity;                                                                       \
    }

typedef VEC(int) int_vec;

// Returns `items` with room for one more, moved if it was full.
void *vec_reserve(arena *a, void *items, int count, int *capacity, size_t size);

// Appends a value, which must not be computed by pushing to the same vector.
#define vec_push(a, v, ...)                                                                        \
    ((v)->at =                                                                                     \
         vec_reserve((a), (v)->at, (v)->count, &(v)->capacity, sizeof(__typeof__(*(v)->at))),      \
     (v)->at[(v)->count] = (__VA_ARGS__), (void)(v)->count++)

#define vec_last(v) ((v)->at[(v)->count - 1])

// Points `item` at each element in turn.
#define vec_each(item, v)                                                                          \
    for (__typeof__ (&*(v)->at)(item) = (v)->at; (item) && (item) < (v)->at + (v)->count; (item)++)

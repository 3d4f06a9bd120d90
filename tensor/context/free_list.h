// Small blocks that every operation takes and gives back. A short list of freed ones is faster than
// the heap, which keeps only a few of each size at hand. The lock guards the lists.
#pragma once

#include <stddef.h>

// A zeroed block, or NULL.
void *free_list_take(size_t bytes);
// `bytes` is what the block was taken with.
void free_list_give(void *block, size_t bytes);

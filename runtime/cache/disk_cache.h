// Compiled images kept in a directory between runs. Nothing that goes wrong here is an error: an
// entry that cannot be trusted is missing, and one that cannot be stored is dropped.
#pragma once

#include "runtime/device/backend.h"

// These run inside arena_try, and fail only for lack of memory.

// A descriptor of the cache directory, made if need be, that lasts as long as the arena; or -1 if
// there is none that only this user can write, which the user is told once. The two functions below
// accept -1.
int disk_cache_open(arena *a);
// Fills in the image that holds the kernel of this key, if it is by b->maker or that is 0.
bool disk_cache_find(arena *a, int directory, digest key, build *b);
// Keeps an image under the key of each kernel in it, in place of any other.
void disk_cache_store(arena *a, int directory, const digest *keys, int count, const build *b);

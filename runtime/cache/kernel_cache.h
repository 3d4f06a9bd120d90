// The kernels that are loaded in this process, by key. Any thread may use them.
#pragma once

#include "runtime/device/backend.h"

// One loaded image. It is unloaded when its last kernel goes.
typedef struct module module;

// Those that take an arena run inside arena_try on it, and what they return stays loaded at least
// until it is freed.

// NULL, with the thread's error set, if the image does not load.
module *module_load(arena *a, device d, const build *b);

// The entry point of the kernel with this key, or NULL.
void *kernel_cache_find(arena *a, device d, digest key);
// Makes a symbol of `m` the kernel with this key. NULL, with the thread's error set, if it has
// none.
void *kernel_cache_add(arena *a, digest key, module *m, const char *symbol);

// Unloads the kernels that nothing holds, except the `kept` that were held most recently.
void kernel_cache_trim(int64_t kept);

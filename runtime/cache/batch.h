// Kernels that are not in memory, on their way there from the disk or the compiler. All of these
// run inside arena_try on the batch's two arenas.
#pragma once

#include "runtime/cache/kernel_request.h"

typedef struct batch batch;

// What the batch loads goes into the kernel cache, and stays at least as long as `keeper`.
batch *batch_new(arena *a, arena *keeper, device d, const target *t);

// Gives the request its entry, if the disk has it.
bool batch_find(batch *b, kernel_request *r);
// The same, but if the disk does not, the request gets its entry when the batch has been compiled.
void batch_add(batch *b, kernel_request *r);

// Compiles, and waits for it. The profile gives `reason`.
void batch_compile(batch *b, const char *reason);
// The same in two parts, for the CPU, leaving one processor free. The second returns whether the
// entries are there. Freeing the arena before that stops the compiler.
void batch_start(batch *b);
bool batch_finish(batch *b, bool wait);

// Exports that are built for this processor with `cc -O2 -fopenmp` and loaded into this process, so
// that what they are timed against uses the same team of threads and the same arrays.
#pragma once

#include <frit/frit.h>

// Takes the entry point's sizes and arrays as lists, and returns its status.
typedef int exported_function(const int64_t *sizes, void **arrays);

// Works in the current directory, and leaves nothing there. Returns what went wrong, or NULL.
const char *load_export(const frit_function *function, int size_count, int array_count,
                        exported_function **result);

// Calls `call` for side 0 and for side 1 in alternating turns, and gives each one's median seconds.
void time_sides(void (*call)(void *context, int side), void *context, double seconds[2]);

// A program of general kernels gives way to one for its exact sizes, once it has run for long
// enough to pay for compiling that. The two give the same bits.
#pragma once

#include "runtime/device/backend.h"

// How the exact program is made and let go of.
typedef struct program_maker {
    frit_status (*make)(const graph *g, device d, const int *replaces, size_policy sizes,
                        program **result);
    void (*release)(program *p);
} program_maker;

// Keeps in `p`, which was made from these, what that takes. Runs inside arena_try on its arena.
void specialise_later(program *p, const graph *g, const int *replaces, size_policy sizes,
                      program_maker maker);
// As program_run, for such a program.
frit_status specialise_and_run(program *p, void *const *params, void *const *outputs);

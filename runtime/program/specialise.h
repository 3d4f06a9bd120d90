// A program of general kernels gives way to one for its exact sizes, once it has run for long
// enough to pay for compiling that. The two give the same bits.
#pragma once

#include "runtime/program/maker.h"

// Keeps in `p`, which was made from these, what that takes. Runs inside arena_try on its arena.
void specialise_later(program *p, const graph *g, const int *replaces, size_policy sizes,
                      const weight_kind *weights, program_maker maker);
// The exact program once that is ready, and until then `p`.
program *specialised(program *p);
// As program_run, for such a program.
frit_status specialise_and_run(program *p, void *const *params, void *const *outputs);

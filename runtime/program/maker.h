// How the parts of a program make, run and let go of programs of their own.
#pragma once

#include "runtime/device/backend.h"

typedef struct program_maker {
    frit_status (*make)(const graph *g, device d, const int *replaces, size_policy sizes,
                        const weight_kind *weights, program **result);
    frit_status (*run)(program *p, void *const *params, void *const *outputs);
    void (*release)(program *p);
} program_maker;

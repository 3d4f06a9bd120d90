// Giving products of 8-bit integers the form that a CPU multiplies fastest: passes/stage/packed.h.
#pragma once

#include "passes/prepare/prepare.h"

// Takes a simple graph and returns one, which is `g` if it has no such product. `weights` is as for
// steady_nodes.
const graph *pack_byte_products(arena *a, const graph *g, const weight_kind *weights);

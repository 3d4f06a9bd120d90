// Skipping what a mask makes irrelevant, such as the upper triangle of causal attention.
#pragma once

#include "passes/cpu/sweep.h"

// Sets the tiling's limits, once the tile's origin is known.
void limit_masked_loops(tiling *t, const sweep_vec *sweeps);

// Contractions on a CPU. Producers are fused by being computed as they are packed, and consumers by
// reading the tile of results from scratch.
#pragma once

#include "passes/cpu/chooser.h"
#include "passes/cpu/tile.h"

// Chooses the kind, the tile, the strip and every contraction's sweep, for a group in which
// `largest` is the largest contraction.
void choose_products(const chooser *c, const stage *largest);
// Computes the tile of `s` in scratch, and copies it to its array unless that is private.
void product_emit(tiling *t, const stage *s, sweep_choice *how);

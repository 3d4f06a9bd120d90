// Products with packed weights on a CPU. Lanes run along the weights' columns, and each word is
// decoded in registers. passes/stage/packed.h has the form of such a product.
#pragma once

#include "passes/cpu/chooser.h"
#include "passes/cpu/tile.h"

// If the group has such a product, chooses the tile and each one's sweep, and returns true.
bool choose_packed(const chooser *c);
// Computes the tile of `s` in scratch.
void packed_emit(tiling *t, const stage *s, const packed_choice *how);

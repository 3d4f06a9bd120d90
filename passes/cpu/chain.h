// Emitting a chain, by the schedule of chain_choice.h.
#pragma once

#include "passes/cpu/chain_choice.h"

// Writes one task, whose ranges `t` has. `open_strips` opens its loops over tiles, and returns how
// many there are.
void emit_chain(tiling *t, const map *partials, int (*open_strips)(tiling *));

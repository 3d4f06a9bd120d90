// Sharing a scatter among threads by destination.
#pragma once

#include "passes/cpu/tile.h"

// Whether the group is a scatter that is best shared that way.
bool scatter_by_destination(const tiling *t);
// Writes the kernel's whole body, and sets its tasks.
void scatter_emit(tiling *t);

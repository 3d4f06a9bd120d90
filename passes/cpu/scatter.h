// Sharing a scatter among threads by destination.
#pragma once

#include "passes/cpu/chooser.h"
#include "passes/cpu/tile.h"

// Completes the schedule if the group is a scatter that is best shared that way.
bool choose_scatter(const chooser *c);
// Writes the kernel's whole body, and sets its tasks.
void scatter_emit(tiling *t);

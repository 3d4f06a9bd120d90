// Leaving out the blocks of a chain's columns that a mask hides from a whole strip.
#pragma once

#include "passes/cpu/tile.h"

typedef struct masking masking;

// Finds out which of `columns` the strip at hand sees. NULL if the chain has no masks.
masking *masking_start(tiling *t, range columns);
// The passes from 1 to this are a try. If their results show that hidden elements do count, as they
// do in a row that is all masked, they run again and nothing is left out any more.
int masking_last_tried_pass(const masking *k);
void masking_end_try(masking *k);
// As tile_open_blocks, for the blocks that are seen.
int masking_open_blocks(const masking *k);

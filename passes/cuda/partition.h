// Cutting a group into parts that one GPU schedule each can do.
#pragma once

#include "passes/cuda/method.h"

// Adds the kernels of each loop nest of a group by itself, or of a single stage.
void add_passes(kernel_list *list, const group *g);
void add_stage(kernel_list *list, stage *s);
// The stages of `g` from `first` up to `end`, on the same grid.
group *part_of(pool *p, const group *g, int first, int end);

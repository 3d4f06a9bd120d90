// Carries that only add up a term of each step, as the gradients of fixed operands do.
#pragma once

#include "passes/hoist/hoister.h"

typedef struct running_sums running_sums;

// Changes those carries to whatever is cheaper to sum, once the body has been copied.
const running_sums *rearrange_sums(hoister *h);
// Adds what they have left out to their `results`, once the recurrence has ended.
void finish_sums(const hoister *h, const running_sums *sums, ref *results);

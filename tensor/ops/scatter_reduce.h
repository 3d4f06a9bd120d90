// Scatters that combine, for the operations that are made of them.
#pragma once

#include "tensor/ops/gather.h"

#include <frit/index.h>

// The source has the shape of the index, and a dtype that sums can be taken in.
value *v_scatter_reduce(const scattering *s, frit_combination how, bool include_self);

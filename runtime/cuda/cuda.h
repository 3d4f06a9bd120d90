// What the rest of frit asks of CUDA besides the back end's functions.
#pragma once

#include "base/error.h"

// FRIT_OK if `address` is in the memory of GPU `index`.
frit_status cuda_check_pointer(int index, const void *address);

// Making a quantised tensor from an array in a file.
#pragma once

#include "tensor/io/catalogue.h"

#include <frit/tensor.h>

// For an array that has `blocks`. It runs inside an operation, and ends it.
frit_tensor load_blocks(const stored_array *array);

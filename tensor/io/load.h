// From an array in a file to a tensor.
#pragma once

#include "tensor/io/catalogue.h"

#include <frit/tensor.h>

// A handle on the operation's device. With `may_map`, its memory may be the file's own pages.
frit_tensor load_array(const stored_array *array, bool may_map);

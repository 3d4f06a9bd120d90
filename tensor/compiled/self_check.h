// What an export's main program checks itself against: example inputs, and the library's results.
#pragma once

#include "base/text.h"
#include "tensor/compiled/function.h"

typedef struct self_check {
    text file;                // NAME.check, as codegen/prelude/export_main.h reads it
    int64_t sizes[MOST_DIMS]; // the examples' dynamic sizes
} self_check;

// Calls `f` on one example for each input, inside an operation.
const self_check *self_check_new(const frit_function *f, const frit_tensor *examples);

// Reading elements into host memory, inside an operation.
#pragma once

#include "tensor/storage/storage.h"

// Copies what `l` sees of a stored value to host memory, as `dtype`.
void stored_export(const value *v, const layout *l, void *data, frit_dtype dtype);
// Realizes `t` and copies its elements to host memory as `dtype`.
void tensor_export(const tensor *t, void *data, frit_dtype dtype);
// Realizes `v` in the middle of an operation and copies it to host memory, for results whose shape
// depends on data. Fails while tracing.
void value_read(value *v, void *data);

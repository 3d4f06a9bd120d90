// Quantised tensors. Their storage keeps the packed arrays, and each read records afresh the
// formula that decodes them. So whatever becomes of one reader's value, the next finds them packed.
#pragma once

#include "tensor/storage/storage.h"

// The rows of a tensor that is taken as a matrix.
int64_t matrix_rows(const type *t);
// The type of one of the parts of such a tensor.
type part_type(const block_format *f, const type *t, block_part part, frit_dtype dtype);

// Its elements, from its parts.
value *packed_value(const packed *p);
// A read-only tensor that keeps a copy of `p`. The operation owns it.
tensor *tensor_new_packed(const packed *p);

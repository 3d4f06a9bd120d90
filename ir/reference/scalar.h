// What the primitives make of single elements.
#pragma once

#include "ir/graph/graph.h"

// One element of an elementwise primitive other than OP_CHECK. `from` is the dtype of its last
// operand and `to` that of its result.
scalar evaluate_scalar(op o, frit_dtype from, frit_dtype to, const scalar *operands);

// Describes `value` failing `c`, the same way for every device.
frit_status fail_check(const check *c, int64_t value);

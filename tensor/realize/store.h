// Giving pending values their memory, inside an operation. That may release the lock.
#pragma once

#include "tensor/realize/job.h"

// Stores `roots`, which it reorders. It may overwrite the settled values of `writes`, which the
// caller must then commit.
void realize_roots(value **roots, int count, device d, const storage_vec *writes);
// Stores one value on the operation's device, and commits nothing.
void realize_value(value *v);

// The value that every element of `v` is a copy of, if there is one. Such a value takes no kernel.
const value *uniform_source(const value *v);

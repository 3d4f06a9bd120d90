// Giving pending values their memory, inside an operation. That may release the lock.
#pragma once

#include "tensor/realize/job.h"

// A graph with more pending values than this is run in pieces.
enum { MAX_JOB_VALUES = 32768 };
// A value of this many elements is not stored if that can be helped.
enum { HUGE_ELEMENTS = 1 << 24 };

// Stores `roots`, which it reorders. It may overwrite the settled values of `writes`, which the
// caller must then commit.
void realize_roots(value **roots, int count, device d, const storage_vec *writes);
// Stores one value on the operation's device, and commits nothing.
void realize_value(value *v);

// The value that every element of `v` is a copy of, if there is one. Such a value takes no kernel.
const value *uniform_source(const value *v);

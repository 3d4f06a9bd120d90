// Realizing, inside an operation. Each function may release the lock.
#pragma once

#include "tensor/realize/job.h"

// A graph with more pending values than this is run in pieces.
enum { MAX_JOB_VALUES = 32768 };
// A value of this many elements is not stored if that can be helped.
enum { HUGE_ELEMENTS = 1 << 24 };

// Fails if a trace is open and what is to be read is `traced`.
void require_known(bool traced);
// The storage of a dense tensor, after that check.
storage *known_storage(const tensor *t);

// Stores the values of `storages` and commits the thread's pending writes, device by device. If
// that fails, the storages concerned go back to their last realized values.
void realize_storages(storage *const *storages, int count);
// The same for the storages of tensors, dense or sparse. Fails for those that a trace has made
// unknown.
void realize_tensors(const tensor *const *tensors, int count);
// Stores one value on the operation's device, and commits nothing.
void realize_value(value *v);
// The job that realizing `t` would run on its device. It lasts until the next walk.
const job *job_for(const tensor *t);

// Realizing, inside an operation. Each function may release the lock.
#pragma once

#include "tensor/realize/store.h"

// Fails if a trace is open and what is to be read is `traced`.
void require_known(bool traced);
// The storage of a dense tensor, after that check.
storage *known_storage(const tensor *t);

// Stores the values of `storages` and commits the thread's pending writes, device by device. A
// bad index or divisor undoes the writes that depend on it. Writes that cannot run for another
// reason are all undone.
void realize_storages(storage *const *storages, int count);
// The same for the storages of tensors, dense or sparse. Fails for those that a trace has made
// unknown.
void realize_tensors(const tensor *const *tensors, int count);
// The job that realizing `t` would run on its device. It lasts until the next walk.
const job *job_for(const tensor *t);

// How an operation ends. Including this is enough to write one: see frame/operation.h.
#pragma once

#include "tensor/frame/operation.h"

// result, results and overwrite must come last, since they release the operation's values and then
// run whatever eager mode, a shared storage or the bound on pending work calls for.

frit_tensor result(value *v);
// A NULL value gives the undefined tensor.
void results(value *const *values, int count, frit_tensor *handles);
// The two halves of that, for results that get no handle or lie on several devices: a storage on
// the operation's device, which the operation owns, and what must come last.
storage *result_storage(value *v);
void finish_results(storage *const *storages, int count);
// Writes `v`, which has the shape of `target` and a dtype that may be cast to its own, and returns
// `target`.
frit_tensor overwrite(frit_tensor target, value *v);

// The whole body of the in-place form of any operation.
#define IN_PLACE(target, call)                                                                     \
    IN_PLACE_OPERATION();                                                                          \
    return overwrite((target), take(call))

// Reading a storage that outside code can write. An operation borrows what it reads, and copies
// that as it ends unless it has already run.
#pragma once

#include "tensor/storage/storage.h"

// Outside code may use a shared storage as soon as the operation returns. So if `s` is one, and on
// a GPU, the operation ends by waiting for the work that it started there.
static inline void storage_await_use(const storage *s) {
    if (storage_is_shared(s) && s->device.kind == DEVICE_CUDA)
        lock_holder->operation->outermost->gpus_to_await |= (uint64_t)1 << s->device.index;
}

// The `count` elements of a shared storage from `first`, as they are now, or all of them with their
// history if `count` is negative.
value *storage_borrow(const storage *s, int64_t first, int64_t count);
// Gives a borrowed value a copy of its own.
frit_status value_secure(value *v);
// Secures what the operation has borrowed and something still needs. What cannot be is lost.
frit_status end_borrowing(operation *o);

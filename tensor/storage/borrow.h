// Reading a storage that outside code can write. An operation borrows what it reads, and copies
// that as it ends unless it has already run.
#pragma once

#include "tensor/storage/storage.h"

// The `count` elements of a shared storage from `first`, as they are now, or all of them with their
// history if `count` is negative.
value *storage_borrow(const storage *s, int64_t first, int64_t count);
// Gives a borrowed value a copy of its own.
frit_status value_secure(value *v);
// Secures what the operation has borrowed and something still needs. What cannot be is lost.
frit_status end_borrowing(operation *o);

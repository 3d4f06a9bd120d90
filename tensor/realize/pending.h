// The bounds on pending work, inside an operation that is ending.
#pragma once

#include "tensor/storage/storage.h"

// Whether so much is pending behind `s` that it should be realized now.
bool too_much_pending(const storage *s);
// Notes a new result, which may be left unread for a long time.
void watch_result(storage *s);
// Realizes the thread's old unread results, if that frees much memory. May release the lock.
void realize_neglected(void);

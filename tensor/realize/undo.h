// Undoing the writes that depend on a bad index or divisor, and no others.
#pragma once

#include "tensor/storage/storage.h"

// Does so for storages on one device, and adds the number of writes to `undone`. The rest stay
// pending. It may release the lock. If it fails, nothing has been undone.
frit_status undo_failing_writes(const storage_vec *group, int *undone);

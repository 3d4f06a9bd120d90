// Undoing the writes that depend on a bad index or divisor, and no others.
#pragma once

#include "tensor/storage/storage.h"

// Does so for storages on one device, and adds the number of writes to `undone`. The rest stay
// pending. It may release the lock. If it fails, nothing has been undone.
frit_status undo_failing_writes(const storage_vec *group, int *undone);

// Whether a run that ended with `status` failed a check.
static inline bool is_bad_data(frit_status status) {
    return status == FRIT_ERROR_INDEX || status == FRIT_ERROR_ZERO_DIVISION ||
           status == FRIT_ERROR_LINALG;
}

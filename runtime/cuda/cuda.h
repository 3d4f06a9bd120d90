// What the rest of frit asks of CUDA besides the back end's functions.
#pragma once

#include "base/error.h"

#include <frit/cuda.h>

// As the public functions, but `index` is always a GPU's number.
frit_cuda_stream cuda_stream(int index);
frit_status cuda_set_stream(int index, frit_cuda_stream stream);
frit_status cuda_stream_wait(int index, frit_cuda_stream stream);
frit_status cuda_wait_for_stream(int index, frit_cuda_stream stream);
frit_status cuda_synchronize(int index);
frit_status cuda_empty_cache(int index);

// Reports a deferred check's failure. It waits only if some check's verdict is not known yet.
frit_status cuda_report_checks(int index);
// As cuda_synchronize, but leaves a deferred check's failure for a caller that can report it.
frit_status cuda_wait(int index);

// FRIT_OK if GPU `index` can use the caller's memory at `address`. frit's later work there, on any
// stream, follows what this thread's stream holds now, which may still be filling that memory.
frit_status cuda_check_pointer(int index, const void *address);

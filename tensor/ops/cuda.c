// The public CUDA functions that name a GPU, for which -1 means the thread's current one.
#include "runtime/cuda/cuda.h"

#include <frit/device.h>
#include <frit/realize.h>

static int resolved(int index) {
    frit_device current = frit_get_device();
    return index != -1 ? index : current.type == FRIT_CUDA ? current.index : 0;
}

frit_cuda_stream frit_cuda_current_stream(int index) { return cuda_stream(resolved(index)); }
frit_status frit_cuda_empty_cache(int index) { return cuda_empty_cache(resolved(index)); }

frit_status frit_cuda_set_stream(int index, frit_cuda_stream stream) {
    return cuda_set_stream(resolved(index), stream);
}

frit_status frit_cuda_stream_wait(int index, frit_cuda_stream stream) {
    return cuda_stream_wait(resolved(index), stream);
}

frit_status frit_cuda_wait_for_stream(int index, frit_cuda_stream stream) {
    return cuda_wait_for_stream(resolved(index), stream);
}

// A write that stayed pending past the report of a deferred failure could store what that spoiled.
frit_status frit_cuda_synchronize(int index) {
    if (frit_cuda_get_deferred_checks())
        TRY(frit_realize_all(NULL, 0));
    return cuda_synchronize(resolved(index));
}

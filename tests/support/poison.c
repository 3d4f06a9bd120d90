// Memory starts as bytes that are enormous both as floats and as indices, so reading what nothing
// has written spoils a result or crashes. Link with the target frit_poison to have it.
#include "runtime/cpu/allocator.h"

#include <string.h>

frit_status __real_cpu_allocate(int64_t bytes, void **data);

frit_status __wrap_cpu_allocate(int64_t bytes, void **data) {
    TRY(__real_cpu_allocate(bytes, data));
    memset(*data, 0x7f, (size_t)bytes);
    return FRIT_OK;
}

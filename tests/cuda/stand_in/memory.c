// Device memory. Its addresses lie in a mapping that allows no access, so host code that follows
// one crashes; the bytes are in a second mapping. No address is used twice, and new memory is NaN.
#include "internal.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#define SPACE_BYTES ((size_t)1 << 36)
enum { ALIGNMENT = 256, MOST_POISONED = 64 << 20, MOST_PINNED = 16 };

typedef struct allocation {
    size_t offset, bytes; // no bytes once freed
    int ordinal;
    bool managed;
} allocation;

static char *addresses, *contents;
static allocation *allocations;
static size_t allocation_count, next_offset, used_bytes;
static struct {
    char *start;
    size_t bytes;
} pinned[MOST_PINNED];

char *behind(CUdeviceptr address) {
    return address ? contents + (address - (CUdeviceptr)addresses) : NULL;
}

static allocation *find(const char *memory) {
    size_t offset = (uintptr_t)memory - (uintptr_t)contents, low = 0;
    for (size_t high = allocation_count; high - low > 1;) {
        size_t middle = (low + high) / 2;
        *(allocations[middle].offset <= offset ? &low : &high) = middle;
    }
    bool inside = allocation_count && offset - allocations[low].offset < allocations[low].bytes;
    return inside ? &allocations[low] : NULL;
}

bool is_allocated(const char *memory, size_t bytes) {
    const allocation *a = find(memory);
    return a && memory + bytes <= contents + a->offset + a->bytes;
}

bool is_half_full(void) { return used_bytes > stand_in.memory_bytes / 2; }

static bool is_pinned(const void *memory) {
    for (int i = 0; i < MOST_PINNED; i++)
        if ((uintptr_t)memory - (uintptr_t)pinned[i].start < pinned[i].bytes)
            return true;
    return false;
}

CUresult cuMemAlloc(CUdeviceptr *address, size_t bytes) {
    ENTER_UNSAFELY();
    int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
    if (!addresses) {
        addresses = mmap(NULL, SPACE_BYTES, PROT_NONE, flags, -1, 0);
        contents = mmap(NULL, SPACE_BYTES, PROT_READ | PROT_WRITE, flags, -1, 0);
    }
    if (!bytes)
        return CUDA_ERROR_INVALID_VALUE;
    if (bytes > stand_in.memory_bytes - used_bytes || bytes > SPACE_BYTES - next_offset ||
        addresses == MAP_FAILED || contents == MAP_FAILED)
        return CUDA_ERROR_OUT_OF_MEMORY;
    allocation *grown = realloc(allocations, (allocation_count + 1) * sizeof(allocation));
    if (!grown)
        return CUDA_ERROR_OUT_OF_MEMORY;
    allocations = grown;
    allocations[allocation_count++] = (allocation){next_offset, bytes, current_context()->ordinal};
    memset(contents + next_offset, 0xff, bytes < MOST_POISONED ? bytes : MOST_POISONED);
    *address = (CUdeviceptr)addresses + next_offset;
    next_offset += (bytes / ALIGNMENT + 2) * ALIGNMENT;
    used_bytes += bytes;
    stand_in.allocations++;
    return CUDA_SUCCESS;
}

// The host cannot reach it here, though it could on a GPU.
CUresult cuMemAllocManaged(CUdeviceptr *address, size_t bytes, unsigned flags) {
    ENTER();
    CUresult result = flags ? cuMemAlloc(address, bytes) : CUDA_ERROR_INVALID_VALUE;
    if (result == CUDA_SUCCESS)
        allocations[allocation_count - 1].managed = true;
    return result;
}

CUresult cuMemFree(CUdeviceptr address) {
    ENTER_UNSAFELY();
    allocation *a = find(behind(address));
    if (!a || contents + a->offset != behind(address))
        return CUDA_ERROR_INVALID_VALUE;
    finish_everything();
    used_bytes -= a->bytes;
    a->bytes = 0;
    return CUDA_SUCCESS;
}

CUresult cuMemAllocHost(void **memory, size_t bytes) {
    ENTER_UNSAFELY();
    for (int i = 0; i < MOST_PINNED; i++)
        if (!pinned[i].start && (*memory = pinned[i].start = calloc(1, bytes))) {
            pinned[i].bytes = bytes;
            return CUDA_SUCCESS;
        }
    return CUDA_ERROR_OUT_OF_MEMORY;
}

CUresult cuMemGetInfo(size_t *available, size_t *total) {
    ENTER();
    *available = stand_in.memory_bytes - used_bytes;
    *total = stand_in.memory_bytes;
    return CUDA_SUCCESS;
}

CUresult cuPointerGetAttributes(unsigned count, CUpointer_attribute *attributes, void **values,
                                CUdeviceptr address) {
    ENTER();
    const allocation *a = find(behind(address));
    unsigned kind = a ? CU_MEMORYTYPE_DEVICE : is_pinned((void *)address) ? CU_MEMORYTYPE_HOST : 0;
    for (unsigned i = 0; i < count; i++)
        if (attributes[i] == CU_POINTER_ATTRIBUTE_MEMORY_TYPE)
            *(unsigned *)values[i] = kind;
        else if (attributes[i] == CU_POINTER_ATTRIBUTE_IS_MANAGED)
            *(unsigned *)values[i] = a && a->managed;
        else if (attributes[i] == CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL)
            *(int *)values[i] = a ? a->ordinal : kind ? 0 : CU_DEVICE_INVALID;
        else
            return CUDA_ERROR_NOT_SUPPORTED;
    return CUDA_SUCCESS;
}

// `pattern` bytes at `from`, repeated. With no `from`, they follow the struct.
typedef struct transfer {
    char *to;
    const char *from;
    size_t bytes, pattern;
} transfer;

static void run_transfer(void *data) {
    const transfer *t = data;
    for (size_t done = 0; done < t->bytes; done += t->pattern)
        memmove(t->to + done, t->from ? t->from : (const char *)(t + 1), t->pattern);
}

// Takes the pattern from the host at once.
static CUresult send(CUdeviceptr to, const void *from, size_t pattern, size_t count,
                     CUstream stream) {
    if (pattern && count && !is_allocated(behind(to), pattern * count))
        return CUDA_ERROR_INVALID_VALUE;
    transfer *t = malloc(sizeof *t + pattern);
    if (!t)
        return CUDA_ERROR_OUT_OF_MEMORY;
    *t = (transfer){behind(to), NULL, pattern * count, pattern};
    memcpy(t + 1, from, pattern);
    CUresult result = enqueue(stream, run_transfer, t, sizeof *t + pattern);
    free(t);
    return result;
}

static CUresult copy(char *to, const char *from, size_t bytes, bool valid, CUstream stream) {
    transfer t = {to, from, bytes, bytes};
    return valid || !bytes ? enqueue(stream, run_transfer, &t, sizeof t) : CUDA_ERROR_INVALID_VALUE;
}

// The source is read as late as the manual allows, even if it is not pinned.
CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void *from, size_t bytes, CUstream stream) {
    ENTER();
    return copy(behind(to), from, bytes, is_allocated(behind(to), bytes), stream);
}

CUresult cuMemcpyDtoHAsync(void *to, CUdeviceptr from, size_t bytes, CUstream stream) {
    ENTER();
    CUresult result = copy(to, behind(from), bytes, is_allocated(behind(from), bytes), stream);
    return result != CUDA_SUCCESS || is_pinned(to) ? result : finish_stream(stream);
}

CUresult cuMemcpyDtoDAsync(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream) {
    ENTER();
    bool apart = to + bytes <= from || from + bytes <= to;
    return copy(behind(to), behind(from), bytes,
                apart && is_allocated(behind(to), bytes) && is_allocated(behind(from), bytes),
                stream);
}

CUresult cuMemcpyPeerAsync(CUdeviceptr to, CUcontext to_context, CUdeviceptr from,
                           CUcontext from_context, size_t bytes, CUstream stream) {
    return to_context && from_context ? cuMemcpyDtoDAsync(to, from, bytes, stream)
                                      : CUDA_ERROR_INVALID_CONTEXT;
}

#define MEMSET(name, type)                                                                         \
    CUresult name(CUdeviceptr to, type value, size_t count, CUstream stream) {                     \
        ENTER();                                                                                   \
        return to % sizeof value ? CUDA_ERROR_INVALID_VALUE                                        \
                                 : send(to, &value, sizeof value, count, stream);                  \
    }
MEMSET(cuMemsetD8Async, unsigned char)
MEMSET(cuMemsetD16Async, unsigned short)
MEMSET(cuMemsetD32Async, unsigned)

// Device memory as the rest of frit uses it: allocating, copying and filling.
#include "runtime/cuda/memory.h"

#include <string.h>

enum { STAGING_BYTES = 4 << 20, LARGEST_STAGED_UPLOAD = 1 << 20 };

frit_status cuda_allocate(int index, int64_t bytes, void **data) {
    gpu *g;
    CUdeviceptr block = 0;
    TRY(gpu_enter(index, &g));
    frit_status status = block_take(g, bytes, &block);
    *data = (void *)block;
    return gpu_leave(g, status);
}

void cuda_release(int index, void *data, int64_t bytes) {
    gpu *g;
    if (gpu_enter(index, &g) != FRIT_OK)
        return;
    block_give(g, (CUdeviceptr)data, bytes);
    gpu_leave(g, FRIT_OK);
}

frit_status cuda_empty_cache(int index) {
    gpu *g;
    if (!gpu_is_open(index))
        return gpu_check(index);
    TRY(gpu_enter(index, &g));
    return gpu_leave(g, block_pool_empty(g));
}

// Pinned memory that stays untouched until the work started so far is done. It is handed out in
// turn, so the host waits only when it comes round again.
static frit_status take_staging(gpu *g, size_t bytes, char **place) {
    if (!g->staging)
        TRY(DRIVER(cuMemAllocHost_v2, (void **)&g->staging, STAGING_BYTES));
    if (g->staged_bytes + bytes > STAGING_BYTES) {
        TRY(gpu_finish(g));
        g->staged_bytes = 0;
    }
    *place = g->staging + g->staged_bytes;
    g->staged_bytes += bytes;
    return FRIT_OK;
}

// The driver may read any host memory, pinned or not, after its call has returned. So a small
// upload goes through frit's own memory, and a large one is waited for.
static frit_status upload(gpu *g, CUdeviceptr target, const void *source, size_t bytes) {
    if (bytes > LARGEST_STAGED_UPLOAD) {
        TRY(DRIVER(cuMemcpyHtoDAsync_v2, target, source, bytes, g->stream));
        return gpu_finish(g);
    }
    char *staged;
    TRY(take_staging(g, bytes, &staged));
    return DRIVER(cuMemcpyHtoDAsync_v2, target, memcpy(staged, source, bytes), bytes, g->stream);
}

static frit_status download(gpu *g, void *target, CUdeviceptr source, size_t bytes) {
    TRY(verdict_report(g));
    TRY(DRIVER(cuMemcpyDtoHAsync_v2, target, source, bytes, g->stream));
    return gpu_finish(g);
}

// Two GPUs share no order, so the host waits on both sides of the copy.
static frit_status copy_from_peer(gpu *g, CUdeviceptr target, int from, CUdeviceptr source,
                                  size_t bytes) {
    gpu *peer;
    TRY(gpu_open(from, &peer));
    TRY(DRIVER(cuMemcpyPeerAsync, target, g->context, source, peer->context, bytes, g->stream));
    return gpu_finish(g);
}

static frit_status copy_in_order(gpu *g, device to, void *target, device from, const void *source,
                                 size_t bytes) {
    TRY(gpu_order(g));
    if (from.kind != DEVICE_CUDA)
        return upload(g, (CUdeviceptr)target, source, bytes);
    if (to.kind != DEVICE_CUDA)
        return download(g, target, (CUdeviceptr)source, bytes);
    if (from.index != to.index)
        return copy_from_peer(g, (CUdeviceptr)target, from.index, (CUdeviceptr)source, bytes);
    return DRIVER(cuMemcpyDtoDAsync_v2, (CUdeviceptr)target, (CUdeviceptr)source, bytes, g->stream);
}

frit_status cuda_copy(device to, void *target, device from, const void *source, int64_t bytes) {
    if (from.kind == DEVICE_CUDA && to.kind == DEVICE_CUDA && from.index != to.index)
        TRY(cuda_synchronize(from.index));
    gpu *g;
    TRY(gpu_enter(to.kind == DEVICE_CUDA ? to.index : from.index, &g));
    return gpu_leave(g, WITH_ROOM(g, copy_in_order(g, to, target, from, source, (size_t)bytes)));
}

// The driver repeats 4 bytes at most. Wider patterns are written once and then doubled.
static frit_status fill_wide(gpu *g, CUdeviceptr target, const uint32_t *halves, size_t bytes) {
    TRY(DRIVER(cuMemsetD32Async, target, halves[0], 1, g->stream));
    TRY(DRIVER(cuMemsetD32Async, target + 4, halves[1], 1, g->stream));
    for (size_t done = 8; done < bytes; done *= 2)
        TRY(DRIVER(cuMemcpyDtoDAsync_v2, target + done, target,
                   done < bytes - done ? done : bytes - done, g->stream));
    return FRIT_OK;
}

static frit_status fill_in_order(gpu *g, CUdeviceptr target, const void *element, size_t size,
                                 size_t count) {
    uint32_t halves[2] = {0};
    memcpy(halves, element, size);
    TRY(gpu_order(g));
    if (size == 1)
        return DRIVER(cuMemsetD8Async, target, (uint8_t)halves[0], count, g->stream);
    if (size == 2)
        return DRIVER(cuMemsetD16Async, target, (uint16_t)halves[0], count, g->stream);
    if (size == 4 || halves[0] == halves[1])
        return DRIVER(cuMemsetD32Async, target, halves[0], count * size / 4, g->stream);
    return fill_wide(g, target, halves, count * size);
}

frit_status cuda_fill(int index, void *target, const void *element, int size, int64_t count) {
    if (count == 0)
        return FRIT_OK;
    gpu *g;
    TRY(gpu_enter(index, &g));
    return gpu_leave(g, WITH_ROOM(g, fill_in_order(g, (CUdeviceptr)target, element, (size_t)size,
                                                   (size_t)count)));
}

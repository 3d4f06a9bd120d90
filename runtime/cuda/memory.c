// The driver's allocator is slow and its free waits for the GPU, so released blocks are kept in
// lists by size. Work on a GPU runs in order, so a block may be reused while kernels still need it.
#include "runtime/cuda/memory.h"

#include "base/integer.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

// Sizes are rounded up to one of 8 steps between powers of two, which wastes an eighth at most.
enum { STEP_BITS = 3, SMALLEST_BLOCK = 512, SIZE_CLASSES = 64 << STEP_BITS };
// Blocks that are kept may add up to this much more than the most that was ever in use.
#define SPARE_BYTES ((int64_t)256 << 20)

typedef struct kept {
    struct kept *next;
    CUdeviceptr block;
} kept;

typedef struct block_pool {
    kept *lists[SIZE_CLASSES];
    kept *spare_nodes;
    int64_t kept_bytes, used_bytes, peak_bytes;
} block_pool;

static block_pool *pools[MAX_GPUS];

static int size_class(int64_t *bytes) {
    int64_t size = max64(*bytes, SMALLEST_BLOCK);
    int shift = 63 - __builtin_clzll((uint64_t)size - 1) - STEP_BITS;
    int64_t steps = ((size - 1) >> shift) + 1;
    *bytes = steps << shift;
    return (shift << STEP_BITS) + (int)steps - (1 << STEP_BITS) - 1;
}

static frit_status trim(gpu *g) {
    block_pool *pool = pools[g->index];
    if (!pool)
        return FRIT_OK;
    TRY(gpu_finish(g));
    for (int i = 0; i < SIZE_CLASSES; i++)
        for (kept *k; (k = pool->lists[i]); free(k)) {
            pool->lists[i] = k->next;
            driver.cuMemFree_v2(k->block);
        }
    pool->kept_bytes = 0;
    return FRIT_OK;
}

static frit_status ask_driver(gpu *g, int64_t bytes, CUdeviceptr *block) {
    block_pool *pool = pools[g->index];
    if (pool->kept_bytes > pool->peak_bytes + SPARE_BYTES)
        TRY(trim(g));
    CUresult result = driver.cuMemAlloc_v2(block, (size_t)bytes);
    if (result == CUDA_ERROR_OUT_OF_MEMORY) {
        TRY(trim(g));
        result = driver.cuMemAlloc_v2(block, (size_t)bytes);
    }
    if (result != CUDA_ERROR_OUT_OF_MEMORY)
        return driver_status(result, "cuMemAlloc");
    size_t available = 0, total = 0;
    driver.cuMemGetInfo_v2(&available, &total);
    return fail(FRIT_ERROR_MEMORY,
                "cuda:%d is out of device memory: %" PRId64 " bytes are needed, %zu of %zu are "
                "free, and frit holds %" PRId64,
                g->index, bytes, available, total, pool->used_bytes);
}

frit_status block_take(gpu *g, int64_t bytes, CUdeviceptr *block) {
    if (!pools[g->index] && !(pools[g->index] = calloc(1, sizeof(block_pool))))
        return fail_memory();
    block_pool *pool = pools[g->index];
    kept **list = &pool->lists[size_class(&bytes)], *k = *list;
    if (k) {
        *block = k->block;
        *list = k->next;
        k->next = pool->spare_nodes;
        pool->spare_nodes = k;
        pool->kept_bytes -= bytes;
    } else {
        TRY(ask_driver(g, bytes, block));
    }
    pool->used_bytes += bytes;
    pool->peak_bytes = max64(pool->peak_bytes, pool->used_bytes);
    return FRIT_OK;
}

void block_give(gpu *g, CUdeviceptr block, int64_t bytes) {
    block_pool *pool = pools[g->index];
    kept **list = &pool->lists[size_class(&bytes)], *k = pool->spare_nodes;
    pool->used_bytes -= bytes;
    if (k) {
        pool->spare_nodes = k->next;
    } else if (!(k = malloc(sizeof(kept)))) {
        gpu_finish(g);
        driver.cuMemFree_v2(block);
        return;
    }
    *k = (kept){*list, block};
    *list = k;
    pool->kept_bytes += bytes;
}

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
    TRY(gpu_enter(index, &g));
    if (g->workspace)
        block_give(g, g->workspace, g->workspace_bytes);
    g->workspace = 0;
    g->workspace_bytes = 0;
    return gpu_leave(g, trim(g));
}

// The driver is done with ordinary host memory when it returns, but reads pinned memory later.
static frit_status upload(gpu *g, CUdeviceptr target, const void *source, size_t bytes) {
    TRY(DRIVER(cuMemcpyHtoDAsync_v2, target, source, bytes, g->stream));
    unsigned kind;
    int owner;
    TRY(gpu_locate(source, &kind, &owner));
    return kind ? gpu_finish(g) : FRIT_OK;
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
    return gpu_leave(g, copy_in_order(g, to, target, from, source, (size_t)bytes));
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
    return gpu_leave(g,
                     fill_in_order(g, (CUdeviceptr)target, element, (size_t)size, (size_t)count));
}

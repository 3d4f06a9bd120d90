// The driver's allocator is slow and its free waits for the GPU, so released blocks are kept in
// lists by size. Work on a GPU runs in order, so a block may be reused while kernels still need it.
#include "runtime/cuda/pool.h"

#include "base/integer.h"

#include <inttypes.h>
#include <stdlib.h>

// Sizes are rounded up to one of 8 steps between powers of two, which wastes an eighth at most.
enum { STEP_BITS = 3, SMALLEST_BLOCK = 512, SIZE_CLASSES = 64 << STEP_BITS };
// Blocks that are kept may add up to this much more than the most that was ever in use.
#define SLACK_BYTES ((int64_t)256 << 20)

typedef struct kept {
    struct kept *next;
    CUdeviceptr block;
} kept;

typedef struct block_pool {
    kept *lists[SIZE_CLASSES];
    kept *unused_nodes;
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

frit_status block_pool_empty(gpu *g) {
    if (g->workspace && !g->running) {
        block_give(g, g->workspace, g->workspace_bytes);
        g->workspace = 0;
        g->workspace_bytes = 0;
    }
    return trim(g);
}

static frit_status ask_driver(gpu *g, int64_t bytes, CUdeviceptr *block) {
    block_pool *pool = pools[g->index];
    if (pool->kept_bytes > pool->peak_bytes + SLACK_BYTES)
        TRY(trim(g));
    frit_status status = WITH_ROOM(g, DRIVER(cuMemAlloc_v2, block, (size_t)bytes));
    if (status != FRIT_ERROR_MEMORY)
        return status;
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
        k->next = pool->unused_nodes;
        pool->unused_nodes = k;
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
    kept **list = &pool->lists[size_class(&bytes)], *k = pool->unused_nodes;
    pool->used_bytes -= bytes;
    if (k) {
        pool->unused_nodes = k->next;
    } else if (!(k = malloc(sizeof(kept)))) {
        gpu_finish(g);
        driver.cuMemFree_v2(block);
        return;
    }
    *k = (kept){*list, block};
    *list = k;
    pool->kept_bytes += bytes;
}

// Every access of a kernel comes here, because kernels are compiled with the hooks of the thread
// sanitizer and linked with these in its place. Global accesses must be aligned and allocated. Each
// byte of shared memory remembers who touched it since the last barrier, which shows up any race.
#include "internal.h"

typedef struct touch {
    unsigned epoch, thread; // MOST_THREADS stands for several readers
} touch;

_Alignas(16) char shared_memory[MOST_SHARED];

static struct { touch written, read; } history[MOST_SHARED];
static unsigned epoch, block_epoch;
static size_t shared_limit;

void watch_barrier(void) { epoch++; }

void watch_block(size_t shared_bytes) {
    block_epoch = ++epoch;
    shared_limit = shared_bytes;
}

static void watch_shared(size_t offset, size_t size, bool writes) {
    unsigned thread = machine_thread();
    if (offset + size > shared_limit)
        trap(CUDA_ERROR_ILLEGAL_ADDRESS, "an access past the end of shared memory");
    for (size_t i = offset; i < offset + size; i++) {
        touch *written = &history[i].written, *read = &history[i].read;
        bool read_by_other = read->epoch == epoch && read->thread != thread;
        if ((written->epoch == epoch && written->thread != thread) || (writes && read_by_other))
            trap(CUDA_ERROR_LAUNCH_FAILED, "a race on shared memory: a barrier is missing");
        if (!writes && written->epoch < block_epoch)
            trap(CUDA_ERROR_LAUNCH_FAILED, "a read of shared memory that nothing has written yet");
        if (writes)
            *written = (touch){epoch, thread};
        else
            *read = (touch){epoch, read_by_other ? MOST_THREADS : thread};
    }
}

void machine_access(const void *address, unsigned long size, int writes) {
    if (!is_in_kernel() || is_fiber_stack(address))
        return;
    size_t offset = (uintptr_t)address - (uintptr_t)shared_memory;
    if (size <= 16 && (uintptr_t)address % size)
        trap(CUDA_ERROR_MISALIGNED_ADDRESS, "a misaligned access");
    if (offset < MOST_SHARED)
        watch_shared(offset, size, writes);
    else if (!is_allocated(address, size))
        trap(CUDA_ERROR_ILLEGAL_ADDRESS, "an access outside every allocation");
}

#define HOOKS(size)                                                                                \
    void __tsan_read##size(const void *at) { machine_access(at, size, 0); }                        \
    void __tsan_write##size(const void *at) { machine_access(at, size, 1); }
HOOKS(1)
HOOKS(2)
HOOKS(4)
HOOKS(8)
HOOKS(16)
void __tsan_read_range(const void *at, size_t size) { machine_access(at, size, 0); }
void __tsan_write_range(const void *at, size_t size) { machine_access(at, size, 1); }
void __tsan_init(void) {}

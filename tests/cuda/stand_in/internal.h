// What the stand-in's files share. One lock covers all of it.
#pragma once

#include "machine.h"
#include "stand_in.h"

#include <cuda.h>
#include <stdint.h>

enum { MOST_GPUS = 2, MOST_THREADS = 1024, MOST_SHARED = 227 << 10, DEFAULT_SHARED = 48 << 10 };

struct CUctx_st {
    int ordinal;
};

// driver.c. Every call that needs a context starts with ENTER, and holds the lock until it returns.
CUresult enter(const char *call);
void leave(const CUresult *entered);
#define ENTER()                                                                                    \
    __attribute__((cleanup(leave))) const CUresult entered = enter(__func__);                      \
    if (entered != CUDA_SUCCESS)                                                                   \
    return entered
// What stand_in.hungry_call and stand_in.failing_call make of `call`.
CUresult planned_failure(const char *call);
CUcontext current_context(void);
// As on a GPU, every later call fails with `error`.
void ruin(CUresult error, const char *format, ...) __attribute__((format(printf, 2, 3)));
CUresult ruined(void);

// memory.c. Device addresses lie in pages that cannot be touched; kernels get the ones behind them.
char *behind(CUdeviceptr address);
bool is_allocated(const char *memory, size_t bytes);
bool is_half_full(void);

// streams.c. Queues a copy of `data` for `run`.
CUresult enqueue(CUstream stream, void (*run)(void *data), const void *data, size_t bytes);
CUresult finish_stream(CUstream stream);
void finish_everything(void);
// For a call that allocates or waits. It fails, and spoils every capture in the global mode, if
// there is one and this thread's mode is global too.
#define ENTER_UNSAFELY()                                                                           \
    ENTER();                                                                                       \
    if (spoil_captures())                                                                          \
    return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED
bool spoil_captures(void);

// blocks.c
void run_grid(const kernel_entry *entry, unsigned blocks, unsigned threads, size_t shared_bytes,
              void **parameters);
// Ruins the context and leaves the kernel.
_Noreturn void trap(CUresult error, const char *what);
bool is_in_kernel(void);
bool is_fiber_stack(const void *address);
// Waits for the whole warp, and returns the `bytes` that each lane gave, EXCHANGE_BYTES apart.
enum { EXCHANGE_BYTES = 32 };
const char *exchange(const void *own, size_t bytes);

// watch.c
void watch_block(size_t shared_bytes);
void watch_barrier(void);

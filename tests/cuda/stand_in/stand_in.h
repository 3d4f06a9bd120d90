// A stand-in for the CUDA driver, NVRTC and cuBLASLt, in one library built against their real
// headers. It compiles CUDA source for the CPU and runs each thread of a block as a fiber. Work on
// a stream does not run until something waits for it, so a missing wait gives wrong numbers.
//
// It is test equipment, and says nothing about speed. This header is what tests may ask of it.
#pragma once

#include <stdbool.h>
#include <stddef.h>

typedef struct stand_in_state {
    // Set these before the first use of CUDA. They start as an H100's, with less memory.
    int gpus, architecture, multiprocessors;
    size_t memory_bytes;
    // Set these at any time.
    const char *hungry_call;  // runs out of memory while over half of it is allocated
    const char *failing_call; // always fails
    enum { LIBRARY_ACCEPTS, LIBRARY_DECLINES, LIBRARY_FINDS_NOTHING, LIBRARY_FINDS_BAD } library;
    _Atomic bool nvrtc_hangs; // until its caller cancels it, which clears this
    // Counts since the process started.
    long kernels, graph_launches, library_calls, allocations, waits, contexts;
    char problem[256]; // why the context was ruined, if it was
} stand_in_state;

extern stand_in_state stand_in;

// Compiles CUDA source, and runs nothing of it, to a shared object at `path`. Its launches through
// the runtime API reach the stand-in too. Returns the compiler's complaints to be freed, or NULL.
char *stand_in_compile(const char *source, const char *include_directory, const char *path);

// One GPU, shared by every thread. All of frit's work on it is started under one lock and runs in
// that order, whichever streams carry it. So memory can be reused as soon as it is released, and
// one workspace and one fault record serve every program.
#pragma once

#include "ir/graph/graph.h"
#include "ir/target/target.h"
#include "runtime/cuda/cuda.h"
#include "runtime/cuda/libraries.h"

#include <pthread.h>

enum { MAX_GPUS = 64 };

// The record that kernels fill in, as codegen/prelude/cuda.h declares it.
typedef struct gpu_fault {
    int check; // one more than the position of the failed check, or 0
    int64_t value;
    const check *checks; // the failing kernel's list, in host memory
} gpu_fault;

typedef struct gpu {
    pthread_mutex_t lock;
    int index;
    target target;
    CUcontext context;
    CUstreamCaptureMode callers_mode; // of the thread that holds the lock
    CUstream stream;   // of the thread that holds the lock, once it has been put in order
    bool ordered;      // whether it has been
    bool left_default; // the latest work was on another stream than the default one
    CUevent latest;    // follows that work
    CUstream capture;  // records graphs, and runs nothing
    CUdeviceptr workspace;
    int64_t workspace_bytes;
    bool running;  // a program is being started, and needs the workspace
    char *staging; // pinned, for uploads
    size_t staged_bytes;
    struct {
        CUdeviceptr record;
        gpu_fault *copy; // pinned
        CUevent copied;
        enum { VERDICT_CLEAN, VERDICT_UNREAD, VERDICT_COMING, VERDICT_FAILED } state;
        check failed;
    } verdict;
    cublasLtHandle_t blas;
    CUdeviceptr blas_workspace;
    CUfunction plain_product; // once cuBLASLt has refused a call
} gpu;

// FRIT_OK if frit can use GPU `index`. Unlike opening, it creates no context.
frit_status gpu_check(int index);
frit_status gpu_open(int index, gpu **result);
bool gpu_is_open(int index);

// Takes the lock and makes the context current. gpu_leave restores the caller's context and
// returns `status`, unless that is FRIT_OK and leaving fails.
frit_status gpu_enter(int index, gpu **result);
frit_status gpu_leave(gpu *g, frit_status status);

// The rest need the lock.

// Sets g->stream to this thread's stream, and makes that wait for frit's earlier work.
frit_status gpu_order(gpu *g);
// Waits for this thread's stream, and so for all of frit's work.
frit_status gpu_finish(gpu *g);

// A verdict is whether any check has failed. It is asked for after the kernels that check, awaited
// when it matters, and reported once.
frit_status verdict_request(gpu *g);
frit_status verdict_await(gpu *g);
frit_status verdict_report(gpu *g);

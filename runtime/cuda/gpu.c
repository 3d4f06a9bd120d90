// Opening GPUs, keeping their streams in order, and the public functions that do no more than that.
#include "runtime/cuda/gpu.h"

#include "ir/reference/evaluate.h"
#include "runtime/host/settings.h"

#include <stdatomic.h>

enum { OLDEST_ARCHITECTURE = 75 };

static gpu gpus[MAX_GPUS];
static atomic_bool opened[MAX_GPUS];
static pthread_mutex_t opening = PTHREAD_MUTEX_INITIALIZER;
static _Thread_local CUstream streams[MAX_GPUS];
static atomic_bool tf32_allowed, checks_deferred;

static frit_status count_gpus(int *count) {
    TRY(driver_load());
    TRY(DRIVER(cuDeviceGetCount, count));
    *count = *count < MAX_GPUS ? *count : MAX_GPUS;
    return FRIT_OK;
}

static frit_status find_gpu(int index, CUdevice *handle) {
    int count;
    TRY(count_gpus(&count));
    if (index < 0 || index >= count)
        return fail(FRIT_ERROR_DEVICE, "there is no cuda:%d: this machine has %d GPU%s", index,
                    count, count == 1 ? "" : "s");
    return DRIVER(cuDeviceGet, handle, index);
}

static frit_status describe_gpu(CUdevice handle, int index, target *t) {
    int major, minor, multiprocessors, shared, l2;
    TRY(DRIVER(cuDeviceGetAttribute, &major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, handle));
    TRY(DRIVER(cuDeviceGetAttribute, &minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, handle));
    if (major * 10 + minor < OLDEST_ARCHITECTURE)
        return fail(FRIT_ERROR_DEVICE,
                    "cuda:%d is too old: its compute capability is %d.%d, and frit needs %d.%d",
                    index, major, minor, OLDEST_ARCHITECTURE / 10, OLDEST_ARCHITECTURE % 10);
    TRY(DRIVER(cuDeviceGetAttribute, &multiprocessors, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT,
               handle));
    TRY(DRIVER(cuDeviceGetAttribute, &shared, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN,
               handle));
    TRY(DRIVER(cuDeviceGetAttribute, &l2, CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE, handle));
    *t = (target){.isa = ISA_CUDA,
                  .vector_bytes = 16,
                  .vector_registers = 64,
                  .l1_bytes = shared,
                  .l2_bytes = l2,
                  .gpu = {.architecture = major * 10 + minor, .multiprocessors = multiprocessors}};
    return FRIT_OK;
}

frit_status gpu_check(int index) {
    CUdevice handle = 0;
    TRY(find_gpu(index, &handle));
    return describe_gpu(handle, index, &(target){0});
}

// While another thread captures a graph in CUDA's default mode, a call that allocates or waits
// fails and spoils that capture, unless the calling thread's own mode is the relaxed one.
static frit_status push_context(gpu *g) {
    TRY(DRIVER(cuCtxPushCurrent_v2, g->context));
    g->callers_mode = CU_STREAM_CAPTURE_MODE_RELAXED;
    driver.cuThreadExchangeStreamCaptureMode(&g->callers_mode);
    return FRIT_OK;
}

static void pop_context(gpu *g) {
    CUcontext popped;
    driver.cuThreadExchangeStreamCaptureMode(&g->callers_mode);
    driver.cuCtxPopCurrent_v2(&popped);
}

// What an earlier attempt made is kept, so that opening can be tried again when memory was short.
static frit_status furnish(gpu *g) {
    if (!g->latest)
        TRY(DRIVER(cuEventCreate, &g->latest, CU_EVENT_DISABLE_TIMING));
    if (!g->capture)
        TRY(DRIVER(cuStreamCreate, &g->capture, CU_STREAM_NON_BLOCKING));
    if (!g->verdict.copied)
        TRY(DRIVER(cuEventCreate, &g->verdict.copied, CU_EVENT_DISABLE_TIMING));
    if (!g->verdict.copy)
        TRY(DRIVER(cuMemAllocHost_v2, (void **)&g->verdict.copy, sizeof(gpu_fault)));
    if (!g->verdict.record)
        TRY(DRIVER(cuMemAlloc_v2, &g->verdict.record, sizeof(gpu_fault)));
    return DRIVER(cuMemsetD8Async, g->verdict.record, 0, sizeof(gpu_fault), NULL);
}

// The primary context is the one that every other CUDA library uses. It is kept until exit.
static frit_status open_once(gpu *g, int index, CUdevice handle) {
    TRY(describe_gpu(handle, index, &g->target));
    if (!g->context)
        TRY(DRIVER(cuDevicePrimaryCtxRetain, &g->context, handle));
    TRY(push_context(g));
    frit_status status = furnish(g);
    pop_context(g);
    TRY(status);
    g->index = index;
    pthread_mutex_init(&g->lock, NULL);
    opened[index] = true;
    return FRIT_OK;
}

bool gpu_is_open(int index) { return index >= 0 && index < MAX_GPUS && opened[index]; }

frit_status gpu_open(int index, gpu **result) {
    if (!gpu_is_open(index)) {
        CUdevice handle = 0;
        TRY(find_gpu(index, &handle));
        pthread_mutex_lock(&opening);
        frit_status status = opened[index] ? FRIT_OK : open_once(&gpus[index], index, handle);
        pthread_mutex_unlock(&opening);
        TRY(status);
    }
    *result = &gpus[index];
    return FRIT_OK;
}

frit_status gpu_enter(int index, gpu **result) {
    TRY(gpu_open(index, result));
    pthread_mutex_lock(&(*result)->lock);
    frit_status status = push_context(*result);
    if (status != FRIT_OK)
        pthread_mutex_unlock(&(*result)->lock);
    return status;
}

// The caller may destroy its stream at any time, so the event is recorded now and not when needed.
frit_status gpu_leave(gpu *g, frit_status status) {
    CUresult result = CUDA_SUCCESS;
    if (g->ordered && g->stream)
        result = driver.cuEventRecord(g->latest, g->stream);
    g->ordered = false;
    pop_context(g);
    pthread_mutex_unlock(&g->lock);
    return status != FRIT_OK ? status : driver_status(result, "cuEventRecord");
}

static frit_status follow_latest(gpu *g, CUstream stream) {
    if (!g->left_default && !stream)
        return FRIT_OK;
    if (!g->left_default)
        TRY(DRIVER(cuEventRecord, g->latest, NULL));
    return DRIVER(cuStreamWaitEvent, stream, g->latest, 0);
}

frit_status gpu_order(gpu *g) {
    if (g->ordered)
        return FRIT_OK;
    g->stream = streams[g->index];
    TRY(follow_latest(g, g->stream));
    g->left_default = g->stream != NULL;
    g->ordered = true;
    return FRIT_OK;
}

frit_status gpu_finish(gpu *g) {
    TRY(gpu_order(g));
    return DRIVER(cuStreamSynchronize, g->stream);
}

frit_status verdict_request(gpu *g) {
    if (g->verdict.state != VERDICT_UNREAD)
        return FRIT_OK;
    TRY(gpu_order(g));
    TRY(DRIVER(cuMemcpyDtoHAsync_v2, g->verdict.copy, g->verdict.record, sizeof(gpu_fault),
               g->stream));
    TRY(DRIVER(cuEventRecord, g->verdict.copied, g->stream));
    g->verdict.state = VERDICT_COMING;
    return FRIT_OK;
}

frit_status verdict_await(gpu *g) {
    TRY(verdict_request(g));
    if (g->verdict.state != VERDICT_COMING)
        return FRIT_OK;
    TRY(DRIVER(cuEventSynchronize, g->verdict.copied));
    const gpu_fault *fault = g->verdict.copy;
    g->verdict.state = fault->check ? VERDICT_FAILED : VERDICT_CLEAN;
    if (fault->check)
        g->verdict.failed = fault->checks[fault->check - 1];
    return FRIT_OK;
}

frit_status verdict_report(gpu *g) {
    TRY(verdict_await(g));
    if (g->verdict.state == VERDICT_CLEAN)
        return FRIT_OK;
    TRY(gpu_order(g));
    TRY(DRIVER(cuMemsetD8Async, g->verdict.record, 0, sizeof(gpu_fault), g->stream));
    g->verdict.state = VERDICT_CLEAN;
    return fail_check(&g->verdict.failed, g->verdict.copy->value);
}

// Managed memory serves every GPU, whichever one it was allocated for.
static frit_status check_pointer(gpu *g, const void *address) {
    CUpointer_attribute wanted[] = {CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
                                    CU_POINTER_ATTRIBUTE_IS_MANAGED,
                                    CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL};
    unsigned kind = 0, managed = 0;
    int owner = -1;
    void *answers[] = {&kind, &managed, &owner};
    TRY(DRIVER(cuPointerGetAttributes, 3, wanted, answers, (CUdeviceptr)address));
    if (!managed && (kind != CU_MEMORYTYPE_DEVICE || owner != g->index))
        return fail(FRIT_ERROR_ARGUMENT, "the address %p is not in the memory of cuda:%d", address,
                    g->index);
    return gpu_order(g);
}

frit_status cuda_check_pointer(int index, const void *address) {
    gpu *g;
    TRY(gpu_enter(index, &g));
    return gpu_leave(g, check_pointer(g, address));
}

bool frit_cuda_is_available(void) { return gpu_check(0) == FRIT_OK && nvrtc_load() == FRIT_OK; }

int frit_cuda_device_count(void) {
    int count;
    return count_gpus(&count) == FRIT_OK ? count : 0;
}

frit_cuda_stream cuda_stream(int index) {
    return index >= 0 && index < MAX_GPUS ? streams[index] : NULL;
}

frit_status cuda_set_stream(int index, frit_cuda_stream stream) {
    gpu *g;
    CUcontext owner;
    TRY(gpu_enter(index, &g));
    TRY(gpu_leave(g, DRIVER(cuStreamGetCtx, stream, &owner)));
    if (owner != g->context)
        return fail(FRIT_ERROR_ARGUMENT,
                    "frit_cuda_set_stream: the stream is not of the primary context of cuda:%d",
                    index);
    streams[index] = stream;
    return FRIT_OK;
}

frit_status cuda_stream_wait(int index, frit_cuda_stream stream) {
    gpu *g;
    TRY(gpu_enter(index, &g));
    return gpu_leave(g, follow_latest(g, stream));
}

// Once the thread's stream has been put in order, the event is free until gpu_leave.
static frit_status follow_stream(gpu *g, CUstream stream) {
    TRY(gpu_order(g));
    TRY(DRIVER(cuEventRecord, g->latest, stream));
    return DRIVER(cuStreamWaitEvent, g->stream, g->latest, 0);
}

frit_status cuda_wait_for_stream(int index, frit_cuda_stream stream) {
    gpu *g;
    TRY(gpu_enter(index, &g));
    return gpu_leave(g, follow_stream(g, stream));
}

frit_status cuda_wait(int index) {
    gpu *g;
    TRY(gpu_enter(index, &g));
    return gpu_leave(g, gpu_finish(g));
}

frit_status cuda_report_checks(int index) {
    gpu *g;
    TRY(gpu_enter(index, &g));
    return gpu_leave(g, verdict_report(g));
}

frit_status cuda_synchronize(int index) {
    gpu *g;
    TRY(gpu_enter(index, &g));
    frit_status status = gpu_finish(g);
    return gpu_leave(g, status == FRIT_OK ? verdict_report(g) : status);
}

bool frit_cuda_get_allow_tf32(void) { return tf32_allowed; }
void frit_cuda_set_allow_tf32(bool allow) {
    if (atomic_exchange(&tf32_allowed, allow) != allow)
        settings_advance_epoch();
}
bool frit_cuda_get_deferred_checks(void) { return checks_deferred; }
void frit_cuda_set_deferred_checks(bool deferred) { checks_deferred = deferred; }

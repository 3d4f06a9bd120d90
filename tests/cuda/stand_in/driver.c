// Devices, contexts, modules and launches, with the limits that a real driver enforces.
#include "internal.h"

#include <dlfcn.h>
#include <elf.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MOST_PARAMETER_BYTES = 4096, DEEPEST_CONTEXTS = 16, MOST_ALLOWANCES = 256 };

stand_in_state stand_in = {
    .gpus = 1, .architecture = 90, .multiprocessors = 132, .memory_bytes = (size_t)8 << 30};

static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static struct CUctx_st primary[MOST_GPUS] = {{0}, {1}};
static _Thread_local CUcontext contexts[DEEPEST_CONTEXTS];
static _Thread_local int depth;
static _Atomic bool initialised;
static CUresult sticky;
static struct {
    void (*kernel)(void);
    int bytes;
} allowances[MOST_ALLOWANCES]; // of more shared memory than the default
static int allowance_count;

CUcontext current_context(void) { return depth ? contexts[depth - 1] : NULL; }
CUresult ruined(void) { return sticky; }

// The driver's own names may end with a version.
static bool is_named(const char *call, const char *name) {
    return name && strncmp(call, name, strlen(name)) == 0;
}

CUresult planned_failure(const char *call) {
    if (is_named(call, stand_in.hungry_call) && is_half_full())
        return CUDA_ERROR_OUT_OF_MEMORY;
    return is_named(call, stand_in.failing_call) ? CUDA_ERROR_NOT_SUPPORTED : CUDA_SUCCESS;
}

CUresult enter(const char *call) {
    pthread_mutex_lock(&lock);
    if (!initialised || !depth)
        return initialised ? CUDA_ERROR_INVALID_CONTEXT : CUDA_ERROR_NOT_INITIALIZED;
    return sticky ? sticky : planned_failure(call);
}

void leave(const CUresult *entered) {
    (void)entered;
    pthread_mutex_unlock(&lock);
}

void ruin(CUresult error, const char *format, ...) {
    if (sticky)
        return;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(stand_in.problem, sizeof stand_in.problem, format, arguments);
    va_end(arguments);
    sticky = error;
}

// Kernels are linked with nothing, and find this library's symbols when they are loaded.
CUresult cuInit(unsigned flags) {
    Dl_info self;
    if (flags || !dladdr((void *)run_grid, &self) ||
        !dlopen(self.dli_fname, RTLD_NOW | RTLD_GLOBAL))
        return CUDA_ERROR_INVALID_VALUE;
    const char *multiprocessors = getenv("STAND_IN_MULTIPROCESSORS");
    if (multiprocessors)
        stand_in.multiprocessors = (int)strtol(multiprocessors, NULL, 10);
    initialised = stand_in.gpus > 0;
    return initialised ? CUDA_SUCCESS : CUDA_ERROR_NO_DEVICE;
}

CUresult cuDriverGetVersion(int *version) {
    const char *chosen = getenv("STAND_IN_DRIVER_VERSION");
    *version = chosen ? (int)strtol(chosen, NULL, 10) : CUDA_VERSION;
    return CUDA_SUCCESS;
}

CUresult cuGetErrorString(CUresult error, const char **text) {
    *text = error == sticky ? stand_in.problem : "the stand-in refused the call";
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetCount(int *count) {
    *count = stand_in.gpus;
    return initialised ? CUDA_SUCCESS : CUDA_ERROR_NOT_INITIALIZED;
}

CUresult cuDeviceGet(CUdevice *device, int ordinal) {
    *device = ordinal;
    return ordinal >= 0 && ordinal < stand_in.gpus ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE;
}

static int most_shared(void) {
    return stand_in.architecture >= 90 ? MOST_SHARED
                                       : (stand_in.architecture >= 80 ? 99 : 64) << 10;
}

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice device) {
    switch (attribute) {
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR: *value = stand_in.architecture / 10; break;
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR: *value = stand_in.architecture % 10; break;
    case CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT: *value = stand_in.multiprocessors; break;
    case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN: *value = most_shared(); break;
    case CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE: *value = 50 << 20; break;
    default: return CUDA_ERROR_NOT_SUPPORTED;
    }
    return cuDeviceGet(&device, device);
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device) {
    CUresult result = cuDeviceGet(&device, device);
    *context = result == CUDA_SUCCESS ? &primary[device] : NULL;
    stand_in.contexts += result == CUDA_SUCCESS;
    return result;
}

CUresult cuCtxPushCurrent(CUcontext context) {
    if (!context || depth == DEEPEST_CONTEXTS)
        return CUDA_ERROR_INVALID_CONTEXT;
    contexts[depth++] = context;
    return CUDA_SUCCESS;
}

CUresult cuCtxPopCurrent(CUcontext *context) {
    *context = current_context();
    depth -= depth > 0;
    return *context ? CUDA_SUCCESS : CUDA_ERROR_INVALID_CONTEXT;
}

// An image is a shared object, which ends with its section headers.
CUresult cuModuleLoadData(CUmodule *module, const void *image) {
    ENTER_UNSAFELY();
    Elf64_Ehdr header;
    memcpy(&header, image, sizeof header);
    if (memcmp(header.e_ident, ELFMAG, SELFMAG) != 0)
        return CUDA_ERROR_INVALID_IMAGE;
    size_t bytes = header.e_shoff + (size_t)header.e_shnum * header.e_shentsize;
    char path[] = "/tmp/frit-module-XXXXXX";
    int file = mkstemp(path);
    bool written = file >= 0 && write(file, image, bytes) == (ssize_t)bytes;
    close(file);
    *module = written ? dlopen(path, RTLD_NOW) : NULL;
    unlink(path);
    return *module ? CUDA_SUCCESS : CUDA_ERROR_INVALID_IMAGE;
}

CUresult cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name) {
    ENTER();
    char symbol[256];
    snprintf(symbol, sizeof symbol, "%s_entry", name);
    return (*function = dlsym(module, symbol)) ? CUDA_SUCCESS : CUDA_ERROR_NOT_FOUND;
}

CUresult cuModuleUnload(CUmodule module) {
    ENTER();
    return dlclose(module) ? CUDA_ERROR_INVALID_HANDLE : CUDA_SUCCESS;
}

int machine_allow_shared(void (*kernel)(void), int bytes) {
    ENTER();
    if (bytes > most_shared())
        return CUDA_ERROR_INVALID_VALUE;
    int at = allowance_count++ % MOST_ALLOWANCES;
    allowances[at].kernel = kernel;
    allowances[at].bytes = bytes;
    return CUDA_SUCCESS;
}

CUresult cuFuncSetAttribute(CUfunction function, CUfunction_attribute attribute, int value) {
    return attribute == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
               ? machine_allow_shared(((const kernel_entry *)function)->kernel, value)
               : CUDA_ERROR_NOT_SUPPORTED;
}

static bool may_share(const kernel_entry *entry, size_t bytes) {
    for (int i = 0; i < MOST_ALLOWANCES && bytes > DEFAULT_SHARED; i++)
        if (allowances[i].kernel == entry->kernel && bytes <= (size_t)allowances[i].bytes)
            return true;
    return bytes <= DEFAULT_SHARED;
}

// Each parameter starts at a multiple of 8 bytes.
typedef struct launch {
    kernel_entry entry;
    unsigned blocks, threads;
    size_t shared_bytes;
    uint64_t parameters[MOST_PARAMETER_BYTES / 8];
} launch;

static size_t words_of(const kernel_entry *entry, int i) {
    return entry->sizes[i] ? (entry->sizes[i] + 7) / 8 : 1;
}

static void run_launch(void *data) {
    launch *l = data;
    void *parameters[MOST_PARAMETER_BYTES / 8];
    size_t at = 0;
    for (int i = 0; i < l->entry.count; at += words_of(&l->entry, i++))
        parameters[i] = &l->parameters[at];
    stand_in.kernels++;
    run_grid(&l->entry, l->blocks, l->threads, l->shared_bytes, parameters);
}

int machine_launch(const kernel_entry *entry, unsigned blocks, unsigned threads, void **parameters,
                   unsigned long shared_bytes, void *stream) {
    ENTER();
    if (!blocks || blocks > INT32_MAX || !threads || threads > MOST_THREADS ||
        (int)threads > entry->most_threads || !may_share(entry, shared_bytes))
        return CUDA_ERROR_INVALID_VALUE;
    launch l = {*entry, blocks, threads, shared_bytes, {0}};
    size_t at = 0;
    for (int i = 0; i < entry->count; at += words_of(entry, i++)) {
        if (at + words_of(entry, i) > MOST_PARAMETER_BYTES / 8)
            return CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES;
        if (entry->sizes[i])
            memcpy(&l.parameters[at], parameters[i], (size_t)entry->sizes[i]);
        else
            l.parameters[at] = (uintptr_t)behind(*(CUdeviceptr *)parameters[i]);
    }
    return (int)enqueue(stream, run_launch, &l, offsetof(launch, parameters) + 8 * at);
}

// frit launches along x alone.
CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                        unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                        CUstream stream, void **parameters, void **extra) {
    ENTER();
    if (grid_y != 1 || grid_z != 1 || block_y != 1 || block_z != 1 || extra)
        return CUDA_ERROR_NOT_SUPPORTED;
    return machine_launch((const kernel_entry *)function, grid_x, block_x, parameters, shared_bytes,
                          stream);
}

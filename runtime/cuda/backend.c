// The CUDA back end, put together, and the loading of its compiled modules.
#include "codegen/cuda/cuda.h"
#include "runtime/cuda/compile.h"
#include "runtime/cuda/memory.h"
#include "runtime/cuda/run.h"

static frit_status open_device(int index) {
    gpu *g;
    return gpu_open(index, &g);
}

static void trim_devices(void) {
    for (int i = 0; i < MAX_GPUS; i++)
        if (gpu_is_open(i))
            cuda_empty_cache(i);
}

static frit_status describe_device(int index, target *t) {
    gpu *g;
    TRY(gpu_open(index, &g));
    *t = g->target;
    t->gpu.tf32 = frit_cuda_get_allow_tf32();
    t->gpu.library = cublas_load() == FRIT_OK;
    return FRIT_OK;
}

static kernel_source *emit_kernel(arena *a, const kernel *k, const target *t) {
    (void)t;
    return cuda_kernel_source(a, k);
}

static void print_unit(text *out, const target *t, const char *kernels, const source_vec *sources) {
    (void)t;
    (void)sources;
    cuda_unit(out, kernels);
}

static frit_status load_module(int index, const void *image, size_t bytes, void **module) {
    (void)bytes;
    gpu *g;
    TRY(gpu_enter(index, &g));
    return gpu_leave(g, WITH_ROOM(g, DRIVER(cuModuleLoadData, (CUmodule *)module, image)));
}

static frit_status find_kernel(int index, void *module, const char *symbol, void **entry) {
    gpu *g;
    TRY(gpu_enter(index, &g));
    return gpu_leave(
        g, WITH_ROOM(g, DRIVER(cuModuleGetFunction, (CUfunction *)entry, module, symbol)));
}

static void unload_module(int index, void *module) {
    gpu *g;
    if (gpu_enter(index, &g) != FRIT_OK)
        return;
    gpu_finish(g);
    driver.cuModuleUnload(module);
    gpu_leave(g, FRIT_OK);
}

const backend cuda_backend = {
    .open = open_device,
    .wait = cuda_wait,
    .allocate = cuda_allocate,
    .release = cuda_release,
    .trim = trim_devices,
    .copy = cuda_copy,
    .fill = cuda_fill,
    .describe = describe_device,
    .toolchain = {.emit = emit_kernel,
                  .unit = print_unit,
                  .identify = nvrtc_identify,
                  .compile = nvrtc_compile,
                  .load = load_module,
                  .find = find_kernel,
                  .unload = unload_module},
    .library_refuses = cuda_library_refuses,
    .prepare = cuda_prepare,
    .run = cuda_run,
};

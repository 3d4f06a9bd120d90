// The stand-in must catch what a GPU would punish, or the tests that pass on it mean little.
#include "tests/cuda/stand_in/stand_in.h"

#include <criterion/criterion.h>
#include <cuda.h>
#include <nvrtc.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

enum { THREADS = 64, BYTES = THREADS * sizeof(float) };

// Reverses a block's values, with one mistake or none.
static const char source[] = "#define KERNEL extern \"C\" __global__\n"
                             "extern \"C\" __shared__ char shared_memory[];\n"
                             "struct alignas(16) four { float at[4]; };\n"
                             "KERNEL void __launch_bounds__(64) reverse(float *x, char mistake) {\n"
                             "    float *held = (float *)shared_memory;\n"
                             "    int i = threadIdx.x;\n"
                             "    held[i] = x[i + (mistake == 'o')];\n"
                             "    if (mistake == 'a') *(four *)(x + 1) = *(four *)(x + 8);\n"
                             "    if (mistake == 'w' && i % 2) __shfl_xor_sync(~0u, i, 1);\n"
                             "    if (mistake == 'd' && i >= 32) return;\n"
                             "    if (mistake != 'b') __syncthreads();\n"
                             "    x[i] = held[mistake == 'b' ? i / 2 : 63 - i];\n"
                             "}\n";

static CUdeviceptr values;
static CUfunction reverse;

static void open_gpu(void) {
    CUcontext context;
    cr_assert_eq(cuInit(0), CUDA_SUCCESS);
    cr_assert_eq(cuDevicePrimaryCtxRetain(&context, 0), CUDA_SUCCESS);
    cr_assert_eq(cuMemAlloc(&values, BYTES), CUDA_ERROR_INVALID_CONTEXT);
    cr_assert_eq(cuCtxPushCurrent(context), CUDA_SUCCESS);
    cr_assert_eq(cuMemAlloc(&values, BYTES), CUDA_SUCCESS);
}

static void load_kernel(void) {
    open_gpu();
    setenv("STAND_IN_SKIPS_NVRTC", "1", 1);
    nvrtcProgram program;
    size_t bytes;
    cr_assert_eq(nvrtcCreateProgram(&program, source, "reverse.cu", 0, NULL, NULL), NVRTC_SUCCESS);
    cr_assert_eq(nvrtcCompileProgram(program, 0, NULL), NVRTC_SUCCESS);
    nvrtcGetCUBINSize(program, &bytes);
    char *image = malloc(bytes);
    nvrtcGetCUBIN(program, image);
    CUmodule module;
    cr_assert_eq(cuModuleLoadData(&module, image), CUDA_SUCCESS);
    cr_assert_eq(cuModuleGetFunction(&reverse, module, "reverse"), CUDA_SUCCESS);
    free(image);
    nvrtcDestroyProgram(&program);
}

static CUresult start(char mistake, unsigned threads, unsigned shared_bytes) {
    return cuLaunchKernel(reverse, 1, 1, 1, threads, 1, 1, shared_bytes, NULL,
                          (void *[]){&values, &mistake}, NULL);
}

static void expect_caught(char mistake, unsigned shared_bytes, const char *words) {
    load_kernel();
    cr_assert_eq(start(mistake, THREADS, shared_bytes), CUDA_SUCCESS);
    cr_expect_neq(cuStreamSynchronize(NULL), CUDA_SUCCESS);
    cr_expect_not_null(strstr(stand_in.problem, words), "%s", stand_in.problem);
    cr_expect_neq(cuMemAlloc(&values, BYTES), CUDA_SUCCESS, "the context should stay ruined");
}

Test(stand_in, runs_a_correct_kernel_only_when_it_is_waited_for) {
    load_kernel();
    float x[THREADS] = {7};
    cr_assert_eq(cuMemcpyHtoDAsync(values, x, BYTES, NULL), CUDA_SUCCESS);
    cr_assert_eq(start(0, THREADS, BYTES), CUDA_SUCCESS);
    cr_expect_eq(stand_in.kernels, 0);
    cr_assert_eq(cuMemcpyDtoHAsync(x, values, BYTES, NULL), CUDA_SUCCESS);
    cr_expect(x[0] == 0 && x[THREADS - 1] == 7);
}

Test(stand_in, catches_a_missing_barrier) { expect_caught('b', BYTES, "a barrier is missing"); }
Test(stand_in, catches_a_barrier_that_some_threads_miss) {
    expect_caught('d', BYTES, "part of a block");
}
Test(stand_in, catches_a_shuffle_that_some_lanes_miss) {
    expect_caught('w', BYTES, "part of a warp");
}
Test(stand_in, catches_a_read_past_an_allocation) { expect_caught('o', BYTES, "every allocation"); }
Test(stand_in, catches_a_misaligned_access) { expect_caught('a', BYTES, "misaligned"); }
Test(stand_in, catches_too_little_shared_memory) { expect_caught(0, BYTES - 4, "past the end"); }

Test(stand_in, enforces_the_limits_of_a_launch) {
    load_kernel();
    cr_expect_eq(start(0, 2 * THREADS, BYTES), CUDA_ERROR_INVALID_VALUE);
    cr_expect_eq(start(0, THREADS, 64 << 10), CUDA_ERROR_INVALID_VALUE);
    CUfunction_attribute limit = CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
    cr_expect_eq(cuFuncSetAttribute(reverse, limit, 256 << 10), CUDA_ERROR_INVALID_VALUE);
    cr_expect_eq(cuFuncSetAttribute(reverse, limit, 64 << 10), CUDA_SUCCESS);
    cr_expect_eq(start(0, THREADS, 64 << 10), CUDA_SUCCESS);
    CUcontext context;
    cuCtxPopCurrent(&context);
    cr_expect_eq(start(0, THREADS, BYTES), CUDA_ERROR_INVALID_CONTEXT);
}

Test(stand_in, keeps_device_memory_from_the_host, .signal = SIGSEGV) {
    open_gpu();
    signal(SIGSEGV, SIG_DFL); // a sanitizer has a handler of its own
    *(volatile float *)values = 1;
}

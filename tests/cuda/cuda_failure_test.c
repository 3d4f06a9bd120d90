// What frit does when NVIDIA's libraries run out of memory, refuse, hang or are hard to find.
#include "tests/cuda/on_stand_in.h"
#include "tests/support/sandbox.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MEMORY_BYTES = 256 << 20, LENGTH = 1 << 16 };

static void begin_with_little_memory(void) {
    stand_in.memory_bytes = MEMORY_BYTES;
    begin_on_gpu();
}

static frit_tensor most_of_the_memory(void) {
    frit_tensor t = frit_empty(FRIT_DIMS(MEMORY_BYTES / 8 * 5), FRIT_U8);
    EXPECT_OK(frit_realize(t));
    return t;
}

static frit_tensor total(frit_tensor x) { return frit_sum(x, FRIT_NO_DIMS, false); }

// A sum of this length takes two kernels, and so is worth a graph from its second call on.
static void sum_repeatedly(int calls) {
    frit_tensor x = frit_ones(FRIT_DIMS(LENGTH), FRIT_F32);
    frit_tensor sum = frit_zeros(FRIT_NO_DIMS, FRIT_F32);
    frit_function *f = compiled(total, x);
    for (int i = 0; i < calls; i++) {
        EXPECT_OK(frit_call_into(f, &x, 1, &sum, 1));
        EXPECT_VALUES(sum, LENGTH);
    }
    frit_function_free(f);
}

// The smallest that goes to cuBLASLt.
static frit_tensor large_product(void) {
    frit_tensor a = frit_ones(FRIT_DIMS(512, 256), FRIT_F32);
    frit_tensor b = frit_ones(FRIT_DIMS(256, 512), FRIT_F32);
    EXPECT_OK(frit_realize_all((frit_tensor[]){a, b}, 2));
    return frit_matmul(a, b);
}

TestSuite(memory, .init = begin_with_little_memory);

Test(memory, each_call_is_tried_again_once_the_pool_is_empty) {
    static const char *const calls[] = {"cuModuleLoadData", "cuModuleGetFunction", "cuLaunchKernel",
                                        "cuMemsetD32Async", "cuGraphInstantiate",  "cuGraphLaunch"};
    for (size_t i = 0; i < sizeof calls / sizeof *calls; i++) {
        frit_empty_cache();
        frit_release(most_of_the_memory());
        stand_in.hungry_call = calls[i];
        long graphs = stand_in.graph_launches;
        sum_repeatedly(2);
        cr_expect_eq(stand_in.graph_launches, graphs + 1, "%s", calls[i]);
    }
}

Test(memory, the_library_is_tried_again_too) {
    static const char *const calls[] = {"cublasLtCreate", "cublasLtMatmul"};
    for (int i = 0; i < 2; i++) {
        frit_release(most_of_the_memory());
        stand_in.hungry_call = calls[i];
        EXPECT_OK(frit_realize(large_product()));
    }
}

Test(memory, running_out_while_loading_a_kernel_says_so) {
    frit_tensor held = most_of_the_memory(), x = F32S(1, 2);
    stand_in.hungry_call = "cuModuleLoadData";
    EXPECT_ERROR(twice(x), FRIT_ERROR_MEMORY, "cuModuleLoadData");
    frit_release(held);
    EXPECT_VALUES(twice(x), 2, 4);
}

TestSuite(graphs, .init = begin_on_gpu);

Test(graphs, that_cannot_be_made_leave_the_kernels_to_run_one_by_one) {
    static const char *const calls[] = {"cuStreamBeginCapture", "cuStreamEndCapture",
                                        "cuGraphInstantiate", "cuGraphLaunch"};
    for (size_t i = 0; i < sizeof calls / sizeof *calls; i++) {
        stand_in.failing_call = calls[i];
        sum_repeatedly(2);
    }
    cr_expect_eq(stand_in.graph_launches, 0);
}

static void *use_frit(void *unused) {
    frit_scope scope = frit_scope_begin();
    EXPECT_OK(frit_set_device(GPU(0)));
    sum_repeatedly(2);
    frit_scope_end(scope);
    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_GLOBAL;
    cuThreadExchangeStreamCaptureMode(&mode);
    cr_expect_eq(mode, CU_STREAM_CAPTURE_MODE_GLOBAL, "the thread's mode was left changed");
    return unused;
}

Test(graphs, that_another_thread_is_capturing_are_not_spoiled) {
    CUstream stream = new_stream(0);
    CUgraph graph;
    pthread_t thread;
    cr_assert_eq(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL), CUDA_SUCCESS);
    cr_assert(!pthread_create(&thread, NULL, use_frit, NULL) && !pthread_join(thread, NULL));
    cr_assert_eq(cuStreamEndCapture(stream, &graph), CUDA_SUCCESS);
    cuGraphDestroy(graph);
}

// The kernel is started but never waited for, since emulating it would take minutes.
static void expect_a_generated_product(int library) {
    begin_on_gpu();
    stand_in.library = library;
    EXPECT_OK(frit_realize(large_product()));
    cr_expect_gt(
        frit_counter_value(FRIT_COUNTER_COMPILES) + frit_counter_value(FRIT_COUNTER_DISK_HITS), 0);
}

Test(library, that_declines_is_replaced) { expect_a_generated_product(LIBRARY_DECLINES); }
Test(library, that_finds_nothing_is_replaced) { expect_a_generated_product(LIBRARY_FINDS_NOTHING); }
Test(library, that_finds_a_bad_one_is_replaced) { expect_a_generated_product(LIBRARY_FINDS_BAD); }

Test(library, that_refuses_at_the_launch_is_replaced) {
    begin_on_gpu();
    frit_tensor x = frit_ones(FRIT_DIMS(512, 512), FRIT_F32), result;
    frit_scope trace = frit_trace_begin();
    frit_named in = {"x", frit_input(x)}, out = {"y", frit_matmul(in.tensor, in.tensor)};
    frit_function *f;
    EXPECT_OK(frit_compile(&in, 1, &out, 1, &f));
    frit_scope_end(trace);
    cr_assert_eq(
        frit_counter_value(FRIT_COUNTER_COMPILES) + frit_counter_value(FRIT_COUNTER_DISK_HITS), 0);
    stand_in.library = LIBRARY_DECLINES;
    EXPECT_OK(frit_call(f, &x, 1, &result, 1));
}

static void begin_with_nvrtc_hanging(void) {
    setenv("FRIT_CACHE_DIR", sandbox_path("kernels"), 1);
    begin_on_gpu();
    stand_in.nvrtc_hangs = true;
}

static void await_cancellation(void) {
    while (stand_in.nvrtc_hangs)
        usleep(1000);
}

TestSuite(nvrtc, .init = begin_with_nvrtc_hanging, .timeout = 120);

Test(nvrtc, is_stopped_at_the_time_limit) {
    int64_t usual = frit_get_compile_timeout();
    EXPECT_OK(frit_set_compile_timeout(50));
    EXPECT_ERROR(twice(F32S(1, 2)), FRIT_ERROR_COMPILER, "NVRTC was stopped after 50 ms");
    await_cancellation();
    EXPECT_OK(frit_set_compile_timeout(usual));
    EXPECT_VALUES(twice(F32S(1, 2)), 2, 4);
}

static bool always(void *unused) { return !unused; }

Test(nvrtc, is_stopped_by_an_interrupt) {
    frit_tensor x = twice(F32S(1, 2));
    frit_set_interrupt(always, NULL);
    EXPECT_ERROR(x, FRIT_ERROR_INTERRUPTED, "interrupted");
    await_cancellation();
}

Test(toolkit, asking_about_it_creates_no_context) {
    cr_expect(frit_cuda_is_available() && frit_cuda_device_count() == 1);
    EXPECT_OK(frit_cuda_empty_cache(0));
    cr_expect_eq(stand_in.contexts, 0);
}

// Links the stand-in into `folders`, under a root whose name looks like a pattern.
static void expect_found(const char *variable, const char *folders, const char *file) {
    char path[4096];
    const char *root = sandbox_path("root[1]*");
    int length = snprintf(path, sizeof path, "%s/%s/%s", root, folders, file);
    for (int i = 1; i < length; i++)
        if (path[i] == '/') {
            path[i] = 0;
            mkdir(path, 0700);
            path[i] = '/';
        }
    cr_assert_eq(symlink(getenv("FRIT_NVRTC"), path), 0);
    cr_expect_null(frit_cuda_open_library(file));
    setenv(variable, root, 1);
    void *handle = frit_cuda_open_library(file);
    cr_expect(handle && dlsym(handle, "stand_in"), "%s under %s", folders, variable);
    unsetenv(variable);
}

Test(toolkit, is_found_where_each_installer_puts_it) {
    expect_found("CUDA_HOME", "lib64", "libfirst.so");
    expect_found("CUDA_PATH", "lib", "libsecond.so");
    expect_found("CONDA_PREFIX", "lib", "libthird.so");
    expect_found("VIRTUAL_ENV", "lib/python3.12/site-packages/nvidia/cu13/lib", "libfourth.so");
    expect_found("CONDA_PREFIX", "lib/python3.9/site-packages/nvidia/nccl/lib", "libfifth.so");
}

// CUDA exports compile with nvcc, without warnings, and give the right results on the stand-in.
#include "bench/workloads.h"
#include "runtime/host/command.h"
#include "tests/cuda/stand_in/stand_in.h"
#include "tests/support/loops.h"
#include "tests/support/sandbox.h"

#include <cuda.h>
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// An entry point ignores the arguments that it does not have.
typedef int entry_point(void *, void *, void *, void *, void *, void *, void *, void *, void *,
                        void *, void *, void *);

static const frit_device gpu = {FRIT_CUDA, 0};

static void begin(void) {
    frit_scope_begin();
    EXPECT_OK(frit_set_device((frit_device){FRIT_REFERENCE, -1}));
    CUcontext context;
    cr_assert(frit_cuda_is_available());
    cr_assert_eq(cuDevicePrimaryCtxRetain(&context, 0), CUDA_SUCCESS);
    cr_assert_eq(cuCtxPushCurrent(context), CUDA_SUCCESS);
}

TestSuite(cuda_export, .init = begin);

static const char *path_of(const char *name, const char *extension) {
    char file[100];
    snprintf(file, sizeof file, "%s.%s", name, extension);
    return sandbox_path(file);
}

static void run_nvcc(arena *a, void *name) {
    const char *arguments[] = {NVCC,
                               "-arch=sm_75",
                               "-Werror=all-warnings",
                               "-Xcompiler=-Wall,-Wextra,-Werror",
                               "-c",
                               path_of(name, "cu"),
                               "-o",
                               path_of(name, "o"),
                               NULL};
    command nvcc = {.arguments = arguments};
    commands_finish(commands_start(a, &nvcc, 1, sandbox_path(""), 1), true);
    cr_expect_eq(nvcc.status, 0, "%s: %s", (char *)name, nvcc.output);
}

static entry_point *build(frit_function *f, const char *name) {
    EXPECT_OK(frit_export(f, name, sandbox_path(""), &(frit_export_options){.target = "cuda"}));
    frit_function_free(f);
    arena a = {0};
    EXPECT_OK(arena_try(&a, run_nvcc, (void *)name));
    arena_free(&a);
    FILE *file = fopen(path_of(name, "cu"), "r");
    char *source = NULL;
    size_t capacity = 0;
    cr_assert(file && getdelim(&source, &capacity, 0, file) > 0 && fclose(file) == 0);
    char *complaints = stand_in_compile(source, sandbox_path(""), path_of(name, "so"));
    cr_assert_null(complaints, "%s: %s", name, complaints);
    free(source);
    void *library = dlopen(path_of(name, "so"), RTLD_NOW);
    cr_assert_not_null(library, "%s", dlerror());
    return (entry_point *)dlsym(library, name);
}

// Exactly as large as the header says, so that the stand-in sees any overrun.
static void *workspace_for(const char *name) {
    const char *size = strstr(file_text(path_of(name, "h")), "_WORKSPACE_BYTES ");
    CUdeviceptr address;
    cr_assert_eq(cuMemAlloc(&address, strtoul(strchr(size, ' '), NULL, 10) + 8), CUDA_SUCCESS);
    return (void *)(address + 8);
}

static int call(entry_point *entry, void *const *a) {
    return entry(a[0], a[1], a[2], a[3], a[4], a[5], a[6], a[7], a[8], a[9], a[10], a[11]);
}

static void check_workloads(int first, int end) {
    for (const workload *w = workloads + first; w < workloads + end; w++) {
        frit_tensor inputs[WORKLOAD_TENSORS], expected[WORKLOAD_TENSORS], outputs[WORKLOAD_TENSORS];
        int count = workload_inputs(w, WORKLOAD_SMALL, inputs);
        workload_record(w, inputs, expected);
        frit_function *f;
        EXPECT_OK(workload_compile(w, inputs, &f));
        entry_point *entry = build(f, w->name);
        void *arguments[2 * WORKLOAD_TENSORS] = {0}, **next = arguments;
        for (int i = 0; i < count; i++)
            *next++ = frit_device_ptr(frit_to_device(inputs[i], gpu));
        for (int i = 0; i < w->output_count; i++)
            *next++ =
                frit_device_ptr(outputs[i] = frit_to_device(frit_zeros_like(expected[i]), gpu));
        *next = workspace_for(w->name);
        cr_assert_eq(call(entry, arguments), 0, "%s: %s", w->name, stand_in.problem);
        for (int i = 0; i < w->output_count; i++)
            cr_expect_lt(workload_error(outputs[i], expected[i]), 2e-5, "%s %s", w->name,
                         stand_in.problem);
    }
}

Test(cuda_export, first_workloads_match) { check_workloads(0, STANDARD_WORKLOADS / 2); }
Test(cuda_export, last_workloads_match) {
    check_workloads(STANDARD_WORKLOADS / 2, STANDARD_WORKLOADS);
}

Test(cuda_export, loops_and_their_gradients_match) {
    for (int wide = 0; wide < 2; wide++) {
        const char *name = wide ? "wide" : "narrow";
        frit_tensor x = frit_linspace(0, 1, wide ? 3000 : 3, FRIT_F64), expected[2], outputs[2];
        frit_function *f = compile_noisy_loop(frit_numel(x), 4);
        frit_manual_seed(7);
        EXPECT_OK(frit_call(f, &x, 1, expected, 2));
        entry_point *entry = build(f, name);
        for (int i = 0; i < 2; i++)
            outputs[i] = frit_to_device(frit_zeros_like(x), gpu);
        void *arguments[12] = {frit_device_ptr(frit_to_device(x, gpu)), (uint64_t[]){7, 0},
                               frit_device_ptr(outputs[0]), frit_device_ptr(outputs[1]),
                               workspace_for(name)};
        cr_assert_eq(call(entry, arguments), 0, "%s: %s", name, stand_in.problem);
        for (int i = 0; i < 2; i++)
            cr_expect_lt(workload_error(outputs[i], expected[i]), 1e-12, "%s %d", name, i);
    }
}

Test(cuda_export, constants_draws_and_checks_work_and_a_failure_updates_nothing) {
    frit_tensor table = F32S(10, 20, 30);
    frit_scope trace = frit_trace_begin();
    frit_named in[] = {{"total", frit_input(F32S(0, 0))}, {"picks", frit_input(I64S(0, 0))}};
    frit_add_(in[0].tensor, frit_gather(table, 0, in[1].tensor));
    frit_named noise = {"noise", frit_rand(FRIT_DIMS(2), FRIT_F32)};
    frit_function *f;
    EXPECT_OK(frit_compile(in, 2, &noise, 1, &f));
    frit_scope_end(trace);
    entry_point *entry = build(f, "scale");

    frit_manual_seed(5);
    frit_tensor expected = frit_rand(FRIT_DIMS(2), FRIT_F32);
    EXPECT_OK(frit_set_device(gpu));
    frit_tensor total = F32S(1, 2), drawn = F32S(0, 0);
    uint64_t random[2] = {5, 0};
    void *arguments[12] = {frit_device_ptr(total), frit_device_ptr(I64S(2, 0)), random,
                           frit_device_ptr(drawn), workspace_for("scale")};
    cr_expect_eq(call(entry, arguments), 0);
    cr_expect_eq(workload_error(drawn, expected), 0);
    arguments[1] = frit_device_ptr(I64S(1, 3));
    cr_expect_eq(call(entry, arguments), 1, "a bad index");
    arguments[1] = (char *)arguments[1] + 8;
    cr_expect_eq(call(entry, arguments), 4, "a misaligned array");
    EXPECT_VALUES(total, 31, 12);
}

// y = x + the sum of `count` ones.
static entry_point *build_with_weights(const char *name, int64_t count) {
    frit_tensor weights = frit_ones(FRIT_DIMS(count), FRIT_F32);
    EXPECT_OK(frit_realize(weights));
    frit_scope trace = frit_trace_begin();
    frit_named x = {"x", frit_input(F32S(0))};
    frit_named y = {"y", frit_add(x.tensor, frit_dot(weights, frit_maximum(weights, x.tensor)))};
    frit_function *f;
    EXPECT_OK(frit_compile(&x, 1, &y, 1, &f));
    frit_scope_end(trace);
    return build(f, name);
}

Test(cuda_export, other_weights_and_overlapping_arrays_are_refused) {
    entry_point *entry = build_with_weights("summed", 1100);
    static unsigned char bytes[8192];
    FILE *file = fopen(path_of("summed", "weights"), "rb");
    cr_assert(file && fread(bytes, 1, sizeof bytes, file) > 4400 && fclose(file) == 0);
    EXPECT_OK(frit_set_device(gpu));
    frit_tensor y = F32S(0);
    void *arguments[12] = {frit_device_ptr(F32S(1)),
                           frit_device_ptr(frit_from_data(bytes, FRIT_DIMS(8192), FRIT_U8)),
                           frit_device_ptr(y), workspace_for("summed")};
    cr_expect_eq(call(entry, arguments), 0, "%s", stand_in.problem);
    bytes[24] ^= 1; // in the hash of the shapes
    arguments[1] = frit_device_ptr(frit_from_data(bytes, FRIT_DIMS(8192), FRIT_U8));
    cr_expect_eq(call(entry, arguments), 3);
    arguments[0] = arguments[2];
    cr_expect_eq(call(entry, arguments), 7);
    EXPECT_VALUES(y, 1101);
}

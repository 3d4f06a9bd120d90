// What the real NVRTC makes of the benchmark's workloads at full size. It needs no GPU.
#include "base/integer.h"
#include "bench/workloads.h"
#include "codegen/cuda/cuda.h"
#include "runtime/cuda/libraries.h"
#include "tensor/compiled/function.h"

#include <criterion/criterion.h>
#include <stdlib.h>
#include <string.h>

typedef struct trial {
    const workload *workload;
    target target;
    const plan *plan;
    const char *source;
} trial;

static target gpu_of(int architecture) {
    int shared_kb = architecture >= 90 ? 227 : architecture >= 80 ? 163 : 64;
    return (target){ISA_CUDA,        16,       64,
                    shared_kb << 10, 50 << 20, {architecture, .multiprocessors = 132}};
}

// The inputs are never touched, and so take no memory.
static void plan_workload(arena *a, void *context) {
    trial *t = context;
    frit_scope scope = frit_scope_begin();
    cr_assert_eq(frit_set_device((frit_device){FRIT_REFERENCE, 0}), FRIT_OK);
    frit_tensor inputs[WORKLOAD_TENSORS];
    for (int i = 0; i < workload_arguments(t->workload); i++) {
        const workload_input *in = &t->workload->inputs[i];
        inputs[i] = frit_empty(in->shape, in->kind == INPUT_INDEX ? FRIT_I64 : FRIT_F32);
    }
    frit_function *f;
    cr_assert_eq(workload_compile(t->workload, inputs, &f), FRIT_OK, "%s", frit_last_error());
    t->plan = plan_graph(a, f->graph, &t->target, &(plan_options){.fixed_shapes = true});
    frit_function_free(f);
    frit_scope_end(scope);
    text kernels = {.arena = a}, unit = {.arena = a};
    for (int i = 0; i < t->plan->steps.count; i++)
        if (t->plan->steps.at[i].kernel)
            source_fill(&kernels, cuda_kernel_source(a, t->plan->steps.at[i].kernel),
                        arena_printf(a, "step%d", i), NULL);
    cuda_unit(&unit, text_string(&kernels));
    t->source = text_string(&unit);
}

static trial plan_trial(arena *a, const workload *w, int architecture) {
    trial t = {.workload = w, .target = gpu_of(architecture)};
    cr_assert_eq(arena_try(a, plan_workload, &t), FRIT_OK, "%s: %s", w->name, frit_last_error());
    return t;
}

// Compiles to machine code, fails if anything spills, and returns the PTX to be freed.
static char *compile(const trial *t) {
    unsetenv("FRIT_NVRTC");
    cr_assert_eq(nvrtc_load(), FRIT_OK, "%s", frit_last_error());
    char architecture[40], log[1 << 14] = "";
    snprintf(architecture, sizeof architecture, "-arch=sm_%d", t->target.gpu.architecture);
    const char *options[] = {architecture, "--std=c++17", "--fmad=false", "--no-cache",
                             "--ptxas-options=-v"};
    nvrtcProgram program;
    cr_assert_eq(nvrtc.nvrtcCreateProgram(&program, t->source, "frit.cu", 0, NULL, NULL), 0);
    nvrtcResult result = nvrtc.nvrtcCompileProgram(program, COUNT_OF(options), options);
    size_t bytes;
    nvrtc.nvrtcGetProgramLogSize(program, &bytes);
    cr_assert_lt(bytes, sizeof log);
    nvrtc.nvrtcGetProgramLog(program, log);
    cr_assert_eq(result, NVRTC_SUCCESS, "%s: %s", t->workload->name, log);
    cr_expect_not_null(strstr(log, "bytes spill stores"), "%s", log);
    for (const char *at = log; (at = strstr(at, " bytes spill stores")); at++)
        cr_expect(strncmp(at - 2, " 0", 2) == 0, "%s spills: %s", t->workload->name, log);
    nvrtc.nvrtcGetPTXSize(program, &bytes);
    char *ptx = malloc(bytes);
    nvrtc.nvrtcGetPTX(program, ptx);
    nvrtc.nvrtcDestroyProgram(&program);
    return ptx;
}

static bool is_among(const workload *w, const char *names) {
    const char *at = strstr(names, w->name);
    return at && at[-1] == ' ' && at[strlen(w->name)] == ' ';
}

static void compile_workloads(int architecture) {
    for (int i = 0; i < STANDARD_WORKLOADS; i++) {
        arena a = {0};
        const workload *w = &workloads[i];
        trial t = plan_trial(&a, w, architecture);
        char *ptx = compile(&t);
        if (is_among(w, " gated_gelu adamw softmax_rows layernorm_grad cross_entropy_grad "
                        "column_norm transpose_add greeks ")) {
            cr_expect_not_null(strstr(ptx, "ld.global.v4."), "%s has no 16-byte loads", w->name);
            cr_expect_not_null(strstr(ptx, "st.global.v4."), "%s has no 16-byte stores", w->name);
        }
        free(ptx);
        arena_free(&a);
    }
}

Test(machine_code, is_wide_and_does_not_spill_on_sm_75) { compile_workloads(75); }
Test(machine_code, is_wide_and_does_not_spill_on_sm_80) { compile_workloads(80); }
Test(machine_code, is_wide_and_does_not_spill_on_sm_90) { compile_workloads(90); }

Test(machine_code, fused_workloads_are_one_kernel_with_nothing_stored_between) {
    const char *names[] = {"gated_gelu", "adamw",       "softmax_rows", "transpose_add",
                           "nbody",      "greeks",      "attention",    "conv_relu",
                           "tiny",       "arm_jacobian"};
    for (int i = 0; i < COUNT_OF(names); i++) {
        arena a = {0};
        trial t = plan_trial(&a, workload_named(names[i]), 90);
        cr_expect_eq(t.plan->steps.count, 1, "%s has %d steps", names[i], t.plan->steps.count);
        cr_expect_eq(t.plan->workspace_bytes, 0, "%s", names[i]);
        arena_free(&a);
    }
}

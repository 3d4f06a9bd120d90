// The benchmark's workloads give the right numbers, in as few kernels and bytes as they should.
#include "bench/workloads.h"
#include "tensor/compiled/function.h"

#include <criterion/criterion.h>

static void begin(void) { frit_scope_begin(); }
TestSuite(workloads, .init = begin);

// Realizes the workloads from `first` up to `end` together, so that they share compiler runs.
static void expect_as_reference(int first, int end, bool eager) {
    static frit_tensor outputs[2][128][WORKLOAD_TENSORS];
    for (int side = 0; side < 2; side++) {
        cr_assert_eq(frit_set_device((frit_device){side ? FRIT_REFERENCE : FRIT_CPU, -1}), FRIT_OK);
        frit_set_eager(eager && !side);
        for (int i = first; i < end; i++) {
            frit_tensor inputs[WORKLOAD_TENSORS];
            workload_inputs(&workloads[i], WORKLOAD_SMALL, inputs);
            workload_record(&workloads[i], inputs, outputs[side][i]);
        }
        cr_assert_eq(frit_realize_all(&outputs[side][0][0], end * WORKLOAD_TENSORS), FRIT_OK, "%s",
                     frit_last_error());
    }
    for (int i = first; i < end; i++)
        for (int k = 0; k < workloads[i].output_count; k++)
            cr_expect_lt(workload_error(outputs[0][i][k], outputs[1][i][k]), 2e-5, "%s",
                         workloads[i].name);
}

Test(workloads, fused_results_match_the_reference) {
    expect_as_reference(0, workload_count, false);
}
Test(workloads, eager_results_match_the_reference) { expect_as_reference(0, 3, true); }

typedef struct cost {
    const graph *graph;
    int kernels;
    int64_t traffic, workspace; // bytes
    int64_t least_traffic;      // reading each input and writing each output once
} cost;

static void add_up(arena *a, void *context) {
    cost *c = context;
    const graph *g = c->graph;
    const plan *p = program_plan(a, g, (device){DEVICE_CPU, 0}, NULL, SIZES_FIXED);
    c->kernels = p->steps.count;
    c->workspace = p->workspace_bytes + p->scratch_bytes;
    for (int i = 0; i < p->steps.count; i++)
        c->traffic += p->steps.at[i].bytes;
    for (int i = 0; i < g->params.count; i++)
        c->least_traffic += type_bytes(type_at(g, g->params.at[i]));
    for (int i = 0; i < g->outputs.count; i++)
        c->least_traffic += type_bytes(type_at(g, g->outputs.at[i]));
}

// The CPU's plan at full size. Tracing on the reference device keeps this from compiling anything.
static cost cost_of(const workload *w) {
    frit_scope scope = frit_scope_begin();
    cr_assert_eq(frit_set_device((frit_device){FRIT_REFERENCE, -1}), FRIT_OK);
    frit_tensor inputs[WORKLOAD_TENSORS];
    for (int i = 0; i < workload_arguments(w); i++)
        inputs[i] =
            frit_empty(w->inputs[i].shape, w->inputs[i].kind == INPUT_INDEX ? FRIT_I64 : FRIT_F32);
    frit_function *f = NULL;
    cr_assert_eq(workload_compile(w, inputs, &f), FRIT_OK, "%s", frit_last_error());
    arena a = {0};
    cost c = {.graph = f->graph};
    cr_assert_eq(arena_try(&a, add_up, &c), FRIT_OK, "%s", error_message());
    arena_free(&a);
    frit_function_free(f);
    frit_scope_end(scope);
    return c;
}

Test(workloads, these_are_one_kernel_each) {
    const char *names[] = {"gated_gelu", "adamw",         "softmax_rows", "nbody",
                           "greeks",     "transpose_add", "tiny",         "arm_jacobian"};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        int kernels = cost_of(workload_named(names[i])).kernels;
        cr_expect_eq(kernels, 1, "%s takes %d", names[i], kernels);
    }
}

// One more pass over any large array would add at least a third.
Test(workloads, gradients_read_each_large_input_once) {
    const char *names[] = {"layernorm_grad", "cross_entropy_grad"};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        cost c = cost_of(workload_named(names[i]));
        double ratio = (double)c.traffic / (double)c.least_traffic;
        cr_expect(ratio > 0.99 && ratio < 1.1, "%s moves %.2f times the least", names[i], ratio);
    }
}

// It stores its input and its output once more, with the channels last. Its windows would take
// nine times the input.
Test(workloads, convolution_stores_no_copy_of_its_windows) {
    cost c = cost_of(workload_named("conv_relu"));
    cr_expect_lt(c.workspace, c.least_traffic * 3 / 2);
}

static void expect_linear_memory(const char *name, int axis) {
    workload w = *workload_named(name);
    cost before = cost_of(&w);
    for (int i = 0; i < workload_arguments(&w); i++)
        w.inputs[i].shape.at[axis] *= 10;
    cost after = cost_of(&w);
    int64_t was = before.workspace + before.least_traffic,
            is = after.workspace + after.least_traffic;
    cr_expect_leq(is, 11 * was, "from %lld bytes to %lld, in %d kernels", (long long)was,
                  (long long)is, after.kernels);
}

Test(workloads, memory_of_all_pairs_forces_grows_linearly) { expect_linear_memory("nbody", 0); }
Test(workloads, memory_of_attention_grows_linearly) { expect_linear_memory("attention", 2); }

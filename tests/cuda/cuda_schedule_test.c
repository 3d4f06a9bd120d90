// Each of the GPU's schedules, at a size that calls for it, against the reference device. The
// stand-in has few multiprocessors here, so that modest sizes fill it.
#include "bench/workloads.h"
#include "runtime/cuda/plain_product.h"
#include "tests/support/modes.h"

#include <stdlib.h>
#include <string.h>

enum { MOST_RESULTS = 12 };

typedef struct results {
    frit_tensor at[MOST_RESULTS];
    int count;
} results;

static uint64_t state;

// Multiples of 1/32 from -2 to 2, which every float dtype holds exactly, or indices below `limit`.
static frit_tensor drawn(frit_dims shape, frit_dtype dtype, int64_t limit) {
    int64_t count = 1;
    for (int i = 0; i < shape.count; i++)
        count *= shape.at[i];
    double *numbers = malloc((size_t)count * sizeof *numbers);
    for (int64_t i = 0; i < count; i++) {
        state = state * 6364136223846793005U + 1442695040888963407U;
        numbers[i] =
            limit ? (double)((int64_t)(state >> 33) % limit) : (double)(state >> 57) / 32 - 2;
    }
    frit_tensor t = frit_view(vector_of(dtype, numbers, count), shape);
    free(numbers);
    return t;
}

#define OF(dtype, ...) drawn(FRIT_DIMS(__VA_ARGS__), (dtype), 0)
#define X(...) OF(FRIT_F32, __VA_ARGS__)
#define INDICES(limit, ...) drawn(FRIT_DIMS(__VA_ARGS__), FRIT_I64, (limit))
#define T(x) frit_transpose((x), -1, -2)

static void give(results *r, frit_tensor t) { r->at[r->count++] = t; }

// `words` must be in the source of the first result's kernels.
static void check_program(void (*program)(results *), double tolerance, const char *words) {
    setenv("STAND_IN_MULTIPROCESSORS", "4", 0);
    frit_scope scope = frit_scope_begin();
    results made[2] = {0};
    for (int on_gpu = 0; on_gpu < 2; on_gpu++) {
        state = 1;
        EXPECT_OK(frit_set_device((frit_device){on_gpu ? FRIT_CUDA : FRIT_REFERENCE, -1}));
        program(&made[on_gpu]);
        char *source = NULL;
        if (on_gpu)
            EXPECT_OK(frit_explain(made[1].at[0], FRIT_EXPLAIN_SOURCE, &source));
        cr_expect(!source || strstr(source, words), "the source has no %s", words);
        free(source);
        EXPECT_OK(frit_realize_all(made[on_gpu].at, made[on_gpu].count));
    }
    for (int i = 0; i < made[0].count; i++) {
        double error = workload_error(made[1].at[i], made[0].at[i]);
        cr_expect_leq(error, tolerance, "result %d is off by %g. %s", i, error, frit_last_error());
    }
    EXPECT_OK(frit_scope_end(scope));
}

#define SCHEDULE_TEST(name, tolerance, words)                                                      \
    static void name(results *r);                                                                  \
    Test(schedule, name) { check_program(name, (tolerance), (words)); }                            \
    static void name(results *r)

static frit_tensor sum_along(frit_tensor x, int dim) { return frit_sum(x, FRIT_DIMS(dim), false); }

SCHEDULE_TEST(maps_move_sixteen_bytes_at_a_time, 0, "load<4>") {
    give(r, frit_add(X(130, 132), X(132)));
    give(r, frit_mul(OF(FRIT_F16, 20008), OF(FRIT_F16, 20008)));
    give(r, frit_lt(X(20001), X(20001)));
    give(r, frit_cast(OF(FRIT_F64, 20002), FRIT_I8));
    give(r, frit_pad(X(150, 140), FRIT_DIMS(4, 4, 1, 0), FRIT_PAD_CONSTANT, frit_scalar(0)));
}

SCHEDULE_TEST(misaligned_views_are_read_and_updated, 0, "load<4>") {
    frit_tensor x = X(20004), y = X(20004);
    give(r, frit_neg(frit_narrow(x, 0, 1, 20000)));
    frit_tensor part = frit_narrow(y, 0, 3, 20000);
    frit_add_(part, part);
    give(r, y);
}

SCHEDULE_TEST(what_all_threads_read_is_updated_after_they_have, 0, "__syncthreads") {
    frit_tensor before = X(1), after = X(1), x = X(100), y = X(90);
    frit_add_(before, frit_scalar(1));
    frit_mul_(x, before);
    frit_mul_(y, after);
    frit_add_(after, frit_scalar(1));
    give(r, frit_add(frit_sum(x, FRIT_NO_DIMS, false), frit_sum(y, FRIT_NO_DIMS, false)));
    give(r, frit_cat((frit_tensor[]){before, after}, 2, 0));
}

SCHEDULE_TEST(a_total_that_threads_repeat_is_passed_on_whole, 0, "load<") {
    give(r, frit_mul(X(1200, 4), sum_along(X(4, 31), 1)));
}

SCHEDULE_TEST(rows_stay_in_registers, 1e-6, "warp_fold<32, 1>") {
    give(r, frit_softmax(X(20, 1024), -1));
    give(r, frit_softmax(X(33, 777), -1));
    give(r, frit_softmax(X(700, 24), -1));
    give(r, frit_log_softmax(OF(FRIT_F64, 3, 9000), -1));
    give(r, frit_argmax(X(60, 300), FRIT_DIMS(1), false));
}

SCHEDULE_TEST(long_rows_pass_through_shared_memory, 1e-6, "with 0 bytes of workspace") {
    give(r, frit_softmax(X(33, 16385), -1));
}

SCHEDULE_TEST(few_results_split_their_reduction, 1e-6, "the rest of") {
    give(r, frit_sum(frit_abs(X(70000)), FRIT_NO_DIMS, false));
    give(r, frit_amax(X(2, 40001), FRIT_DIMS(1), false));
    give(r, frit_var(X(50000), FRIT_NO_DIMS, 1, false));
    give(r, frit_any(frit_gt(X(40000), frit_scalar(1.9)), FRIT_NO_DIMS, false));
}

SCHEDULE_TEST(columns_are_reduced_side_by_side, 1e-6, "load<4>") {
    give(r, sum_along(X(300, 132), 0));
    give(r, sum_along(X(20000, 3), 0));
    give(r, frit_amin(X(7, 50, 67), FRIT_DIMS(1), false));
    give(r, frit_softmax(X(40, 1028), 0));
    give(r, frit_softmax(X(2000, 20), 0));
    give(r, frit_tanh(frit_add(frit_matmul(X(3000), X(3000, 24)), X(24))));
}

SCHEDULE_TEST(a_gradient_sums_its_rows_in_the_same_kernel, 1e-5, "tile0[") {
    frit_tensor in[] = {frit_variable(X(250, 256)), frit_variable(X(256)), frit_variable(X(256))};
    frit_tensor y = frit_layer_norm(in[0], FRIT_DIMS(256), in[1], in[2], 1e-5), gradients[3];
    EXPECT_OK(frit_grad(frit_sum(frit_mul(y, X(250, 256)), FRIT_NO_DIMS, false), in, 3, gradients));
    for (int i = 1; i < 4; i++)
        give(r, gradients[i % 3]);
}

SCHEDULE_TEST(transposes_go_through_shared_memory, 0, "__syncthreads") {
    give(r, frit_add(X(132, 200), T(X(200, 132))));
    give(r, frit_contiguous(T(OF(FRIT_F64, 3, 37, 201))));
    give(r, frit_contiguous(T(OF(FRIT_BF16, 136, 128))));
}

SCHEDULE_TEST(scatters_add_atomically_and_the_last_write_wins, 0, "atomic_add_four") {
    give(r, frit_index_add(X(20, 64), 0, INDICES(20, 300), X(300, 64)));
    frit_tensor tiny = frit_scalar(0x1p-135);
    give(r,
         frit_index_add(frit_mul(X(9, 64), tiny), 0, INDICES(9, 300), frit_mul(X(300, 64), tiny)));
    give(r, frit_scatter(X(500), 0, INDICES(500, 2000), X(2000)));
    give(r, frit_index_copy(X(90, 8), 0, INDICES(90, 200), X(200, 8)));
    give(r, frit_scatter_add(OF(FRIT_I8, 9), 0, INDICES(9, 900), OF(FRIT_I8, 900)));
    give(r, frit_scatter_add(OF(FRIT_F16, 301), 0, INDICES(301, 600), OF(FRIT_F16, 600)));
}

SCHEDULE_TEST(running_sums_carry_between_tiles_and_chunks, 0, "warp_prefix_sum") {
    give(r, frit_cumsum(X(20003), 0));
    give(r, frit_cumsum(X(9, 2100), 1));
    give(r, frit_cumsum(INDICES(100, 300, 5), 0));
    give(r, frit_cumsum(X(40, 4100), 0));
}

SCHEDULE_TEST(sorts_are_stable_in_a_block_and_across_blocks, 0, "__syncthreads") {
    give(r, frit_argsort(X(7000), 0, false));
    give(r, frit_argsort(OF(FRIT_F64, 5, 300), 1, true));
    give(r, frit_argsort(X(2100, 2), 0, true));
    give(r, frit_sort(X(500, 40), 1, false).values);
}

SCHEDULE_TEST(csr_rows_are_shared_by_teams, 1e-6, "warp_fold") {
    frit_tensor kept = frit_lt(X(60, 200), frit_mul(X(60, 1), frit_scalar(1.2)));
    frit_tensor sparse = frit_to_sparse_csr(frit_mul(X(60, 200), kept));
    give(r, frit_matmul(sparse, X(200)));
    give(r, frit_matmul(sparse, X(200, 64)));
    give(r, frit_matmul(sparse, X(200, 5)));
}

SCHEDULE_TEST(products_fuse_their_producers_and_consumers, 1e-6, "fma(") {
    give(r, frit_relu(frit_linear(frit_abs(X(130, 20)), X(140, 20), X(140))));
    give(r, frit_matmul(T(X(3, 33, 45)), X(3, 33, 21)));
    give(r, frit_neg(frit_matmul(X(12, 1030), X(1030, 20))));
    give(r, T(frit_matmul(OF(FRIT_F64, 70, 30), OF(FRIT_F64, 30, 66))));
    frit_conv_options padded = {.padding = FRIT_DIMS(1, 1)};
    give(r, frit_relu(frit_conv2d(X(2, 5, 12, 12), X(24, 5, 3, 3), X(24), &padded)));
}

SCHEDULE_TEST(half_products_use_tensor_cores, 0, "mma_f16<") {
    give(r, frit_matmul(OF(FRIT_F16, 130, 40), OF(FRIT_F16, 40, 136)));
    give(r, frit_matmul(OF(FRIT_BF16, 50, 67), T(OF(FRIT_BF16, 29, 67))));
}

SCHEDULE_TEST(f32_products_use_them_only_when_allowed, 0, "mma_f32<") {
    frit_cuda_set_allow_tf32(true);
    give(r, frit_matmul(X(70, 36), X(36, 50)));
}

SCHEDULE_TEST(attention_never_stores_its_scores, 1e-5, "Weights, against the new maxima") {
    frit_attention_options causal = {.is_causal = true};
    frit_attention_options masked = {.attn_mask = frit_gt(X(130, 70), X(130, 1))};
    give(r,
         frit_scaled_dot_product_attention(X(2, 150, 16), X(2, 150, 16), X(2, 150, 16), &causal));
    give(r, frit_scaled_dot_product_attention(X(2, 130, 20), X(2, 70, 20), X(2, 70, 9), &masked));
}

SCHEDULE_TEST(half_attention_uses_tensor_cores, 2e-3, "mma_f16<") {
    frit_attention_options causal = {.is_causal = true};
    frit_tensor q = OF(FRIT_F16, 2, 150, 32), k = OF(FRIT_F16, 2, 150, 32),
                v = OF(FRIT_F16, 2, 150, 24);
    give(r, frit_scaled_dot_product_attention(q, k, v, &causal));
}

SCHEDULE_TEST(tall_strips_and_dropout_keep_attention_fused, 1e-5, "Weights, against") {
    frit_attention_options dropping = {.dropout_p = 0.25};
    frit_manual_seed(1);
    give(r, frit_scaled_dot_product_attention(X(16, 100, 12), X(16, 70, 12), X(16, 70, 12),
                                              &dropping));
}

// The products are large, and so are checked on a band of rows.
static void library_products(results *r, frit_dtype dtype, bool flipped) {
    frit_tensor a = flipped ? T(OF(dtype, 2, 264, 384)) : OF(dtype, 2, 384, 264);
    frit_tensor b = flipped ? T(OF(dtype, 344, 264)) : OF(dtype, 2, 264, 344);
    if (frit_get_device().type == FRIT_CUDA) {
        frit_tensor whole = frit_matmul(a, b);
        char *source;
        EXPECT_OK(frit_explain(whole, FRIT_EXPLAIN_SOURCE, &source));
        cr_expect_not_null(strstr(source, "No code is generated"));
        free(source);
        EXPECT_OK(frit_realize(whole));
        give(r, frit_neg(frit_narrow(whole, 1, 379, 5)));
    } else {
        give(r, frit_neg(frit_matmul(frit_narrow(a, 1, 379, 5), b)));
    }
}

SCHEDULE_TEST(the_library_gets_each_layout_right, 0, "neg") {
    library_products(r, FRIT_F32, false);
    library_products(r, FRIT_BF16, true);
}

static void record_workloads(frit_device_type type, frit_tensor (*outputs)[WORKLOAD_TENSORS]) {
    EXPECT_OK(frit_set_device((frit_device){type, -1}));
    for (int i = 0; i < STANDARD_WORKLOADS; i++) {
        frit_tensor inputs[WORKLOAD_TENSORS];
        workload_inputs(&workloads[i], WORKLOAD_SMALL, inputs);
        workload_record(&workloads[i], inputs, outputs[i]);
    }
    EXPECT_OK(frit_realize_all(outputs[0], STANDARD_WORKLOADS * WORKLOAD_TENSORS));
}

Test(schedule, the_workloads_match_the_reference) {
    static frit_tensor outputs[2][STANDARD_WORKLOADS][WORKLOAD_TENSORS];
    frit_scope_begin();
    record_workloads(FRIT_REFERENCE, outputs[0]);
    record_workloads(FRIT_CUDA, outputs[1]);
    for (int i = 0; i < STANDARD_WORKLOADS; i++)
        for (int k = 0; k < workloads[i].output_count; k++)
            cr_expect_lt(workload_error(outputs[1][i][k], outputs[0][i][k]), 2e-5, "%s",
                         workloads[i].name);
}

Test(plain_product, is_right_in_each_dtype_and_order) {
    frit_scope scope = frit_scope_begin();
    static const frit_dtype dtypes[] = {FRIT_F32, FRIT_F64, FRIT_F16, FRIT_BF16};
    for (int i = 0; i < 4; i++) {
        frit_dtype d = dtypes[i];
        frit_tensor left = counting(FRIT_DIMS(2, 2, 3), d), right = counting(FRIT_DIMS(2, 3), d);
        frit_tensor result = frit_zeros(FRIT_DIMS(2, 2, 2), d);
        const uint64_t arguments[] = {(uint64_t)frit_device_ptr(left),
                                      (uint64_t)frit_device_ptr(right),
                                      (uint64_t)frit_device_ptr(result)};
        gpu_product p = {2,
                         2,
                         2,
                         3,
                         .left = {0, d, false, 0, 3, 6},
                         .right = {1, d, true, 0, 3, 0},
                         .result = {2, d, false, 0, 2, 4}};
        gpu *g;
        EXPECT_OK(gpu_enter(0, &g));
        EXPECT_OK(gpu_order(g));
        EXPECT_OK(gpu_leave(g, plain_product_run(g, &p, arguments, g->stream)));
        EXPECT_VALUES(result, 5, 14, 14, 50, 23, 86, 32, 122);
    }
    frit_scope_end(scope);
}

// The CUDA runtime on the stand-in: what it says when something is missing, when it waits, how it
// orders streams, and what it reuses.
#include "tests/cuda/on_stand_in.h"

#include <stdlib.h>
#include <string.h>

static const frit_device gpu = {FRIT_CUDA, 0}, second_gpu = {FRIT_CUDA, 1};

static void expect_unavailable(frit_status status, const char *words) {
    cr_expect_not(frit_cuda_is_available());
    cr_expect_not_null(strstr(frit_last_error(), words), "%s", frit_last_error());
    EXPECT_ERROR(twice(frit_to_device(F32S(1, 2), gpu)), status, words);
    EXPECT_VALUES(F32S(1, 2), 1, 2);
}

TestSuite(missing, .init = begin);

Test(missing, driver_is_named) {
    setenv("FRIT_CUDA_DRIVER", "/nonexistent/libcuda.so.1", 1);
    expect_unavailable(FRIT_ERROR_DEVICE, "no CUDA driver");
    cr_expect_eq(frit_cuda_device_count(), 0);
}

Test(missing, gpu_is_named) {
    stand_in.gpus = 0;
    expect_unavailable(FRIT_ERROR_DEVICE, "no CUDA GPU");
}

Test(missing, nvrtc_is_named) {
    setenv("FRIT_NVRTC", "/nonexistent/libnvrtc.so", 1);
    expect_unavailable(FRIT_ERROR_COMPILER, "no NVRTC");
}

Test(missing, capability_is_named) {
    stand_in.architecture = 61;
    expect_unavailable(FRIT_ERROR_DEVICE, "too old: its compute capability is 6.1");
}

Test(missing, second_gpu_is_named) {
    EXPECT_FAILURE(frit_set_device(second_gpu), FRIT_ERROR_DEVICE, "there is no cuda:1");
}

Test(missing, memory_is_named_and_kept_blocks_are_given_up_first) {
    stand_in.memory_bytes = 3 << 20;
    EXPECT_OK(frit_set_device(gpu));
    for (int megabytes = 1; megabytes <= 2; megabytes++) {
        frit_scope scope = frit_scope_begin();
        EXPECT_OK(frit_realize(frit_zeros(FRIT_DIMS(megabytes << 20), FRIT_U8)));
        frit_scope_end(scope);
    }
    EXPECT_ERROR(frit_zeros(FRIT_DIMS(4 << 20), FRIT_U8), FRIT_ERROR_MEMORY,
                 "cuda:0 is out of device memory");
    EXPECT_VALUES(twice(F32S(1, 2)), 2, 4);
}

TestSuite(devices, .init = begin);

Test(devices, current_one_is_restored_by_its_scope) {
    stand_in.gpus = 2;
    cr_assert(frit_cuda_is_available());
    cr_expect_eq(frit_cuda_device_count(), 2);
    EXPECT_OK(frit_set_device(gpu));
    frit_scope inner = frit_scope_begin();
    EXPECT_OK(frit_set_device(second_gpu));
    frit_tensor x = frit_keep(F32S(1, 2));
    frit_scope_end(inner);
    cr_expect(frit_is_cuda(x) && frit_device_of(x).index == 1 && frit_get_device().index == 0);
    CUcontext current;
    cr_expect_eq(cuCtxPopCurrent(&current), CUDA_ERROR_INVALID_CONTEXT, "one was left current");
}

Test(devices, copies_cross_them_and_operations_do_not) {
    stand_in.gpus = 2;
    frit_tensor first = twice(frit_to_device(F32S(1, 2), gpu));
    frit_tensor second = twice(frit_to_device(first, second_gpu));
    EXPECT_VALUES(frit_to_device(second, CPU), 4, 8);
    EXPECT_ERROR(frit_add(first, second), FRIT_ERROR_DEVICE, "cuda:0");
    cr_expect_not_null(strstr(frit_last_error(), "cuda:1"), "%s", frit_last_error());
    EXPECT_ERROR(frit_add(first, F32S(1, 2)), FRIT_ERROR_DEVICE, "cpu");
}

TestSuite(gpu, .init = begin_on_gpu);

Test(gpu, fills_repeat_elements_of_every_size) {
    EXPECT_VALUES(frit_full(FRIT_DIMS(2), -3, FRIT_I8), -3, -3);
    EXPECT_VALUES(frit_full(FRIT_DIMS(2), 0.5, FRIT_F16), 0.5, 0.5);
    EXPECT_VALUES(frit_full(FRIT_DIMS(2), -1, FRIT_I64), -1, -1);
    EXPECT_VALUES(frit_full(FRIT_DIMS(5), 0.1, FRIT_F64), 0.1, 0.1, 0.1, 0.1, 0.1);
}

Test(gpu, nothing_waits_or_allocates_in_a_warm_loop) {
    frit_tensor x = F32S(1, 2);
    long waits = 0, allocations = 0;
    for (int i = 0; i < 10; i++) {
        waits = i == 3 ? stand_in.waits : waits;
        allocations = i == 3 ? stand_in.allocations : allocations;
        frit_scope scope = frit_scope_begin();
        frit_assign(&x, twice(x));
        EXPECT_OK(frit_realize(x));
        frit_scope_end(scope);
    }
    cr_expect(stand_in.waits == waits && stand_in.allocations == allocations);
    cr_expect_eq(stand_in.kernels, 0);
    EXPECT_VALUES(x, 1024, 2048);
}

Test(gpu, empty_cache_returns_memory_to_the_driver) {
    size_t before, after, total;
    new_stream(0);
    cuMemGetInfo(&before, &total);
    frit_scope scope = frit_scope_begin();
    EXPECT_OK(frit_realize(frit_ones(FRIT_DIMS(1000), FRIT_F32)));
    frit_scope_end(scope);
    cuMemGetInfo(&after, &total);
    cr_expect_lt(after, before);
    EXPECT_OK(frit_cuda_empty_cache(-1));
    cuMemGetInfo(&after, &total);
    cr_expect_eq(after, before);
}

Test(gpu, work_stays_in_order_across_streams_that_come_and_go) {
    frit_tensor x = F32S(1, 2);
    for (int i = 0; i < 4; i++) {
        CUstream stream = i == 2 ? NULL : new_stream(0);
        EXPECT_OK(frit_cuda_set_stream(0, stream));
        cr_expect_eq(frit_cuda_current_stream(-1), stream);
        EXPECT_OK(frit_realize(x = twice(x)));
        EXPECT_OK(frit_cuda_set_stream(0, NULL));
        if (stream)
            cuStreamDestroy(stream);
    }
    cr_expect_eq(stand_in.kernels, 0);
    EXPECT_OK(frit_cuda_synchronize(0));
    cr_expect_eq(stand_in.kernels, 4);
    EXPECT_VALUES(x, 16, 32);
}

Test(gpu, a_users_stream_can_wait_for_frits_work) {
    CUstream stream = new_stream(0);
    EXPECT_OK(frit_realize(twice(F32S(1, 2))));
    EXPECT_OK(frit_cuda_stream_wait(0, stream));
    cr_expect_eq(stand_in.kernels, 0);
    cr_assert_eq(cuStreamSynchronize(stream), CUDA_SUCCESS);
    cr_expect_eq(stand_in.kernels, 1);
}

Test(gpu, a_stream_of_another_gpu_is_refused) {
    stand_in.gpus = 2;
    EXPECT_FAILURE(frit_cuda_set_stream(0, new_stream(1)), FRIT_ERROR_ARGUMENT, "primary context");
}

Test(gpu, from_blob_wraps_device_memory_and_refuses_host_memory) {
    new_stream(0);
    float host[2] = {3, 4};
    CUdeviceptr address;
    cr_assert_eq(cuMemAlloc(&address, sizeof host), CUDA_SUCCESS);
    cuMemcpyHtoDAsync(address, host, sizeof host, NULL);
    frit_blob_options options = {.device = gpu};
    frit_tensor x = frit_from_blob((void *)address, FRIT_DIMS(2), FRIT_F32, &options);
    frit_add_(x, x);
    cuMemcpyDtoHAsync(host, address, sizeof host, NULL);
    cr_expect(host[0] == 6 && host[1] == 8);
    cr_expect_null(frit_data_ptr(x));
    EXPECT_ERROR(frit_from_blob(host, FRIT_DIMS(2), FRIT_F32, &options), FRIT_ERROR_ARGUMENT,
                 "is not in the memory of cuda:0");
}

Test(gpu, dlpack_shares_device_memory_both_ways) {
    frit_tensor x = twice(F32S(1, 2));
    struct DLManagedTensorVersioned *managed;
    EXPECT_OK(frit_to_dlpack(x, &managed));
    frit_tensor same = frit_from_dlpack(managed);
    cr_expect(frit_is_cuda(same) && frit_device_ptr(same) == frit_device_ptr(x));
    frit_add_(same, same);
    EXPECT_VALUES(x, 4, 8);
}

Test(gpu, pinned_memory_is_done_with_when_a_copy_returns) {
    new_stream(0);
    float *pinned;
    cr_assert_eq(cuMemAllocHost((void **)&pinned, sizeof *pinned), CUDA_SUCCESS);
    *pinned = 5;
    frit_tensor x = frit_from_data(pinned, FRIT_DIMS(1), FRIT_F32);
    *pinned = 6;
    EXPECT_VALUES(x, 5);
}

// A step that adds to `weights` those of its own elements that `picks` names, and then their total.
static frit_function *compile_step(frit_tensor weights) {
    frit_scope trace = frit_trace_begin();
    frit_named picks = {"picks", frit_input(I64S(0, 0))};
    frit_add_(weights, frit_gather(weights, 0, picks.tensor));
    frit_named total = {"total", frit_sum(weights, FRIT_NO_DIMS, false)};
    frit_function *step;
    EXPECT_OK(frit_compile(&picks, 1, &total, 1, &step));
    frit_scope_end(trace);
    return step;
}

Test(gpu, a_bad_index_fails_the_call_that_has_it) {
    frit_tensor weights = F32S(1, 2), bad = I64S(1, 7), total;
    frit_function *step = compile_step(weights);
    EXPECT_FAILURE(frit_call(step, &bad, 1, &total, 1), FRIT_ERROR_INDEX, "7");
    EXPECT_VALUES(weights, 1, 2);
    frit_function_free(step);
}

Test(gpu, deferred_checks_wait_for_nothing_and_keep_state_from_harm) {
    frit_tensor weights = F32S(1, 2), good = I64S(1, 0), bad = I64S(1, 7);
    frit_scope trace = frit_trace_begin();
    frit_named picks = {"picks", frit_input(good)};
    frit_add_(weights, frit_gather(F32S(10, 20), 0, picks.tensor));
    frit_function *step;
    EXPECT_OK(frit_compile(&picks, 1, NULL, 0, &step));
    frit_scope_end(trace);
    frit_cuda_set_deferred_checks(true);
    long waits = stand_in.waits;
    const frit_tensor calls[] = {good, bad, good};
    for (int i = 0; i < 3; i++)
        EXPECT_OK(frit_call(step, &calls[i], 1, NULL, 0));
    cr_expect_eq(stand_in.waits, waits);
    frit_function_free(step);
    EXPECT_FAILURE(frit_cuda_synchronize(0), FRIT_ERROR_INDEX, "7");
    EXPECT_VALUES(weights, 21, 12);
}

Test(gpu, deferred_checks_spare_what_is_not_updated_in_place_too) {
    frit_cuda_set_deferred_checks(true);
    for (int way = 0; way < 3; way++) {
        frit_tensor weights = F32S(1, 2), picked = frit_gather(F32S(10, 20), 0, I64S(1, 7));
        frit_tensor reader = frit_clone(weights);
        EXPECT_OK(frit_realize_all((frit_tensor[]){picked, reader}, 2));
        if (way == 0)
            frit_copy_(weights, picked);
        else if (way == 1)
            frit_add_(weights, picked);
        else
            frit_copy_(frit_narrow(weights, 0, 0, 1), frit_narrow(picked, 0, 1, 1));
        EXPECT_ERROR(weights, FRIT_ERROR_INDEX, "7");
        EXPECT_VALUES(weights, 1, 2);
    }
}

Test(gpu, a_deferred_failure_is_not_outlived_by_a_pending_write) {
    frit_cuda_set_deferred_checks(true);
    frit_tensor weights = F32S(1, 2), picked = frit_gather(F32S(10, 20), 0, I64S(1, 7));
    EXPECT_OK(frit_realize(picked));
    frit_add_(weights, picked);
    EXPECT_FAILURE(frit_cuda_synchronize(0), FRIT_ERROR_INDEX, "7");
    EXPECT_VALUES(weights, 1, 2);
}

Test(gpu, deferred_checks_let_a_lazy_update_in_place_go_ahead) {
    frit_cuda_set_deferred_checks(true);
    frit_tensor weights = F32S(1, 2), table = F32S(10, 20), picks[] = {I64S(1, 0), I64S(1, 7)};
    long waits = stand_in.waits;
    for (int i = 0; i < 2; i++) {
        frit_add_(weights, frit_gather(table, 0, picks[i]));
        EXPECT_OK(frit_realize(weights));
    }
    cr_expect_eq(stand_in.waits, waits);
    EXPECT_FAILURE(frit_cuda_synchronize(0), FRIT_ERROR_INDEX, "7");
    EXPECT_VALUES(weights, 21, 12);
}

Test(gpu, a_compiled_function_is_replayed_as_a_graph_whatever_its_addresses) {
    enum { LENGTH = 1 << 16, INPUTS = 16 };
    frit_scope trace = frit_trace_begin();
    frit_named in = {"x", frit_input(frit_empty(FRIT_DIMS(LENGTH), FRIT_F32))};
    frit_named out = {"sum", frit_sum(in.tensor, FRIT_NO_DIMS, false)};
    frit_function *f;
    EXPECT_OK(frit_compile(&in, 1, &out, 1, &f));
    frit_scope_end(trace);
    frit_tensor sum = F32S(0);
    sum = frit_view(sum, FRIT_NO_DIMS);
    for (int i = 0; i < INPUTS; i++) {
        frit_tensor x = frit_full(FRIT_DIMS(LENGTH), i, FRIT_F32);
        for (int again = 0; again < 2; again++) {
            EXPECT_OK(frit_call_into(f, &x, 1, &sum, 1));
            EXPECT_VALUES(sum, i * LENGTH);
        }
    }
    cr_expect_eq(stand_in.graph_launches, INPUTS);
    frit_function_free(f);
}

Test(gpu, large_plain_products_go_to_the_library) {
    frit_tensor a = frit_ones(FRIT_DIMS(512, 256), FRIT_F32),
                b = frit_ones(FRIT_DIMS(256, 512), FRIT_F32);
    EXPECT_OK(frit_realize_all((frit_tensor[]){a, b}, 2));
    frit_tensor product = frit_matmul(a, b);
    EXPECT_OK(frit_realize(product));
    EXPECT_VALUES(frit_select(frit_select(product, 0, 511), 0, 511), 256);
    cr_expect(stand_in.library_calls == 1 && stand_in.kernels == 0);
}

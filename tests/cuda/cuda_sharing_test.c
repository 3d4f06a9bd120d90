// Memory that frit shares with code on other streams. That code waits for nothing here, so whatever
// frit has promised must be done when its call returns.
#include "tensor/realize/dlpack.h"
#include "tests/cuda/on_stand_in.h"

static CUstream theirs;

static void begin_with_two_gpus(void) {
    stand_in.gpus = 2;
    begin_on_gpu();
    theirs = new_stream(0);
}

TestSuite(sharing, .init = begin_with_two_gpus);

static void put(void *address, float value) {
    cr_assert_eq(cuMemcpyHtoDAsync((CUdeviceptr)address, &value, sizeof value, theirs), 0);
    cr_assert_eq(cuStreamSynchronize(theirs), CUDA_SUCCESS);
}

static float get(const void *address) {
    float value = 0;
    cr_assert_eq(cuMemcpyDtoHAsync(&value, (CUdeviceptr)address, sizeof value, theirs), 0);
    return value;
}

static void *their_memory(float value) {
    CUdeviceptr address;
    cr_assert_eq(cuMemAlloc(&address, sizeof value), CUDA_SUCCESS);
    put((void *)address, value);
    return (void *)address;
}

static frit_tensor wrap(void *address) {
    return frit_from_blob(address, FRIT_DIMS(1), FRIT_F32, &(frit_blob_options){.device = GPU(0)});
}

Test(sharing, an_address_holds_the_elements_at_once) {
    cr_expect_eq(get(frit_device_ptr(twice(F32S(3)))), 6);
    dl_versioned *managed;
    EXPECT_OK(frit_to_dlpack(twice(F32S(4)), &managed));
    cr_expect_eq(get(managed->tensor.data), 8);
    managed->deleter(managed);
}

Test(sharing, earlier_readers_keep_the_old_value) {
    frit_tensor x = F32S(3), reader = twice(x);
    put(frit_device_ptr(x), 100);
    EXPECT_VALUES(reader, 6);
}

Test(sharing, an_operation_has_read_when_it_returns) {
    void *address = their_memory(3);
    frit_tensor reader = twice(wrap(address));
    put(address, 100);
    EXPECT_VALUES(reader, 6);
}

Test(sharing, a_write_is_done_when_it_returns) {
    void *address = their_memory(3);
    frit_tensor x = wrap(address);
    frit_add_(x, x);
    cr_expect_eq(get(address), 6);
    frit_copy_(x, F32S(9));
    cr_expect_eq(get(address), 9);
}

Test(sharing, a_compiled_call_has_read_and_written_when_it_returns) {
    void *from = their_memory(3), *to = their_memory(0);
    frit_function *f = compiled(twice, F32S(0));
    frit_tensor shared = wrap(from), result;
    EXPECT_OK(frit_call(f, &shared, 1, &result, 1));
    put(from, 100);
    EXPECT_VALUES(result, 6);
    EXPECT_OK(frit_call_into(f, &result, 1, (frit_tensor[]){wrap(to)}, 1));
    cr_expect_eq(get(to), 12);
    frit_function_free(f);
}

Test(sharing, sealing_ends_the_waits_until_the_memory_goes_back) {
    void *address = their_memory(3);
    frit_tensor x = frit_seal(wrap(address));
    long waits = stand_in.waits;
    frit_tensor reader = twice(x);
    EXPECT_OK(frit_realize(reader));
    cr_expect_eq(stand_in.waits, waits);
    frit_release(x);
    put(address, 100);
    EXPECT_VALUES(reader, 6);
}

Test(sharing, frit_can_wait_for_a_users_stream) {
    static const float later = 5;
    void *address = their_memory(3);
    frit_tensor x = wrap(address);
    cuMemcpyHtoDAsync((CUdeviceptr)address, &later, sizeof later, theirs);
    EXPECT_OK(frit_cuda_wait_for_stream(0, theirs));
    EXPECT_OK(frit_cuda_set_stream(0, new_stream(0)));
    EXPECT_VALUES(twice(x), 10);
}

Test(sharing, wrapping_follows_the_current_stream_on_every_other) {
    static const float later = 5;
    void *address = their_memory(3);
    EXPECT_OK(frit_cuda_set_stream(0, theirs));
    cuMemcpyHtoDAsync((CUdeviceptr)address, &later, sizeof later, theirs);
    frit_tensor x = wrap(address);
    EXPECT_OK(frit_cuda_set_stream(0, NULL));
    EXPECT_VALUES(x, 5);
}

Test(sharing, managed_memory_serves_any_gpu) {
    CUdeviceptr address;
    new_stream(1);
    cr_assert_eq(cuMemAllocManaged(&address, sizeof(float), CU_MEM_ATTACH_GLOBAL), CUDA_SUCCESS);
    new_stream(0);
    put((void *)address, 3);
    EXPECT_VALUES(wrap((void *)address), 3);
}

Test(sharing, a_copy_on_another_device_is_marked) {
    dl_versioned *managed;
    EXPECT_OK(frit_to_dlpack_copy(twice(F32S(4)), CPU, &managed));
    cr_expect(managed->flags == DL_IS_COPIED && managed->tensor.device_type == DL_CPU);
    cr_expect_eq(*(float *)managed->tensor.data, 8);
    managed->deleter(managed);
}

static frit_tensor start_a_bad_index(void) {
    frit_cuda_set_deferred_checks(true);
    frit_tensor picked = frit_gather(F32S(10, 20), 0, I64S(7));
    EXPECT_OK(frit_realize(picked));
    return picked;
}

Test(sharing, releasing_an_import_keeps_a_deferred_failure) {
    dl_versioned *managed;
    EXPECT_OK(frit_to_dlpack(F32S(1), &managed));
    frit_tensor imported = frit_from_dlpack(managed);
    start_a_bad_index();
    frit_release(imported);
    EXPECT_FAILURE(frit_cuda_synchronize(0), FRIT_ERROR_INDEX, "7");
}

Test(sharing, a_result_of_a_deferred_failure_is_not_lent) {
    dl_versioned *managed;
    EXPECT_FAILURE(frit_to_dlpack(start_a_bad_index(), &managed), FRIT_ERROR_INDEX, "7");
}

Test(sharing, host_memory_is_done_with_when_an_upload_returns) {
    static int32_t host[(1 << 18) + 1];
    frit_tensor uploads[8];
    for (int i = 0; i < 8; i++) { // More than can be staged at once, and one too large to be.
        host[0] = i;
        uploads[i] = frit_from_data(host, FRIT_DIMS((1 << 18) + (i == 7)), FRIT_I32);
    }
    host[0] = -1;
    for (int i = 0; i < 8; i++)
        EXPECT_VALUES(frit_narrow(uploads[i], 0, 0, 1), i);
    long waits = stand_in.waits;
    EXPECT_OK(frit_realize(F32S(1, 2)));
    cr_expect_eq(stand_in.waits, waits);
}

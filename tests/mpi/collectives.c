// Collectives between the ranks of one mpirun. A test runner that forks cannot be a rank, so this
// is a plain program.
#include <dlfcn.h>
#include <frit/frit.h>
#include <frit/mpi.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int rank, ranks, failures;

#define EXPECT(condition) expect((condition), #condition, __LINE__)
#define EXPECT_FAILURE(call, words)                                                                \
    EXPECT((call) != FRIT_OK && strstr(frit_mpi_last_error(), (words)))

static void expect(bool holds, const char *text, int line) {
    if (!holds)
        fprintf(stderr, "rank %d, line %d: %s\n  %s\n  %s\n", rank, line, text,
                frit_mpi_last_error(), frit_last_error());
    failures += !holds;
}

static bool equal(frit_tensor a, frit_tensor b) {
    bool same = false;
    return frit_equal(a, b, &same) == FRIT_OK && same;
}

static frit_tensor ramp(frit_dtype dtype, double factor) {
    return frit_cast(
        frit_mul(frit_view(frit_arange(0, 6, 1, FRIT_F32), FRIT_DIMS(2, 3)), frit_scalar(factor)),
        dtype);
}

enum { KINDS = 8 };

static void fill_list(frit_tensor *list, double factor) {
    list[0] = frit_variable(ramp(FRIT_F32, factor));
    list[1] = frit_transpose(ramp(FRIT_F32, 2 * factor), 0, 1);
    list[2] = FRIT_UNDEFINED;
    list[3] = frit_zeros(FRIT_DIMS(0, 2), FRIT_F32);
    list[4] = frit_full(FRIT_NO_DIMS, factor, FRIT_F32);
    list[5] = ramp(FRIT_F16, factor);
    list[6] = ramp(FRIT_F64, factor);
    list[7] = ramp(FRIT_I32, -factor);
}

static void expect_list(const frit_tensor *list, int count, double factor) {
    frit_tensor expected[KINDS];
    fill_list(expected, factor);
    for (int i = 0; i < count; i++)
        EXPECT(!frit_defined(expected[i]) || equal(list[i], expected[i]));
    EXPECT(frit_is_variable(list[0]) && frit_is_grad_enabled());
}

static void tensors_of_every_kind_arrive(frit_mpi_group *group) {
    frit_tensor list[KINDS];
    fill_list(list, rank + 1);
    frit_tensor reader = frit_mul(list[6], frit_scalar(2));
    EXPECT(frit_mpi_broadcast(group, list, KINDS, ranks - 1) == FRIT_OK);
    expect_list(list, KINDS, ranks);
    EXPECT(equal(reader, ramp(FRIT_F64, 2 * (rank + 1))));

    fill_list(list, rank + 1);
    EXPECT(frit_mpi_all_reduce(group, list, KINDS, FRIT_MPI_SUM) == FRIT_OK);
    expect_list(list, KINDS, ranks * (ranks + 1) / 2.0);

    fill_list(list, rank + 1);
    EXPECT(frit_mpi_all_reduce(group, list, KINDS - 1, FRIT_MPI_MEAN) == FRIT_OK);
    expect_list(list, KINDS - 1, (ranks + 1) / 2.0);
}

static void disagreement_is_an_error_on_every_rank(frit_mpi_group *group) {
    frit_tensor list[] = {ramp(FRIT_F32, 1),
                          frit_ones(rank ? FRIT_DIMS(2, 3) : FRIT_DIMS(3, 2), FRIT_F32)};
    EXPECT_FAILURE(frit_mpi_all_reduce(group, list, 2, FRIT_MPI_SUM),
                   rank ? "it is f32[2, 3]" : "tensor 1: on rank 0 it is f32[3, 2]");
    EXPECT_FAILURE(frit_mpi_all_reduce(group, list, rank ? 2 : 1, FRIT_MPI_SUM), "on the call");
    EXPECT_FAILURE(frit_mpi_broadcast(group, list, 1, rank), "on the call");
    EXPECT_FAILURE(rank ? frit_mpi_broadcast(group, list, 1, 0)
                        : frit_mpi_all_reduce(group, list, 1, FRIT_MPI_SUM),
                   "on the call");
    list[1] = rank ? list[0] : FRIT_UNDEFINED;
    EXPECT_FAILURE(frit_mpi_all_reduce(group, list, 2, FRIT_MPI_SUM), "tensor 1");
    EXPECT(equal(list[0], ramp(FRIT_F32, 1)));
}

static void one_rank_failing_is_an_error_on_every_rank(frit_mpi_group *group) {
    frit_tensor x = ramp(FRIT_F32, 1);
    frit_tensor misshapen = frit_view(x, FRIT_DIMS(6 + rank));
    EXPECT_FAILURE(frit_mpi_all_reduce(group, &misshapen, 1, FRIT_MPI_SUM),
                   rank ? "frit_view" : "rank 1 failed");
    frit_tensor picked = frit_index_select(x, 0, frit_full_int(FRIT_DIMS(1), 7 * rank, FRIT_I64));
    EXPECT(frit_mpi_all_reduce(group, &picked, 1, FRIT_MPI_SUM) == FRIT_ERROR_INDEX);
    frit_tensor integers = ramp(FRIT_I32, 1);
    EXPECT_FAILURE(frit_mpi_all_reduce(group, &integers, 1, FRIT_MPI_MEAN), "needs floats");
    EXPECT_FAILURE(frit_mpi_broadcast(group, &x, 1, ranks), "the root is");
}

static void one_rank_that_cannot_be_written_is_an_error_on_every_rank(frit_mpi_group *group) {
    frit_tensor list[] = {ramp(FRIT_F32, 1), ramp(FRIT_F32, 1)};
    if (rank)
        list[1] = frit_expand(frit_ones(FRIT_DIMS(3), FRIT_F32), FRIT_DIMS(2, 3));
    EXPECT_FAILURE(frit_mpi_all_reduce(group, list, 2, FRIT_MPI_SUM), "tensor 1 is expanded");
    frit_tensor owner = ramp(FRIT_F32, 1);
    frit_blob_options options = {.device = frit_device_of(owner), .read_only = rank};
    list[1] = frit_from_blob(frit_device_ptr(owner), FRIT_DIMS(6), FRIT_F32, &options);
    EXPECT_FAILURE(frit_mpi_all_reduce(group, list, 2, FRIT_MPI_SUM), "read-only");
    EXPECT(equal(list[0], ramp(FRIT_F32, 1)));
    frit_reset(&list[1]);

    // This is found only while the results are being written.
    options = (frit_blob_options){.device = options.device, .strides = FRIT_DIMS(rank ? 1 : 3, 1)};
    list[1] = frit_from_blob(frit_device_ptr(owner), FRIT_DIMS(2, 3), FRIT_F32, &options);
    EXPECT_FAILURE(frit_mpi_all_reduce(group, &list[1], 1, FRIT_MPI_SUM), "share memory");
    frit_reset(&list[1]);
}

static void *sum_on_thread(void *group) {
    EXPECT_FAILURE(frit_mpi_all_reduce(group, NULL, 0, FRIT_MPI_SUM), "only the thread that");
    return NULL;
}

static void only_the_main_thread_calls_a_funneled_mpi(frit_mpi_group *group) {
    int level;
    pthread_t thread;
    MPI_Query_thread(&level);
    if (level < MPI_THREAD_SERIALIZED)
        EXPECT(!pthread_create(&thread, NULL, sum_on_thread, group) && !pthread_join(thread, NULL));
}

static void a_group_is_only_its_communicator(void) {
    frit_mpi_group *group;
    frit_tensor x = ramp(FRIT_F32, rank + 1);
    EXPECT(frit_mpi_open(MPI_COMM_SELF, &(frit_mpi_options){.through_host = true}, &group) ==
           FRIT_OK);
    EXPECT(frit_mpi_all_reduce(group, &x, 1, FRIT_MPI_SUM) == FRIT_OK);
    EXPECT(equal(x, ramp(FRIT_F32, rank + 1)));
    frit_mpi_close(group);
    EXPECT_FAILURE(frit_mpi_open(MPI_COMM_NULL, NULL, &group), "MPI_COMM_NULL");
    EXPECT_FAILURE(
        frit_mpi_open(MPI_COMM_WORLD, &(frit_mpi_options){.bucket_bytes = rank + 1}, &group),
        "different options");
    EXPECT_FAILURE(frit_mpi_broadcast(group, &x, 1, 0), "the group is NULL");
}

static void *symbol_in(const char *library, const char *name) {
    void *handle = dlopen(library, RTLD_NOW | RTLD_NOLOAD);
    return handle ? dlsym(handle, name) : NULL;
}

static void a_deferred_check_fails_every_rank(frit_mpi_group *group) {
    frit_cuda_set_deferred_checks(true);
    frit_tensor rows = frit_full_int(FRIT_DIMS(1), 7 * rank, FRIT_I64);
    frit_tensor picked = frit_index_select(ramp(FRIT_F32, 1), 0, rows);
    EXPECT(frit_mpi_all_reduce(group, &picked, 1, FRIT_MPI_SUM) == FRIT_ERROR_INDEX);
    frit_cuda_set_deferred_checks(false);
}

static void later_work_on_another_stream_follows_nccl(frit_mpi_group *group) {
    const char *driver = getenv("FRIT_CUDA_DRIVER");
    int (*retain)(void **, int) = symbol_in(driver, "cuDevicePrimaryCtxRetain");
    int (*push)(void *) = symbol_in(driver, "cuCtxPushCurrent_v2");
    int (*pop)(void **) = symbol_in(driver, "cuCtxPopCurrent_v2");
    int (*create)(frit_cuda_stream *, unsigned) = symbol_in(driver, "cuStreamCreate");
    void *context;
    frit_cuda_stream stream = NULL;
    EXPECT(!retain(&context, 0) && !push(context) && !create(&stream, 1) && !pop(&context));
    frit_tensor x = ramp(FRIT_F32, rank + 1);
    EXPECT(frit_cuda_set_stream(0, stream) == FRIT_OK);
    EXPECT(frit_mpi_broadcast(group, &x, 1, 0) == FRIT_OK);
    EXPECT(frit_cuda_set_stream(0, NULL) == FRIT_OK);
    EXPECT(equal(x, ramp(FRIT_F32, 1)));
}

static void nccl_failing_on_one_rank_fails_every_rank(frit_mpi_group *group) {
    frit_tensor x = ramp(FRIT_F32, 1);
    *(bool *)symbol_in("libnccl.so.2", "stand_in_nccl_fails") = rank == 1;
    EXPECT_FAILURE(frit_mpi_all_reduce(group, &x, 1, FRIT_MPI_SUM), "NCCL");
    EXPECT(frit_mpi_all_reduce(group, &x, 1, FRIT_MPI_SUM) == FRIT_OK);
    EXPECT(equal(x, ramp(FRIT_F32, ranks)));
}

// How many collectives the stand-in for NCCL has run.
static long nccl_calls(void) {
    const long *calls = symbol_in("libnccl.so.2", "stand_in_nccl_calls");
    return calls ? *calls : 0;
}

int main(int argc, char **argv) {
    frit_mpi_group *group;
    EXPECT_FAILURE(frit_mpi_open(MPI_COMM_WORLD, NULL, &group), "MPI_Init");
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    frit_scope scope = frit_scope_begin();
    const frit_mpi_options options[] = {{0}, {.bucket_bytes = 30}, {.through_host = true}};
    for (int i = 0; i < 3; i++) {
        EXPECT(frit_mpi_open(MPI_COMM_WORLD, &options[i], &group) == FRIT_OK);
        long before = nccl_calls();
        disagreement_is_an_error_on_every_rank(group);
        one_rank_failing_is_an_error_on_every_rank(group);
        tensors_of_every_kind_arrive(group);
        // Its three calls need 4, 3 and 2 buckets, or 5, 5 and 4 small ones.
        long messages = options[i].through_host ? 0 : options[i].bucket_bytes ? 14 : 9;
        EXPECT(frit_get_device().type != FRIT_CUDA || nccl_calls() - before == messages);
        one_rank_that_cannot_be_written_is_an_error_on_every_rank(group);
        only_the_main_thread_calls_a_funneled_mpi(group);
        if (frit_get_device().type == FRIT_CUDA && i == 0) {
            a_deferred_check_fails_every_rank(group);
            later_work_on_another_stream_follows_nccl(group);
            nccl_failing_on_one_rank_fails_every_rank(group);
        }
        frit_mpi_close(group);
    }
    a_group_is_only_its_communicator();
    EXPECT(frit_scope_end(scope) == FRIT_OK);
    MPI_Finalize();
    return failures > 0;
}

// The few functions of NCCL 2 and of the CUDA driver that collectives need, found with dlopen. NCCL
// works on whichever context is current, so each call is made with the GPU's primary one pushed.
#include "group.h"

#include <dlfcn.h>
#include <frit/cuda.h>
#include <stdlib.h>

typedef struct unique_id {
    char bytes[128];
} unique_id;

enum { NCCL_UINT8 = 1, NCCL_INT64 = 4, NCCL_FLOAT32 = 7, NCCL_FLOAT64 = 8, NCCL_SUM = 0 };

struct nccl_link {
    int index;
    void *context, *communicator;

    int (*get_unique_id)(unique_id *id);
    int (*init_rank)(void **communicator, int ranks, unique_id id, int rank);
    int (*destroy)(void *communicator);
    int (*abort)(void *communicator);
    int (*broadcast)(const void *from, void *to, size_t count, int type, int root,
                     void *communicator, frit_cuda_stream stream);
    int (*all_reduce)(const void *from, void *to, size_t count, int type, int op,
                      void *communicator, frit_cuda_stream stream);
    const char *(*error_string)(int code);

    int (*get_device)(int *device, int index);
    int (*retain_context)(void **context, int device);
    int (*push_context)(void *context);
    int (*pop_context)(void **context);
    int (*synchronize)(frit_cuda_stream stream);
};

static bool find(void *library, const char *name, void *function) {
    *(void **)function = library ? dlsym(library, name) : NULL;
    return *(void **)function;
}

// Both libraries start threads, so neither is ever unloaded.
static bool load(nccl_link *l) {
    void *nccl = frit_cuda_open_library("libnccl.so.2");
    const char *chosen = secure_getenv("FRIT_CUDA_DRIVER"); // the one that frit itself uses
    void *driver = dlopen(chosen && *chosen ? chosen : "libcuda.so.1", RTLD_NOW);
    return find(nccl, "ncclGetUniqueId", &l->get_unique_id) &&
           find(nccl, "ncclCommInitRank", &l->init_rank) &&
           find(nccl, "ncclCommDestroy", &l->destroy) && find(nccl, "ncclCommAbort", &l->abort) &&
           find(nccl, "ncclBroadcast", &l->broadcast) &&
           find(nccl, "ncclAllReduce", &l->all_reduce) &&
           find(nccl, "ncclGetErrorString", &l->error_string) &&
           find(driver, "cuDeviceGet", &l->get_device) &&
           find(driver, "cuDevicePrimaryCtxRetain", &l->retain_context) &&
           find(driver, "cuStreamSynchronize", &l->synchronize) &&
           find(driver, "cuCtxPushCurrent_v2", &l->push_context) &&
           find(driver, "cuCtxPopCurrent_v2", &l->pop_context);
}

static frit_status from_nccl(const nccl_link *l, int code) {
    return code == 0 ? FRIT_OK : failure(FRIT_ERROR_DEVICE, "NCCL: %s", l->error_string(code));
}

static frit_status from_driver(int code) {
    return code == 0 ? FRIT_OK : failure(FRIT_ERROR_DEVICE, "the CUDA driver gave error %d", code);
}

// Pops the context that was pushed for a call to NCCL, and gives the status of that call.
static frit_status leave(const nccl_link *l, int code) {
    void *context;
    l->pop_context(&context);
    return from_nccl(l, code);
}

static frit_status prepare(nccl_link *l, int rank, unique_id *id) {
    int device;
    // NCCL allocates as it connects, and one rank cannot try that again alone.
    TRY(from_frit(frit_cuda_empty_cache(l->index)));
    TRY(from_driver(l->get_device(&device, l->index)));
    // Like frit itself, this keeps the context for the life of the process.
    TRY(from_driver(l->retain_context(&l->context, device)));
    return rank == 0 ? from_nccl(l, l->get_unique_id(id)) : FRIT_OK;
}

static frit_status join(nccl_link *l, const frit_mpi_group *group, unique_id id) {
    TRY(from_driver(l->push_context(l->context)));
    return leave(l, l->init_rank(&l->communicator, group->size, id, group->rank));
}

static frit_status connect_ranks(nccl_link *l, const frit_mpi_group *group) {
    unique_id id = {{0}};
    TRY(share_status(group, prepare(l, group->rank, &id)));
    TRY(from_mpi(MPI_Bcast(&id, sizeof id, MPI_BYTE, 0, group->communicator)));
    return share_status(group, join(l, group, id));
}

frit_status nccl_open(const frit_mpi_group *group, int index, nccl_link **link) {
    nccl_link *l = calloc(1, sizeof *l);
    bool loaded = l && load(l);
    bool alike = false;
    frit_status status = all_equal(group, loaded, &alike);
    if (status == FRIT_OK && loaded && alike) {
        l->index = index;
        status = connect_ranks(l, group);
        if (status == FRIT_OK) {
            *link = l;
            return FRIT_OK;
        }
    }
    nccl_abort(l);
    return status;
}

void nccl_abort(nccl_link *l) {
    if (l && l->communicator)
        l->abort(l->communicator);
    free(l);
}

int nccl_gpu(const nccl_link *link) { return link->index; }

// NCCL knows only the stream that it is given. That waits for frit's earlier work, and frit's later
// work waits for it, on whichever streams and threads they are.
static frit_status begin_collective(const nccl_link *l, frit_cuda_stream *stream) {
    *stream = frit_cuda_current_stream(l->index);
    TRY(from_frit(frit_cuda_stream_wait(l->index, *stream)));
    return from_driver(l->push_context(l->context));
}

static frit_status end_collective(const nccl_link *l, frit_cuda_stream stream, int code) {
    TRY(leave(l, code));
    return from_frit(frit_cuda_wait_for_stream(l->index, stream));
}

frit_status nccl_broadcast(const nccl_link *l, void *data, size_t bytes, int root) {
    frit_cuda_stream stream;
    TRY(begin_collective(l, &stream));
    return end_collective(
        l, stream, l->broadcast(data, data, bytes, NCCL_UINT8, root, l->communicator, stream));
}

frit_status nccl_sum(const nccl_link *l, void *data, size_t count, frit_dtype dtype) {
    int type = dtype == FRIT_F32 ? NCCL_FLOAT32 : dtype == FRIT_F64 ? NCCL_FLOAT64 : NCCL_INT64;
    frit_cuda_stream stream;
    TRY(begin_collective(l, &stream));
    return end_collective(
        l, stream, l->all_reduce(data, data, count, type, NCCL_SUM, l->communicator, stream));
}

// It waits through the driver, since frit_cuda_synchronize would consume a deferred check's
// failure.
void nccl_close(nccl_link *l) {
    frit_cuda_stream stream;
    if (!l || begin_collective(l, &stream) != FRIT_OK) {
        nccl_abort(l);
        return;
    }
    l->synchronize(stream);
    leave(l, l->destroy(l->communicator));
    free(l);
}

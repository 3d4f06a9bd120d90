// A stand-in for NCCL, on the stand-in CUDA driver: it copies device memory to the host, in stream
// order, and lets MPI do the collective. The driver refuses a copy with no current context.
#include <cuda.h>
#include <mpi.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

// The numbers and layouts of nccl.h.
enum { SUCCESS = 0, CUDA_FAILED = 1, INVALID_ARGUMENT = 4 };
enum { UINT8 = 1, INT64 = 4, FLOAT32 = 7, FLOAT64 = 8, SUM = 0 };
typedef struct unique_id {
    char internal[128];
} unique_id;

static const unique_id the_id = {"made by rank 0"};
long stand_in_nccl_calls;

const char *ncclGetErrorString(int code) {
    return code == CUDA_FAILED ? "CUDA failed" : "invalid argument";
}

int ncclGetUniqueId(unique_id *id) {
    *id = the_id;
    return SUCCESS;
}

int ncclCommInitRank(MPI_Comm **communicator, int ranks, unique_id id, int rank) {
    int world_ranks, world_rank;
    MPI_Comm_size(MPI_COMM_WORLD, &world_ranks);
    MPI_Comm_rank(MPI_COMM_WORLD, &world_rank);
    if (ranks != world_ranks || rank != world_rank || memcmp(&id, &the_id, sizeof id) != 0)
        return INVALID_ARGUMENT;
    *communicator = malloc(sizeof(MPI_Comm));
    return MPI_Comm_dup(MPI_COMM_WORLD, *communicator);
}

int ncclCommDestroy(MPI_Comm *communicator) {
    MPI_Comm_free(communicator);
    free(communicator);
    return SUCCESS;
}

// A broadcast from `root`, or a sum if that is negative.
static int exchange(const void *from, void *to, size_t count, int code, int root, MPI_Comm ranks,
                    CUstream stream) {
    if (code != UINT8 && code != INT64 && code != FLOAT32 && code != FLOAT64)
        return INVALID_ARGUMENT;
    MPI_Datatype type = code == UINT8     ? MPI_UINT8_T
                        : code == INT64   ? MPI_INT64_T
                        : code == FLOAT32 ? MPI_FLOAT
                                          : MPI_DOUBLE;
    int size;
    MPI_Type_size(type, &size);
    size_t bytes = count * (size_t)size;
    void *host = malloc(bytes);
    bool failed =
        cuMemcpyDtoHAsync(host, (CUdeviceptr)from, bytes, stream) || cuStreamSynchronize(stream);
    if (root >= 0)
        MPI_Bcast(host, (int)count, type, root, ranks);
    else
        MPI_Allreduce(MPI_IN_PLACE, host, (int)count, type, MPI_SUM, ranks);
    failed = failed || cuMemcpyHtoDAsync((CUdeviceptr)to, host, bytes, stream) ||
             cuStreamSynchronize(stream);
    free(host);
    stand_in_nccl_calls++;
    return failed ? CUDA_FAILED : SUCCESS;
}

int ncclBroadcast(const void *from, void *to, size_t count, int type, int root, MPI_Comm *ranks,
                  CUstream stream) {
    return exchange(from, to, count, type, root, *ranks, stream);
}

int ncclAllReduce(const void *from, void *to, size_t count, int type, int op, MPI_Comm *ranks,
                  CUstream stream) {
    return op == SUM ? exchange(from, to, count, type, -1, *ranks, stream) : INVALID_ARGUMENT;
}

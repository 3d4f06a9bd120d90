// A stand-in for NCCL, on the stand-in CUDA driver: it copies device memory to the host, in stream
// order, and lets MPI do the collective. The result is copied back only when something waits for
// the stream. The driver refuses a copy with no current context.
#include <cuda.h>
#include <mpi.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

// The numbers and structs of nccl.h.
enum { SUCCESS = 0, CUDA_FAILED = 1, INVALID_ARGUMENT = 4 };
enum { UINT8 = 1, INT64 = 4, FLOAT32 = 7, FLOAT64 = 8, SUM = 0 };
typedef struct unique_id {
    char internal[128];
} unique_id;

static const unique_id the_id = {"made by rank 0"};
long stand_in_nccl_calls;
bool stand_in_nccl_fails; // makes this rank's next collective fail to start

enum { MOST_COLLECTIVES = 256 };
typedef struct communicator {
    MPI_Comm ranks;
    bool stuck; // a collective waits for a rank that never started it
    int count;
    void *results[MOST_COLLECTIVES];
} communicator;

const char *ncclGetErrorString(int code) {
    return code == CUDA_FAILED ? "CUDA failed" : "invalid argument";
}

int ncclGetUniqueId(unique_id *id) {
    *id = the_id;
    return SUCCESS;
}

int ncclCommInitRank(communicator **made, int ranks, unique_id id, int rank) {
    int world_ranks, world_rank;
    MPI_Comm_size(MPI_COMM_WORLD, &world_ranks);
    MPI_Comm_rank(MPI_COMM_WORLD, &world_rank);
    if (ranks != world_ranks || rank != world_rank || memcmp(&id, &the_id, sizeof id) != 0)
        return INVALID_ARGUMENT;
    *made = calloc(1, sizeof **made);
    return MPI_Comm_dup(MPI_COMM_WORLD, &(*made)->ranks);
}

int ncclCommAbort(communicator *c) {
    MPI_Comm_free(&c->ranks);
    while (c->count)
        free(c->results[--c->count]);
    free(c);
    return SUCCESS;
}

int ncclCommDestroy(communicator *c) {
    if (c->stuck)
        abort();
    return ncclCommAbort(c);
}

// A broadcast from `root`, or a sum if that is negative.
static int exchange(const void *from, void *to, size_t count, int code, int root, communicator *c,
                    CUstream stream) {
    if (code != UINT8 && code != INT64 && code != FLOAT32 && code != FLOAT64)
        return INVALID_ARGUMENT;
    if (c->stuck || c->count == MOST_COLLECTIVES)
        abort();
    bool fails = stand_in_nccl_fails;
    stand_in_nccl_fails = false;
    MPI_Allreduce(&fails, &c->stuck, 1, MPI_C_BOOL, MPI_LOR, c->ranks);
    if (c->stuck)
        return fails ? CUDA_FAILED : SUCCESS;
    MPI_Datatype type = code == UINT8     ? MPI_UINT8_T
                        : code == INT64   ? MPI_INT64_T
                        : code == FLOAT32 ? MPI_FLOAT
                                          : MPI_DOUBLE;
    int size;
    MPI_Type_size(type, &size);
    size_t bytes = count * (size_t)size;
    void *host = c->results[c->count++] = malloc(bytes);
    bool failed =
        cuMemcpyDtoHAsync(host, (CUdeviceptr)from, bytes, stream) || cuStreamSynchronize(stream);
    if (root >= 0)
        MPI_Bcast(host, (int)count, type, root, c->ranks);
    else
        MPI_Allreduce(MPI_IN_PLACE, host, (int)count, type, MPI_SUM, c->ranks);
    failed = failed || cuMemcpyHtoDAsync((CUdeviceptr)to, host, bytes, stream);
    stand_in_nccl_calls++;
    return failed ? CUDA_FAILED : SUCCESS;
}

int ncclBroadcast(const void *from, void *to, size_t count, int type, int root, communicator *c,
                  CUstream stream) {
    return exchange(from, to, count, type, root, c, stream);
}

int ncclAllReduce(const void *from, void *to, size_t count, int type, int op, communicator *c,
                  CUstream stream) {
    return op == SUM ? exchange(from, to, count, type, -1, c, stream) : INVALID_ARGUMENT;
}

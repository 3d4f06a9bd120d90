// Data parallelism on MPI: the optional library frit::mpi. Every function but the last is
// collective, so all the ranks of a group call it, in the same order. They compare their arguments
// first: if they disagree, or one has failed, all return an error and no tensor has changed.
#ifndef FRIT_MPI_H
#define FRIT_MPI_H

#include <frit/tensor.h>
#include <mpi.h>

/// The ranks of one communicator. One thread uses a group at a time. Unless MPI provides
/// MPI_THREAD_SERIALIZED or more, any but the thread that initialized MPI is refused.
typedef struct frit_mpi_group frit_mpi_group;

/// How a group sends tensors. Zero is the default of every field.
typedef struct frit_mpi_options {
    int64_t bucket_bytes; ///< Small tensors are joined into messages up to this size. Zero: 25 MiB.
    bool through_host;    ///< Sends CUDA tensors through host memory even where NCCL is installed.
} frit_mpi_options;

/// Makes a group on a duplicate of `communicator`, so that its messages never meet the caller's.
/// MPI must be initialized. `options` may be NULL. `*group` is NULL after a failure.
FRIT_API frit_status frit_mpi_open(MPI_Comm communicator, const frit_mpi_options *options,
                                   frit_mpi_group **group);

/// Frees a group, before MPI_Finalize(). Does nothing with NULL.
FRIT_API void frit_mpi_close(frit_mpi_group *group);

/// Overwrites `tensors` with those of the rank `root`, in no-grad mode. They are dense, of any
/// dtypes and strides, and on one device. One that is undefined on every rank is skipped.
FRIT_API frit_status frit_mpi_broadcast(frit_mpi_group *group, const frit_tensor *tensors,
                                        int count, int root);

/// How frit_mpi_all_reduce() combines the ranks' values.
typedef enum frit_mpi_reduction {
    FRIT_MPI_SUM = 0,
    FRIT_MPI_MEAN = 1, ///< For floats only.
} frit_mpi_reduction;

/// Overwrites `tensors`, which are as for frit_mpi_broadcast(), with their sum or mean over the
/// ranks. Pending ones are computed together. f16 and bf16 are summed in f32.
FRIT_API frit_status frit_mpi_all_reduce(frit_mpi_group *group, const frit_tensor *tensors,
                                         int count, frit_mpi_reduction reduction);

/// The description of this thread's last failure in this library. It lasts until the next one.
FRIT_API const char *frit_mpi_last_error(void);

#endif

// A group of ranks, and how they agree to go on or to fail.
#pragma once

#include "nccl.h"

#include <frit/mpi.h>

struct frit_mpi_group {
    MPI_Comm communicator;
    int rank, size;
    frit_mpi_options options;
    nccl_link *nccl; // NULL until CUDA tensors are sent, and where NCCL cannot be used
};

// The public function that failures on this thread are blamed on.
void blame(const char *function);
// These describe a failure for frit_mpi_last_error and return its status; the last two pass FRIT_OK
// and MPI_SUCCESS through.
frit_status failure(frit_status status, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
frit_status from_frit(frit_status status);
frit_status from_mpi(int code);

// Returns from the calling function if `call` fails.
#define TRY(call)                                                                                  \
    do {                                                                                           \
        frit_status status_ = (call);                                                              \
        if (status_ != FRIT_OK)                                                                    \
            return status_;                                                                        \
    } while (0)

// Collective. FRIT_OK if every rank passes that; if not, all get the failure of the lowest that
// did not, with its description.
frit_status share_status(const frit_mpi_group *group, frit_status status);
// Collective. Whether every rank passes the same value.
frit_status all_equal(const frit_mpi_group *group, uint64_t value, bool *equal);

// FRIT_OK if the thread level that MPI provides lets this thread call it. If not, the other ranks
// cannot be told.
frit_status check_thread(void);

// NCCL, for tensors in GPU memory. It is loaded when first needed, so nothing links against it.
#pragma once

#include <frit/mpi.h>

typedef struct nccl_link nccl_link;

// Collective. Connects GPU `index` of each rank. `*link` stays NULL if some rank has no NCCL.
frit_status nccl_open(const frit_mpi_group *group, int index, nccl_link **link);
void nccl_close(nccl_link *link); // accepts NULL
// Closes it without waiting for collectives that some rank will never join.
void nccl_abort(nccl_link *link);
int nccl_gpu(const nccl_link *link);

// These work in place, in order with frit's own work on the GPU, and do not wait.
frit_status nccl_broadcast(const nccl_link *link, void *data, size_t bytes, int root);
// `dtype` is f32, f64 or i64.
frit_status nccl_sum(const nccl_link *link, void *data, size_t count, frit_dtype dtype);

// Large plain matrix products, through cuBLASLt.
#pragma once

#include "ir/loop/gpu.h"
#include "runtime/cuda/gpu.h"

typedef struct blas_call {
    gpu_product product;
    cublasLtMatmulDesc_t operation;
    cublasLtMatrixLayout_t left, right, result;
    cublasLtMatmulAlgo_t algorithm;
} blas_call;

// All need the GPU's lock. A call starts zeroed but for its product, and is freed even if
// preparing it failed.
frit_status blas_prepare(gpu *g, blas_call *call);
frit_status blas_run(gpu *g, const blas_call *call, const uint64_t *arguments, CUstream stream);
void blas_free(blas_call *call);

// cuBLASLt thinks in column-major order, where a row-major matrix is its own transpose. So it is
// asked for result' = right' * left', with the operands exchanged.
#include "runtime/cuda/blas.h"

#include "runtime/cuda/plain_product.h"
#include "runtime/cuda/pool.h"

#include <inttypes.h>

enum { BLAS_WORKSPACE_BYTES = 32 << 20 };

static frit_status blas_status(cublasStatus_t status, const char *function) {
    if (status == CUBLAS_STATUS_SUCCESS)
        return FRIT_OK;
    if (status == CUBLAS_STATUS_ALLOC_FAILED)
        return fail(FRIT_ERROR_MEMORY, "cuBLASLt ran out of memory in %s", function);
    return fail(FRIT_ERROR_DEVICE, "cuBLASLt failed in %s with status %u", function, status);
}
#define BLAS(function, ...) blas_status(cublas.function(__VA_ARGS__), #function)

static cudaDataType_t data_type(frit_dtype dtype) {
    switch (dtype) {
    case FRIT_F16: return CUDA_R_16F;
    case FRIT_BF16: return CUDA_R_16BF;
    case FRIT_F64: return CUDA_R_64F;
    default: return CUDA_R_32F;
    }
}

static frit_status describe_matrix(const gpu_matrix *m, int64_t batches, int64_t rows,
                                   int64_t columns, cublasLtMatrixLayout_t *described) {
    TRY(BLAS(cublasLtMatrixLayoutCreate, described, data_type(m->dtype),
             (uint64_t)(m->column_major ? rows : columns),
             (uint64_t)(m->column_major ? columns : rows), m->leading));
    int32_t count = (int32_t)batches;
    TRY(BLAS(cublasLtMatrixLayoutSetAttribute, *described, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT,
             &count, sizeof count));
    return BLAS(cublasLtMatrixLayoutSetAttribute, *described,
                CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, &m->batch_stride, sizeof(int64_t));
}

static frit_status describe_operation(blas_call *call) {
    const gpu_product *p = &call->product;
    bool wide = p->result.dtype == FRIT_F64;
    cublasComputeType_t narrow = p->tf32 ? CUBLAS_COMPUTE_32F_FAST_TF32 : CUBLAS_COMPUTE_32F;
    TRY(BLAS(cublasLtMatmulDescCreate, &call->operation, wide ? CUBLAS_COMPUTE_64F : narrow,
             wide ? CUDA_R_64F : CUDA_R_32F));
    int32_t first = p->right.column_major ? CUBLAS_OP_T : CUBLAS_OP_N;
    int32_t second = p->left.column_major ? CUBLAS_OP_T : CUBLAS_OP_N;
    TRY(BLAS(cublasLtMatmulDescSetAttribute, call->operation, CUBLASLT_MATMUL_DESC_TRANSA, &first,
             sizeof first));
    return BLAS(cublasLtMatmulDescSetAttribute, call->operation, CUBLASLT_MATMUL_DESC_TRANSB,
                &second, sizeof second);
}

// The largest power of two, up to 16, that divides the address of every row of `m`.
static uint32_t alignment_of(const gpu_matrix *m) {
    int64_t bits = (m->offset | m->leading | m->batch_stride) * dtype_size(m->dtype);
    bits |= GPU_VECTOR_BYTES;
    return (uint32_t)(bits & -bits);
}

static frit_status choose_algorithm(gpu *g, blas_call *call, cublasLtMatmulPreference_t wishes) {
    const gpu_product *p = &call->product;
    uint64_t workspace = BLAS_WORKSPACE_BYTES;
    TRY(BLAS(cublasLtMatmulPreferenceSetAttribute, wishes, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES,
             &workspace, sizeof workspace));
    // Partial sums stay in the compute type and are added in a fixed order.
    const uint32_t settings[][2] = {
        {CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK, CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE},
        {CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, alignment_of(&p->right)},
        {CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES, alignment_of(&p->left)},
        {CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, alignment_of(&p->result)},
        {CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES, alignment_of(&p->result)}};
    for (size_t i = 0; i < sizeof settings / sizeof *settings; i++)
        TRY(BLAS(cublasLtMatmulPreferenceSetAttribute, wishes, settings[i][0], &settings[i][1],
                 sizeof(uint32_t)));
    int found = 0;
    TRY(WITH_ROOM(g, BLAS(cublasLtMatmulAlgoGetHeuristic, g->blas, call->operation, call->right,
                          call->left, call->result, call->result, wishes, 1, &call->algorithm,
                          &found)));
    if (!found || call->algorithm.state != CUBLAS_STATUS_SUCCESS)
        return fail(FRIT_ERROR_DEVICE,
                    "cuBLASLt has no algorithm for a product of %" PRId64 " x %" PRId64
                    " x %" PRId64,
                    p->rows, p->depth, p->columns);
    return FRIT_OK;
}

frit_status blas_prepare(gpu *g, blas_call *call) {
    const gpu_product *p = &call->product;
    if (!g->blas)
        TRY(WITH_ROOM(g, BLAS(cublasLtCreate, &g->blas)));
    if (!g->blas_workspace)
        TRY(block_take(g, BLAS_WORKSPACE_BYTES, &g->blas_workspace));
    TRY(describe_operation(call));
    TRY(describe_matrix(&p->left, p->batches, p->rows, p->depth, &call->left));
    TRY(describe_matrix(&p->right, p->batches, p->depth, p->columns, &call->right));
    TRY(describe_matrix(&p->result, p->batches, p->rows, p->columns, &call->result));
    cublasLtMatmulPreference_t wishes;
    TRY(BLAS(cublasLtMatmulPreferenceCreate, &wishes));
    frit_status status = choose_algorithm(g, call, wishes);
    cublas.cublasLtMatmulPreferenceDestroy(wishes);
    return status;
}

frit_status blas_run(gpu *g, const blas_call *call, const uint64_t *arguments, CUstream stream) {
    static const float narrow_one = 1;
    static const double wide_one = 1, zero = 0; // whose first four bytes are a float zero too
    const gpu_product *p = &call->product;
    const void *one = p->result.dtype == FRIT_F64 ? (const void *)&wide_one : &narrow_one;
    void *result = first_element(&p->result, arguments);
    cublasStatus_t status = cublas.cublasLtMatmul(
        g->blas, call->operation, one, first_element(&p->right, arguments), call->right,
        first_element(&p->left, arguments), call->left, &zero, result, call->result, result,
        call->result, &call->algorithm, (void *)g->blas_workspace, BLAS_WORKSPACE_BYTES, stream);
    bool refused = status == CUBLAS_STATUS_NOT_SUPPORTED || status == CUBLAS_STATUS_ARCH_MISMATCH ||
                   status == CUBLAS_STATUS_INVALID_VALUE;
    return refused ? plain_product_run(g, p, arguments, stream)
                   : blas_status(status, "cublasLtMatmul");
}

void blas_free(blas_call *call) {
    if (call->operation)
        cublas.cublasLtMatmulDescDestroy(call->operation);
    cublasLtMatrixLayout_t matrices[] = {call->left, call->right, call->result};
    for (int i = 0; i < 3; i++)
        if (matrices[i])
            cublas.cublasLtMatrixLayoutDestroy(matrices[i]);
}

// cuBLASLt's matrix product, as its manual describes it: column-major, with strided batches.
#include "internal.h"

#include <cublasLt.h>
#include <stdlib.h>
#include <string.h>

typedef struct matrix {
    cudaDataType_t type;
    int64_t rows, columns, leading, batch_stride;
    int32_t batches;
    char *memory;
} matrix;

typedef struct operation {
    cublasComputeType_t compute;
    cudaDataType_t scale;
    int32_t transposes[2];
} operation;

// What the algorithm that was chosen takes for granted.
typedef struct wishes {
    uint32_t alignments[4];
} wishes;

typedef struct call {
    operation operation;
    matrix a, b, d;
} call;

static cublasStatus_t make(void *handle, const void *contents, size_t bytes) {
    void *made = malloc(bytes);
    memcpy(handle, &made, sizeof made);
    return made && memcpy(made, contents, bytes) ? CUBLAS_STATUS_SUCCESS
                                                 : CUBLAS_STATUS_ALLOC_FAILED;
}

static cublasStatus_t set(void *field, size_t field_bytes, const void *value, size_t bytes) {
    if (!field || bytes != field_bytes)
        return CUBLAS_STATUS_INVALID_VALUE;
    memcpy(field, value, bytes);
    return CUBLAS_STATUS_SUCCESS;
}

static cublasStatus_t destroy(void *object) {
    free(object);
    return CUBLAS_STATUS_SUCCESS;
}

static bool is_starved(const char *call) {
    return planned_failure(call) == CUDA_ERROR_OUT_OF_MEMORY;
}

cublasStatus_t cublasLtCreate(cublasLtHandle_t *handle) {
    if (is_starved(__func__))
        return CUBLAS_STATUS_ALLOC_FAILED;
    *handle = (cublasLtHandle_t)current_context();
    return *handle ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_NOT_INITIALIZED;
}

cublasStatus_t cublasLtMatmulDescCreate(cublasLtMatmulDesc_t *made, cublasComputeType_t compute,
                                        cudaDataType_t scale) {
    return make(made, &(operation){compute, scale, {0}}, sizeof(operation));
}

cublasStatus_t cublasLtMatmulDescSetAttribute(cublasLtMatmulDesc_t handle,
                                              cublasLtMatmulDescAttributes_t which,
                                              const void *value, size_t bytes) {
    unsigned side = which - CUBLASLT_MATMUL_DESC_TRANSA;
    return set(side < 2 ? &((operation *)handle)->transposes[side] : NULL, 4, value, bytes);
}

cublasStatus_t cublasLtMatrixLayoutCreate(cublasLtMatrixLayout_t *made, cudaDataType type,
                                          uint64_t rows, uint64_t columns, int64_t leading) {
    matrix m = {type, (int64_t)rows, (int64_t)columns, leading, .batches = 1};
    return leading < m.rows ? CUBLAS_STATUS_INVALID_VALUE : make(made, &m, sizeof m);
}

cublasStatus_t cublasLtMatrixLayoutSetAttribute(cublasLtMatrixLayout_t handle,
                                                cublasLtMatrixLayoutAttribute_t which,
                                                const void *value, size_t bytes) {
    matrix *m = (matrix *)handle;
    if (which == CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT)
        return set(&m->batches, sizeof m->batches, value, bytes);
    return set(which == CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET ? &m->batch_stride : NULL,
               sizeof m->batch_stride, value, bytes);
}

cublasStatus_t cublasLtMatmulPreferenceCreate(cublasLtMatmulPreference_t *made) {
    return make(made, &(wishes){{256, 256, 256, 256}}, sizeof(wishes));
}

cublasStatus_t cublasLtMatmulPreferenceSetAttribute(cublasLtMatmulPreference_t handle,
                                                    cublasLtMatmulPreferenceAttributes_t which,
                                                    const void *value, size_t bytes) {
    unsigned operand = which - CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES;
    uint64_t ignored;
    return set(operand < 4 ? (void *)&((wishes *)handle)->alignments[operand] : &ignored,
               which == CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES ? 8 : 4, value, bytes);
}

cublasStatus_t cublasLtMatmulDescDestroy(cublasLtMatmulDesc_t object) { return destroy(object); }
cublasStatus_t cublasLtMatrixLayoutDestroy(cublasLtMatrixLayout_t object) {
    return destroy(object);
}
cublasStatus_t cublasLtMatmulPreferenceDestroy(cublasLtMatmulPreference_t object) {
    return destroy(object);
}

static int64_t extent(const matrix *m, bool across) { return across ? m->columns : m->rows; }

static bool fits(const operation *o, const matrix *a, const matrix *b, const matrix *d) {
    bool wide = d->type == CUDA_R_64F;
    return extent(a, o->transposes[0]) == d->rows && extent(b, !o->transposes[1]) == d->columns &&
           extent(a, !o->transposes[0]) == extent(b, o->transposes[1]) && a->type == b->type &&
           a->batches == d->batches && b->batches == d->batches &&
           (d->type == a->type || (d->type == CUDA_R_32F && a->type != CUDA_R_64F)) &&
           wide == (o->compute == CUBLAS_COMPUTE_64F) && wide == (o->scale == CUDA_R_64F);
}

cublasStatus_t cublasLtMatmulAlgoGetHeuristic(cublasLtHandle_t handle, cublasLtMatmulDesc_t o,
                                              cublasLtMatrixLayout_t a, cublasLtMatrixLayout_t b,
                                              cublasLtMatrixLayout_t c, cublasLtMatrixLayout_t d,
                                              cublasLtMatmulPreference_t preference, int most,
                                              cublasLtMatmulHeuristicResult_t results[],
                                              int *found) {
    *found =
        handle && most > 0 && c == d && fits((operation *)o, (matrix *)a, (matrix *)b, (matrix *)d);
    if (!*found || stand_in.library == LIBRARY_DECLINES)
        return CUBLAS_STATUS_NOT_SUPPORTED;
    *found = stand_in.library != LIBRARY_FINDS_NOTHING;
    results->state =
        stand_in.library == LIBRARY_FINDS_BAD ? CUBLAS_STATUS_NOT_SUPPORTED : CUBLAS_STATUS_SUCCESS;
    memcpy(&results->algo, preference, sizeof(wishes));
    return CUBLAS_STATUS_SUCCESS;
}

static int size_of(const matrix *m) {
    return m->type == CUDA_R_64F ? 8 : m->type == CUDA_R_32F ? 4 : 2;
}

static char *element_at(const matrix *m, int64_t batch, int64_t row, int64_t column) {
    return m->memory + (batch * m->batch_stride + column * m->leading + row) * size_of(m);
}

static double read_element(const matrix *m, const char *at) {
    switch (m->type) {
    case CUDA_R_64F: return *(const double *)at;
    case CUDA_R_32F: return *(const float *)at;
    case CUDA_R_16F: return machine_widen(*(const uint16_t *)at);
    default: {
        union {
            uint32_t bits;
            float value;
        } wide = {(uint32_t) * (const uint16_t *)at << 16};
        return wide.value;
    }
    }
}

static void compute_element(const call *c, int64_t batch, int64_t row, int64_t column) {
    bool flip_a = c->operation.transposes[0], flip_b = c->operation.transposes[1];
    double sum = 0;
    for (int64_t k = 0; k < extent(&c->b, flip_b); k++)
        sum +=
            read_element(&c->a, element_at(&c->a, batch, flip_a ? k : row, flip_a ? row : k)) *
            read_element(&c->b, element_at(&c->b, batch, flip_b ? column : k, flip_b ? k : column));
    char *at = element_at(&c->d, batch, row, column);
    if (c->d.type == CUDA_R_64F)
        *(double *)at = sum;
    else if (c->d.type == CUDA_R_32F)
        *(float *)at = (float)sum;
    else
        *(uint16_t *)at = machine_narrow((float)sum, c->d.type == CUDA_R_16BF);
}

static void run_call(void *data) {
    const call *c = data;
    stand_in.library_calls++;
    for (int64_t batch = 0; batch < c->d.batches; batch++)
        for (int64_t column = 0; column < c->d.columns; column++)
            for (int64_t row = 0; row < c->d.rows; row++)
                compute_element(c, batch, row, column);
}

static bool place(matrix *m, const void *address, uint32_t alignment) {
    m->memory = behind((CUdeviceptr)address);
    const char *end = element_at(m, m->batches - 1, m->rows, m->columns - 1);
    return (uintptr_t)address % alignment == 0 &&
           is_allocated(m->memory, (size_t)(end - m->memory));
}

static CUresult start_call(call *c, const void *const *addresses, const wishes *w,
                           CUstream stream) {
    ENTER();
    bool placed = place(&c->a, addresses[0], w->alignments[0]) &&
                  place(&c->b, addresses[1], w->alignments[1]) &&
                  place(&c->d, addresses[2], w->alignments[3]);
    return placed ? enqueue(stream, run_call, c, sizeof *c) : CUDA_ERROR_INVALID_VALUE;
}

// frit only ever asks for 1 * A * B + 0 * C.
cublasStatus_t cublasLtMatmul(cublasLtHandle_t handle, cublasLtMatmulDesc_t o, const void *alpha,
                              const void *a, cublasLtMatrixLayout_t a_matrix, const void *b,
                              cublasLtMatrixLayout_t b_matrix, const void *beta, const void *c,
                              cublasLtMatrixLayout_t c_matrix, void *d,
                              cublasLtMatrixLayout_t d_matrix,
                              const cublasLtMatmulAlgo_t *algorithm, void *workspace,
                              size_t workspace_bytes, cudaStream_t stream) {
    if (is_starved(__func__))
        return CUBLAS_STATUS_ALLOC_FAILED;
    if (stand_in.library != LIBRARY_ACCEPTS)
        return CUBLAS_STATUS_NOT_SUPPORTED;
    call made = {*(operation *)o, *(matrix *)a_matrix, *(matrix *)b_matrix, *(matrix *)d_matrix};
    matrix scale = {.type = made.operation.scale};
    if (handle != (cublasLtHandle_t)current_context() || read_element(&scale, alpha) != 1 ||
        read_element(&scale, beta) != 0 || c != d || c_matrix != d_matrix ||
        (workspace_bytes && (uintptr_t)workspace % 256))
        return CUBLAS_STATUS_INVALID_VALUE;
    return start_call(&made, (const void *[]){a, b, d}, (const wishes *)algorithm, stream)
               ? CUBLAS_STATUS_EXECUTION_FAILED
               : CUBLAS_STATUS_SUCCESS;
}

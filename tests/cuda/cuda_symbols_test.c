// frit's own declarations of NVIDIA's libraries, held against the real headers.
#include "runtime/cuda/symbols.h"

#include <criterion/criterion.h>
#include <cublasLt.h>
#include <cuda.h>
#include <nvrtc.h>

#define SAME_FUNCTION(symbol, parameters)                                                          \
    cr_expect(__builtin_types_compatible_p(__typeof__(symbol), RESULT parameters), #symbol);
#define SAME_CONSTANT(name, value) cr_expect_eq((int)(name), (value), #name);

Test(symbols, have_the_prototypes_of_the_real_headers) {
#define RESULT CUresult
    DRIVER_FUNCTIONS(SAME_FUNCTION)
#undef RESULT
#define RESULT nvrtcResult
    NVRTC_FUNCTIONS(SAME_FUNCTION)
#if CUDA_VERSION >= 12080
    OPTIONAL_NVRTC_FUNCTIONS(SAME_FUNCTION)
#endif
#undef RESULT
#define RESULT cublasStatus_t
    CUBLASLT_FUNCTIONS(SAME_FUNCTION)
}

Test(symbols, have_the_values_and_sizes_of_the_real_headers) {
    CUDA_CONSTANTS(SAME_CONSTANT)
    cr_expect_eq(sizeof(CUgraphExecUpdateResultInfo), UPDATE_RESULT_BYTES);
    cr_expect_eq(sizeof(cublasLtMatmulHeuristicResult_t), HEURISTIC_RESULT_BYTES);
    cr_expect_eq(offsetof(cublasLtMatmulHeuristicResult_t, algo), 0);
    cr_expect_eq(offsetof(cublasLtMatmulHeuristicResult_t, state), HEURISTIC_STATE_OFFSET);
}

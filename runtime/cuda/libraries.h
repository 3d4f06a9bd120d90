// NVIDIA's libraries, loaded when they are first needed, so that one binary works with or without.
#pragma once

#include "base/error.h"
#include "runtime/cuda/symbols.h"

typedef unsigned CUresult, CUdevice_attribute, CUpointer_attribute, CUfunction_attribute,
    CUstreamCaptureMode, nvrtcResult, cublasStatus_t, cublasComputeType_t, cudaDataType_t,
    cublasLtMatmulDescAttributes_t, cublasLtMatrixLayoutAttribute_t,
    cublasLtMatmulPreferenceAttributes_t;
typedef int CUdevice;
typedef unsigned long long CUdeviceptr;
typedef struct CUctx_st *CUcontext;
typedef struct CUstream_st *CUstream;
typedef struct CUevent_st *CUevent;
typedef struct CUmod_st *CUmodule;
typedef struct CUfunc_st *CUfunction;
typedef struct CUgraph_st *CUgraph;
typedef struct CUgraphExec_st *CUgraphExec;
typedef struct _nvrtcProgram *nvrtcProgram;
typedef struct cublasLtContext *cublasLtHandle_t;
typedef void *cublasLtMatmulDesc_t, *cublasLtMatrixLayout_t, *cublasLtMatmulPreference_t;
typedef struct {
    uint64_t words[UPDATE_RESULT_BYTES / 8];
} CUgraphExecUpdateResultInfo;
// The algorithm comes first, so a result can stand for it.
typedef struct {
    uint64_t before[HEURISTIC_STATE_OFFSET / 8];
    cublasStatus_t state;
    char after[HEURISTIC_RESULT_BYTES - HEURISTIC_STATE_OFFSET - sizeof(cublasStatus_t)];
} cublasLtMatmulHeuristicResult_t, cublasLtMatmulAlgo_t;

#define CONSTANT(name, value) name = (value),
enum { CUDA_CONSTANTS(CONSTANT) };
#undef CONSTANT

// Each table is valid once its loader below has succeeded.
#define FUNCTION(symbol, parameters) unsigned(*symbol) parameters;
extern struct driver_table { DRIVER_FUNCTIONS(FUNCTION) } driver;
extern struct nvrtc_table { NVRTC_FUNCTIONS(FUNCTION) OPTIONAL_NVRTC_FUNCTIONS(FUNCTION) } nvrtc;
extern struct cublas_table { CUBLASLT_FUNCTIONS(FUNCTION) } cublas;
#undef FUNCTION

// These try once in a process, and give the same answer ever after.
frit_status driver_load(void);
frit_status nvrtc_load(void);
frit_status cublas_load(void);

// The file that NVRTC was loaded from.
const char *nvrtc_file(void);

// Describes what the driver's `function` returned, unless that was success.
frit_status driver_status(CUresult result, const char *function);
#define DRIVER(function, ...) driver_status(driver.function(__VA_ARGS__), #function)

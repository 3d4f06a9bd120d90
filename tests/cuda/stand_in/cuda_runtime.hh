// The few calls of the CUDA runtime that exports make, on the stand-in's driver.
#pragma once

#include <stddef.h>

typedef struct CUstream_st *cudaStream_t;
enum { cudaSuccess };
enum cudaFuncAttribute { cudaFuncAttributeMaxDynamicSharedMemorySize };
enum cudaMemcpyKind { cudaMemcpyDeviceToHost, cudaMemcpyDeviceToDevice };
enum cudaStreamCaptureStatus { cudaStreamCaptureStatusNone };

extern "C" {
int cuStreamIsCapturing(cudaStream_t stream, cudaStreamCaptureStatus *status);
int cuMemAlloc_v2(void **address, size_t bytes);
int cuMemcpyHtoDAsync_v2(void *to, const void *from, size_t bytes, cudaStream_t stream);
int cuMemcpyDtoHAsync_v2(void *to, const void *from, size_t bytes, cudaStream_t stream);
int cuMemcpyDtoDAsync_v2(void *to, const void *from, size_t bytes, cudaStream_t stream);
int cuMemsetD8Async(void *to, unsigned char value, size_t bytes, cudaStream_t stream);
int cuStreamSynchronize(cudaStream_t stream);
}

#define cudaStreamSynchronize cuStreamSynchronize
#define cudaStreamIsCapturing cuStreamIsCapturing
#define cudaMemsetAsync cuMemsetD8Async
#define cudaFuncSetAttribute(kernel, attribute, bytes) machine_allow_shared((void (*)())kernel, bytes)
#define cudaMemcpyAsync(to, from, bytes, kind, stream)                                             \
    (kind == cudaMemcpyDeviceToHost ? cuMemcpyDtoHAsync_v2 : cuMemcpyDtoDAsync_v2)(to, from, bytes, stream)

template <typename Array> static int cudaGetSymbolAddress(void **address, const Array &symbol) {
    return cuMemAlloc_v2(address, sizeof symbol) ||
           cuMemcpyHtoDAsync_v2(*address, &symbol, sizeof symbol, nullptr);
}

template <typename Kernel>
static int cudaLaunchKernel(Kernel *kernel, unsigned blocks, unsigned threads, void **parameters,
                            size_t shared_bytes, cudaStream_t stream) {
    const kernel_entry entry = ENTRY_OF(kernel, Kernel, 1024);
    return machine_launch(&entry, blocks, threads, parameters, shared_bytes, stream);
}

// The host's side of a CUDA export, on the CUDA runtime.

#define KERNEL static __global__

template <typename... P>
static bool launch_with(void (*kernel)(P...), unsigned blocks, unsigned threads, int shared_bytes,
                        cudaStream_t stream, P... arguments) {
    void *list[] = {(void *)&arguments...};
    return cudaLaunchKernel(kernel, blocks, threads, list, shared_bytes, stream) == cudaSuccess;
}

// Converts each argument to the type of its parameter.
template <typename... P, typename... A>
static bool launch(void (*kernel)(P...), unsigned blocks, unsigned threads, int shared_bytes,
                   cudaStream_t stream, A... arguments) {
    const cudaFuncAttribute limit = cudaFuncAttributeMaxDynamicSharedMemorySize;
    return (shared_bytes <= 48 << 10 ||
            cudaFuncSetAttribute(kernel, limit, shared_bytes) == cudaSuccess) &&
           launch_with(kernel, blocks, threads, shared_bytes, stream, (P)arguments...);
}

// After an even number of steps, a carry that takes turns between two arrays is already in place.
static inline bool copy_bytes(void *to, const void *from, size_t bytes, cudaStream_t stream) {
    return to == from ||
           cudaMemcpyAsync(to, from, bytes, cudaMemcpyDeviceToDevice, stream) == cudaSuccess;
}

static inline bool clear_fault(void *fault, cudaStream_t stream) {
    return cudaMemsetAsync(fault, 0, sizeof(fault_record), stream) == cudaSuccess;
}

// Waits for the checks, and gives 0 or the code of the one that failed. Each kernel's tag is where
// its checks start among `codes`, whose first is for a failure to ask.
static inline int verdict(const void *fault, const unsigned char *codes, cudaStream_t stream) {
    fault_record copy;
    if (cudaMemcpyAsync(&copy, fault, sizeof copy, cudaMemcpyDeviceToHost, stream) != cudaSuccess ||
        cudaStreamSynchronize(stream) != cudaSuccess)
        return codes[0];
    return copy.check ? codes[copy.checks + copy.check] : 0;
}

// Waits for a loop's flag. A failure of a check or of the GPU ends the loop, and is left for the
// verdict.
static inline bool goes_on(const void *flag, const void *fault, cudaStream_t stream) {
    fault_record copy;
    bool value = false;
    return cudaMemcpyAsync(&value, flag, 1, cudaMemcpyDeviceToHost, stream) == cudaSuccess &&
           cudaMemcpyAsync(&copy, fault, sizeof copy, cudaMemcpyDeviceToHost, stream) ==
               cudaSuccess &&
           cudaStreamSynchronize(stream) == cudaSuccess && value && !copy.check;
}

// Waits for the header of a data file. Gives 0 if it fits, 1 if not, and -1 if the GPU fails. A
// stream that is being captured cannot be waited for, so its files are taken on trust.
static inline int file_verdict(const void *file, uint64_t fingerprint, cudaStream_t stream) {
    cudaStreamCaptureStatus capture;
    uint64_t header[4];
    if (!file)
        return 1;
    if (cudaStreamIsCapturing(stream, &capture) != cudaSuccess)
        return -1;
    if (capture != cudaStreamCaptureStatusNone)
        return 0;
    if (cudaMemcpyAsync(header, file, sizeof header, cudaMemcpyDeviceToHost, stream) !=
            cudaSuccess ||
        cudaStreamSynchronize(stream) != cudaSuccess)
        return -1;
    return !file_fits(header, fingerprint);
}

// Null if it cannot be had.
template <typename Array> static const void *device_address(const Array &constant) {
    void *address = nullptr;
    cudaGetSymbolAddress(&address, constant);
    return address;
}

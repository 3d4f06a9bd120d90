// NVIDIA GPUs: what is there, streams, and the settings that only they have. Tensors reach a GPU
// through the same functions as any other device. An `index` of -1 means the current GPU.
#ifndef FRIT_CUDA_H
#define FRIT_CUDA_H

#include <frit/types.h>

/// The same type as `cudaStream_t` and `CUstream`. NULL is the legacy default stream.
typedef struct CUstream_st *frit_cuda_stream;

/// Whether GPU 0 can be used. If not, frit_last_error() says why. It creates no context.
FRIT_API bool frit_cuda_is_available(void);

/// The number of GPUs, which is 0 without a driver.
FRIT_API int frit_cuda_device_count(void);

/// The stream on which this thread starts work on GPU `index`.
FRIT_API frit_cuda_stream frit_cuda_current_stream(int index);

/// Starts this thread's later work on GPU `index` on `stream`, which must belong to the GPU's
/// primary context and outlive its use here. frit's own work on a GPU always runs in the order in
/// which it was started, whichever streams carry it.
FRIT_API frit_status frit_cuda_set_stream(int index, frit_cuda_stream stream);

/// Makes `stream` wait for all that frit has started on GPU `index`. The host does not wait.
FRIT_API frit_status frit_cuda_stream_wait(int index, frit_cuda_stream stream);

/// The other way round: makes all that frit starts later on GPU `index` wait for what `stream`
/// holds now. Call it after starting work of your own on a tensor's memory. The host does not wait.
FRIT_API frit_status frit_cuda_wait_for_stream(int index, frit_cuda_stream stream);

/// Waits for this thread's stream on GPU `index`, and for all that frit has started there.
FRIT_API frit_status frit_cuda_synchronize(int index);

/// Gives the driver back the memory that frit keeps for reuse on GPU `index`.
FRIT_API frit_status frit_cuda_empty_cache(int index);

/// Lets f32 contractions round their operands to TF32, for tensor cores. Off by default. It holds
/// for the whole process, and a compiled function keeps the setting that it was made with.
FRIT_API void frit_cuda_set_allow_tf32(bool allow);
FRIT_API bool frit_cuda_get_allow_tf32(void);

/// By default, work that checks indices or divisors waits for the verdict, so that it fails exactly
/// as on the CPU. With deferred checks nothing waits: the GPU's next read or synchronize
/// reports the failure. Until then no write takes effect, and new results are
/// meaningless. It holds for the whole process.
FRIT_API void frit_cuda_set_deferred_checks(bool deferred);
FRIT_API bool frit_cuda_get_deferred_checks(void);

/// Opens one of NVIDIA's libraries, such as "libnccl.so.2", from where frit finds its own: the
/// toolkit, the loader's path, or a pip or conda environment. Gives a handle for dlsym(), or NULL.
FRIT_API void *frit_cuda_open_library(const char *file);

#endif

// Raw memory. A storage that outside code can write is shared: its address is fixed, writes to it
// finish before they return, and operations copy what they read of it when they are recorded.
// Prefer frit_from_data() and frit_read(), which keep a program lazy.
#ifndef FRIT_POINTER_H
#define FRIT_POINTER_H

#include <frit/device.h>

/// Options of frit_from_blob(). A zeroed struct means contiguous, writable host memory.
typedef struct frit_blob_options {
    frit_dims strides;              ///< In elements, and may be negative; none means row-major.
    frit_device device;             ///< Where the memory is.
    bool read_only;                 ///< Makes in-place operations an error.
    void (*deleter)(void *context); ///< Called once frit is done with the memory, unless it fails.
    void *context;
} frit_blob_options;

/// Wraps the caller's memory, aligned to its elements, as a shared storage without a copy. With no
/// deleter it must last as long as the tensor and its views. `options` may be NULL.
FRIT_API frit_tensor frit_from_blob(void *data, frit_dims shape, frit_dtype dtype,
                                    const frit_blob_options *options);

/// Realizes `t` and gives the host address of its first element, good until the next write to its
/// storage. NULL for the undefined tensor, for one on a GPU, and on failure.
FRIT_API const void *frit_const_data_ptr(frit_tensor t);
/// The same address, for writing. It shares the storage, and lasts until that is sealed or loses
/// its last handle.
FRIT_API void *frit_data_ptr(frit_tensor t);
/// As frit_data_ptr(), but NULL unless the elements are of `dtype`.
FRIT_API void *frit_data_ptr_as(frit_tensor t, frit_dtype dtype);
/// As frit_data_ptr(), but the address is in the memory of the tensor's device, whichever that is.
/// On a GPU it waits until the elements are there.
FRIT_API void *frit_device_ptr(frit_tensor t);

/// Whether outside code may write the storage of `t`.
FRIT_API bool frit_is_shared(frit_tensor t);
/// Promises that outside code is done writing the storage of `t`, which becomes lazy again unless a
/// DLPack consumer still has it. Returns `t`.
FRIT_API frit_tensor frit_seal(frit_tensor t);

#endif

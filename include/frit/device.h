// Where tensors live.
#ifndef FRIT_DEVICE_H
#define FRIT_DEVICE_H

#include <frit/tensor.h>

/// The kinds of device.
typedef enum frit_device_type {
    FRIT_CPU = 0,
    FRIT_CUDA = 1,
    FRIT_REFERENCE = 2, ///< Host memory and a slow, plain evaluator that needs no compiler.
} frit_device_type;

/// A device. A zeroed one is the CPU.
typedef struct frit_device {
    frit_device_type type;
    int index; ///< Which GPU; -1 means the current one. Reported as -1 for the other types.
} frit_device;

/// Reads "cpu", "cuda", "cuda:N" or "reference". Does not check that the device is there.
FRIT_API frit_status frit_device_parse(const char *name, frit_device *result);
/// Where this thread's new tensors go. It starts as FRIT_DEVICE says, or as the CPU.
FRIT_API frit_device frit_get_device(void);
/// Sets where this thread's new tensors go until its current scope ends, or says why it cannot.
FRIT_API frit_status frit_set_device(frit_device device);

/// The device that `t` is on.
FRIT_API frit_device frit_device_of(frit_tensor t);
/// Whether `t` is in host memory, as it is on the reference device too.
FRIT_API bool frit_is_cpu(frit_tensor t);
/// Whether `t` is on a GPU.
FRIT_API bool frit_is_cuda(frit_tensor t);
/// A view of `t` if it is on `device` already; otherwise realizes it and makes a copy there.
/// The copy keeps its history: frit_backward() follows it back, and other transforms refuse to.
FRIT_API frit_tensor frit_to_device(frit_tensor t, frit_device device);

#endif

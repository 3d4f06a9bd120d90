// Exchanging tensors with other libraries through DLPack, without a copy. The structs are DLPack's
// own: include its header, before or after this one, to look inside them.
#ifndef FRIT_DLPACK_H
#define FRIT_DLPACK_H

#include <frit/device.h>

struct DLManagedTensorVersioned;
struct DLManagedTensor;

/// Realizes `t` and lends its memory. The storage is shared, and stays alive, until the consumer
/// calls the deleter, from any thread. On a GPU it waits until the elements are there. On
/// failure `*result` is NULL.
FRIT_API frit_status frit_to_dlpack(frit_tensor t, struct DLManagedTensorVersioned **result);
/// Lends a copy of `t` on `device`, which is marked as the consumer's alone.
FRIT_API frit_status frit_to_dlpack_copy(frit_tensor t, frit_device device,
                                         struct DLManagedTensorVersioned **result);
/// A shared tensor over the producer's memory. It takes over `managed` even if it fails. Memory
/// that is marked read-only cannot be written, and nor can host memory that is not aligned to its
/// elements, which is copied. Memory that is marked as a copy is frit's alone, and not shared.
FRIT_API frit_tensor frit_from_dlpack(struct DLManagedTensorVersioned *managed);

/// frit_to_dlpack() for consumers older than DLPack 1.0. A read-only tensor is an error.
FRIT_API frit_status frit_to_dlpack_legacy(frit_tensor t, struct DLManagedTensor **result);
/// frit_from_dlpack() for producers older than DLPack 1.0.
FRIT_API frit_tensor frit_from_dlpack_legacy(struct DLManagedTensor *managed);

#endif

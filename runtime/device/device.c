// Buffers, and the choice of back end. The reference device keeps its tensors where the CPU does.
#include "runtime/device/device.h"

#include "runtime/device/backend.h"
#include "runtime/host/counters.h"
#include "runtime/host/settings.h"

#include <stdlib.h>

const backend *backend_of(device d) { return d.kind == DEVICE_CUDA ? &cuda_backend : &cpu_backend; }

frit_status device_open(device d) { return backend_of(d)->open(d.index); }
frit_status device_wait(device d) { return backend_of(d)->wait(d.index); }

frit_status device_target(device d, target *t) {
    TRY(settings_check());
    return backend_of(d)->describe(d.index, t);
}

frit_status device_copy(device to, void *target, device from, const void *source, int64_t bytes) {
    const backend *b = backend_of(to.kind == DEVICE_CUDA ? to : from);
    return bytes ? b->copy(to, target, from, source, bytes) : FRIT_OK;
}

frit_status device_fill(device d, void *target, const void *element, int size, int64_t count) {
    return count ? backend_of(d)->fill(d.index, target, element, size, count) : FRIT_OK;
}

// Even an empty buffer has an address of its own.
static int64_t allocated_bytes(const buffer *b) { return b->bytes ? b->bytes : 1; }

frit_status buffer_new(device d, int64_t bytes, buffer **result) {
    buffer *b = malloc(sizeof *b);
    if (!b)
        return fail_memory();
    *b = (buffer){.references = 1, .device = d, .bytes = bytes};
    frit_status status = backend_of(d)->allocate(d.index, allocated_bytes(b), &b->data);
    if (status != FRIT_OK) {
        free(b);
        return status;
    }
    counter_add(FRIT_COUNTER_ALLOCATIONS, 1);
    counter_add_bytes(bytes);
    *result = b;
    return FRIT_OK;
}

frit_status buffer_wrap(device d, void *data, int64_t bytes, void (*deleter)(void *context),
                        void *context, buffer **result) {
    buffer *b = malloc(sizeof *b);
    if (!b)
        return fail_memory();
    *b = (buffer){.references = 1,
                  .device = d,
                  .data = data,
                  .bytes = bytes,
                  .deleter = deleter,
                  .context = context,
                  .wrapped = true};
    *result = b;
    return FRIT_OK;
}

buffer *buffer_retain(buffer *b) {
    atomic_fetch_add_explicit(&b->references, 1, memory_order_relaxed);
    return b;
}

void buffer_release(buffer *b) {
    if (!b || atomic_fetch_sub(&b->references, 1) > 1)
        return;
    if (!b->wrapped) {
        backend_of(b->device)->release(b->device.index, b->data, allocated_bytes(b));
        counter_add_bytes(-b->bytes);
    } else {
        device_wait(b->device); // its owner cannot know that a kernel is still using it
        if (b->deleter)
            b->deleter(b->context);
    }
    free(b);
}

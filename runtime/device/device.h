// Devices and their memory.
#pragma once

#include "base/error.h"
#include "ir/target/target.h"
#include "runtime/device/kind.h"

#include <stdatomic.h>

// A counted reference to memory on a device. Any thread may retain and release it.
typedef struct buffer {
    atomic_int references;
    device device;
    void *data; // aligned to 64 bytes unless it is wrapped; never NULL
    int64_t bytes;
    void (*deleter)(void *context); // of wrapped memory
    void *context;
    bool wrapped;
} buffer;

// FRIT_OK if `d` can be used, or why it cannot.
frit_status device_open(device d);
// The hardware that plans for `d` are made for.
frit_status device_target(device d, target *t);
// Waits for what this thread has started on `d`. A deferred check's failure stays unreported.
frit_status device_wait(device d);
// Copies between any two devices. Host memory is done with when it returns.
frit_status device_copy(device to, void *target, device from, const void *source, int64_t bytes);
// Repeats an element of 1, 2, 4 or 8 bytes in host memory. Needs no compiler.
frit_status device_fill(device d, void *target, const void *element, int size, int64_t count);

frit_status buffer_new(device d, int64_t bytes, buffer **result);
// Memory that someone else allocated. `deleter` may be NULL, and is not called on failure.
frit_status buffer_wrap(device d, void *data, int64_t bytes, void (*deleter)(void *context),
                        void *context, buffer **result);
buffer *buffer_retain(buffer *b);
void buffer_release(buffer *b); // accepts NULL

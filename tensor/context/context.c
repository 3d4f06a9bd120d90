// Failing out of an operation, and choosing its device.
#include "tensor/context/context.h"

#include "runtime/host/process.h"

static operation *current(void) { return lock_holder->operation; }

void refuse(frit_status status, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    fail_with(status, format, arguments);
    va_end(arguments);
    arena_require(operation_arena(), status);
    __builtin_unreachable();
}

void pass_on(frit_status status) {
    if (status != FRIT_OK) {
        current()->described = true;
        require_ok(status);
    }
}

const char *operation_name(void) { return current()->name; }

device device_from_public(frit_device d) {
    const modes *m = &this_thread()->modes;
    device found = HOST;
    if (d.type == FRIT_CUDA && d.index >= -1) {
        int current = m->has_device && m->device.kind == DEVICE_CUDA ? m->device.index : 0;
        found = (device){DEVICE_CUDA, d.index < 0 ? current : d.index};
    } else if ((d.type == FRIT_CPU || d.type == FRIT_REFERENCE) && d.index >= -1 && d.index <= 0) {
        found.kind = d.type == FRIT_CPU ? DEVICE_CPU : DEVICE_REFERENCE;
    } else {
        refuse(FRIT_ERROR_DEVICE,
               "no device has type %d and index %d: expected cpu, cuda or "
               "reference",
               (int)d.type, d.index);
    }
    require_ok(device_open(found));
    return found;
}

device current_device(void) {
    modes *m = &this_thread()->modes;
    if (!m->has_device) {
        frit_device named = {FRIT_CPU, -1};
        if (device_default(&named) != FRIT_OK)
            refuse(FRIT_ERROR_DEVICE, "FRIT_DEVICE: %s", error_message());
        m->device = device_from_public(named);
        m->has_device = true;
    }
    return m->device;
}

device operation_device(void) {
    for (const operation *o = current(); o; o = o->outer)
        if (o->has_device)
            return o->device;
    return current_device();
}

void claim_device(device d) {
    operation *o = current();
    if (o->has_device && !device_equal(o->device, d))
        refuse(FRIT_ERROR_DEVICE, "the tensors are on different devices: %s and %s",
               device_label(o->device).text, device_label(d).text);
    switch_device(d);
}

void switch_device(device d) {
    current()->device = d;
    current()->has_device = true;
}

frit_status try_unlocked(void (*work)(arena *a, void *context), void *context) {
    thread *t = lock_holder;
    operation *o = t->operation;
    t->operation = NULL;
    unlock();
    frit_status status = arena_try(&o->arena, work, context);
    lock(t);
    forks_allow();
    t->operation = o;
    return status;
}

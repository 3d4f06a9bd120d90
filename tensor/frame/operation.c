// Entering and leaving an operation, and what becomes of its failures.
#include "tensor/frame/operation.h"

#include "base/integer.h"
#include "tensor/frame/handle.h"
#include "tensor/storage/storage.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// Most operations need no more than this from their arena, and so never reach the heap for it.
enum { SCRATCH_BYTES = 32768, KEPT_TEMPORARIES = 4096 };

static operation *current(void) { return lock_holder->operation; }

void operation_enter(operation *o, const char *name) {
    thread *t = this_thread();
    o->arena = (arena){.escape = &o->escape};
    o->thread = t;
    o->outer = t->operation;
    o->first_temporary = t->temporary_count;
    o->described = o->has_device = false;
    o->storage = NULL;
    t->operation = o;
    if (o->outer) {
        o->outermost = o->outer->outermost;
        o->name = o->outer->name;
        o->arena.next = o->outer->arena.next; // That room is not used until this one has ended.
        o->arena.end = o->outer->arena.end;
        return;
    }
    o->outermost = o;
    o->name = name;
    o->borrowed = NULL;
    ring_init(&o->handles);
    o->scratch = t->scratch ? t->scratch : malloc(SCRATCH_BYTES);
    t->scratch = NULL;
    if (o->scratch) {
        o->arena.next = o->scratch;
        o->arena.end = o->scratch + SCRATCH_BYTES;
    }
    lock(t);
}

void operation_release(operation *o) {
    thread *t = o->thread;
    while (t->temporary_count > o->first_temporary)
        value_release(t->temporaries[--t->temporary_count]);
    if (!o->outer)
        slots_release(&o->handles);
}

void operation_leave(operation *o) {
    thread *t = o->thread;
    operation_release(o);
    if (o->arena.blocks || o->arena.cleanups)
        arena_free(&o->arena);
    if (o->storage)
        storage_release(o->storage);
    t->operation = o->outer;
    if (o->outer)
        return;
    if (o->borrowed)
        end_borrowing(o);
    memory *released = memory_take_released();
    unlock();
    if (t->scratch)
        free(o->scratch);
    else
        t->scratch = o->scratch;
    if (t->temporary_capacity > KEPT_TEMPORARIES && !t->temporary_count) {
        free(t->temporaries);
        t->temporaries = NULL;
        t->temporary_capacity = 0;
    }
    memory_free_released(released);
}

value *own(value *v) {
    thread *t = lock_holder;
    if (v && t->temporary_count == t->temporary_capacity) {
        int capacity = 2 * t->temporary_capacity + 64;
        value **grown = realloc(t->temporaries, (size_t)capacity * sizeof *grown);
        if (grown) {
            t->temporaries = grown;
            t->temporary_capacity = capacity;
        } else {
            value_release(v);
            v = NULL;
        }
    }
    if (!v)
        refuse(FRIT_ERROR_MEMORY, "out of memory");
    t->temporaries[t->temporary_count++] = v;
    return v;
}

void refuse(frit_status status, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    fail_with(status, format, arguments);
    va_end(arguments);
    arena_require(operation_arena(), status);
    __builtin_unreachable();
}

void require_ok(frit_status status) {
    if (status != FRIT_OK)
        arena_require(operation_arena(), status);
}

void pass_on(frit_status status) {
    if (status != FRIT_OK) {
        current()->described = true;
        require_ok(status);
    }
}

frit_status failure_status(void) {
    operation *o = current();
    size_t length = strlen(o->name);
    bool named = strncmp(error_message(), o->name, length) == 0 && error_message()[length] == ':';
    if (!o->described && !named)
        fail(o->arena.status, "%s: %s", o->name, error_message());
    o->described = true;
    return o->arena.status;
}

frit_tensor failure_tensor(void) { return error_handle(failure_status(), error_message()); }

frit_tensor failure_in_place(void) {
    thread *t = lock_holder;
    frit_status status = failure_status();
    if (!t->operation->outer && t->unreported == FRIT_OK) {
        t->unreported = status;
        (void)snprintf(t->unreported_message, ERROR_CAPACITY, "%s", error_message());
    }
    return failure_tensor();
}

frit_status failure_in_each(frit_tensor *results, int count) {
    for (int i = 0; results && i < count; i++)
        results[i] = failure_tensor();
    return failure_status();
}

void report_unreported(void) {
    thread *t = lock_holder;
    frit_status status = t->unreported;
    if (status != FRIT_OK && !t->operation->outer) {
        t->unreported = FRIT_OK;
        pass_on(fail(status, "%s", t->unreported_message));
    }
}

const char *frit_last_error(void) { return error_message(); }

arena *operation_arena(void) { return &current()->arena; }
const char *operation_name(void) { return current()->name; }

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

void unlocked(void (*work)(arena *a, void *context), void *context) {
    thread *t = lock_holder;
    operation *o = t->operation;
    t->operation = NULL;
    unlock();
    frit_status status = arena_try(&o->arena, work, context);
    lock(t);
    t->operation = o;
    require_ok(status);
}

frit_dtype checked_dtype(frit_dtype dtype) {
    REQUIRE((unsigned)dtype < DTYPE_COUNT, "%d is not a dtype", (int)dtype);
    return dtype;
}

frit_dims checked_dims(frit_dims dims) {
    REQUIRE(dims.count >= 0, "a list cannot have %d items", dims.count);
    if (dims.count > MAX_RANK)
        refuse(FRIT_ERROR_LIMIT, "%d dimensions are too many: the limit is %d", dims.count,
               MAX_RANK);
    return dims;
}

type checked_type(frit_dims shape, frit_dtype dtype) {
    type t = {checked_dtype(dtype), checked_dims(shape).count, {0}};
    memcpy(t.dims, shape.at, (size_t)t.rank * sizeof *t.dims);
    int64_t count = 1; // Zeros are left out, so that strides fit too.
    for (int i = 0; i < t.rank; i++) {
        REQUIRE(t.dims[i] >= 0, "%s has a negative size", type_name(&t).text);
        if (__builtin_mul_overflow(count, max64(t.dims[i], 1), &count) || count > MAX_ELEMENTS)
            refuse(FRIT_ERROR_LIMIT, "%s is too large: the limit is 2^56 elements",
                   type_name(&t).text);
    }
    return t;
}

int checked_axis(int64_t axis, int rank) {
    int axes = rank ? rank : 1;
    if (axis < -axes || axis >= axes)
        refuse(FRIT_ERROR_INDEX,
               "dimension %lld is out of range: expected %d to %d for a tensor of rank %d",
               (long long)axis, -axes, axes - 1, rank);
    return (int)(axis < 0 ? axis + axes : axis);
}

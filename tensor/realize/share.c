// Pointers to the elements of a tensor, and tensors over a user's memory.
#include "tensor/realize/share.h"

#include "runtime/cuda/cuda.h"
#include "tensor/frame/operation.h"
#include "tensor/realize/realize.h"
#include "tensor/record/vmap_guard.h"
#include "tensor/storage/home.h"

#include <frit/pointer.h>

static void *address_of(const tensor *t) {
    int64_t offset = type_count(&t->layout.type) ? t->layout.offset : 0;
    return value_data(t->storage->value) + offset * dtype_size(t->layout.type.dtype);
}

static void realize_for_pointer(const tensor *t) {
    REQUIRE(!t->storage->dynamic_view,
            "a view at a position that depends on an input has no address");
    report_unreported();
    require_outside_vmap(t->storage->value);
    realize_tensors(&t, 1);
}

// The elements are there when it returns, for any stream, and no deferred check has spoiled them.
static void *shared_address(const tensor *t) {
    realize_for_pointer(t);
    if (!storage_is_shared(t->storage))
        storage_make_private(t->storage);
    t->storage->value->memory->overwrites++;
    if (t->storage->device.kind == DEVICE_CUDA)
        require_ok(cuda_synchronize(t->storage->device.index));
    return address_of(t);
}

void *tensor_lend(const tensor *t) {
    void *address = shared_address(t);
    t->storage->lenders++;
    return address;
}

void tensor_unlend(const tensor *t) { t->storage->lenders--; }

static const tensor *on_host(const tensor *t) {
    if (!device_is_host(t->storage->device))
        refuse(FRIT_ERROR_DEVICE, "the tensor is on %s: use frit_read or frit_device_ptr",
               device_label(t->storage->device).text);
    return t;
}

static void *expose(const tensor *t) {
    REQUIRE(!t->storage->packed, "a quantised tensor cannot be written: clone it first");
    REQUIRE(!t->storage->read_only, "the tensor wraps read-only memory");
    void *address = shared_address(t);
    t->storage->exposed = true;
    return address;
}

#define POINTER_OPERATION() OPERATION_OR((failure_status(), NULL))

const void *frit_const_data_ptr(frit_tensor handle) {
    POINTER_OPERATION();
    const tensor *t = on_host(dense_of(handle));
    realize_for_pointer(t);
    storage *s = t->storage;
    // The mutable pointer must be the same one, so memory that cannot be written is left now.
    storage_go_home(s, !s->read_only);
    return address_of(t);
}

void *frit_data_ptr(frit_tensor t) {
    POINTER_OPERATION();
    return expose(on_host(dense_of(t)));
}

void *frit_data_ptr_as(frit_tensor handle, frit_dtype dtype) {
    POINTER_OPERATION();
    const tensor *t = on_host(dense_of(handle));
    REQUIRE(t->layout.type.dtype == checked_dtype(dtype), "expected %s elements, but got %s",
            dtype_name(dtype), type_name(&t->layout.type).text);
    return expose(t);
}

void *frit_device_ptr(frit_tensor t) {
    POINTER_OPERATION();
    return expose(dense_of(t));
}

bool frit_is_shared(frit_tensor handle) {
    OPERATION_OR(false);
    const tensor *t = tensor_find(handle);
    return t && t->storage && storage_is_shared(t->storage);
}

frit_tensor frit_seal(frit_tensor t) {
    IN_PLACE_OPERATION();
    dense_of(t)->storage->exposed = false;
    return t;
}

// The layout of a blob over a storage that starts at its lowest element, and the storage's length.
static layout blob_layout(const type *t, frit_dims strides, int64_t *length) {
    layout l = layout_contiguous(t);
    REQUIRE(!checked_dims(strides).count || strides.count == t->rank,
            "%s needs %d strides, but got %d", type_name(t).text, t->rank, strides.count);
    for (int i = 0; i < strides.count; i++) {
        if (strides.at[i] < -MAX_ELEMENTS || strides.at[i] > MAX_ELEMENTS)
            refuse(FRIT_ERROR_LIMIT, "a stride is past the limit of 2^56 elements");
        l.strides[i] = strides.at[i];
    }
    int64_t low = 0;
    int64_t high = -1;
    if (type_count(t) &&
        (!layout_span(&l, &low, &high) || low < -MAX_ELEMENTS || high >= MAX_ELEMENTS + low))
        refuse(FRIT_ERROR_LIMIT, "the strides reach past the limit of 2^56 elements");
    l.offset = -low;
    *length = high - low + 1;
    return l;
}

static device blob_device(frit_device named) {
    device d = device_from_public(named);
    bool by_reference = d.kind == DEVICE_CPU && frit_get_device().type == FRIT_REFERENCE;
    return by_reference ? (device){DEVICE_REFERENCE, 0} : d;
}

frit_tensor frit_from_blob(void *data, frit_dims shape, frit_dtype dtype,
                           const frit_blob_options *options) {
    OPERATION();
    static max_align_t nothing;
    const frit_blob_options o = options ? *options : (frit_blob_options){0};
    type t = checked_type(shape, dtype);
    type whole = {dtype, 1, {0}};
    layout l = blob_layout(&t, o.strides, &whole.dims[0]);
    if (layout_is_contiguous(&l))
        whole = t;
    int size = dtype_size(dtype);
    REQUIRE(data || !type_count(&t), "the data is NULL");
    REQUIRE((uintptr_t)data % dtype_size(dtype_of_parts(dtype)) == 0,
            "the data is not aligned to its %d-byte elements", size);
    device d = blob_device(o.device);
    claim_device(d);
    if (d.kind == DEVICE_CUDA && type_count(&t))
        require_ok(cuda_check_pointer(d.index, data));

    buffer *b = NULL;
    char *start = data ? (char *)data - l.offset * size : (char *)&nothing;
    require_ok(buffer_wrap(d, start, type_bytes(&whole), NULL, NULL, &b));
    tensor *made = tensor_new(record_buffer(&whole, b));
    made->layout = l;
    storage *s = made->storage;
    s->trace = 0; // Even inside a trace, a function reads it when it is called.
    s->home = memory_retain(s->value->memory);
    s->home->addressed = s->exposed = true;
    s->home->read_only = s->read_only = o.read_only;
    frit_tensor handle = publish(made);
    b->deleter = o.deleter; // Only now, since a failure must leave the memory with the caller.
    b->context = o.context;
    return handle;
}

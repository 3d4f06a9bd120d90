// Reading elements out. Strides and dtypes are dealt with on the host, so it takes no kernel.
#include "tensor/realize/read.h"

#include "tensor/frame/operation.h"
#include "tensor/realize/realize.h"
#include "tensor/record/complex.h"
#include "tensor/record/open_body.h"
#include "tensor/record/vmap_guard.h"

#include <frit/realize.h>

void stored_export(const value *v, const layout *l, void *data, frit_dtype dtype) {
    require_intact(v);
    device d = v->memory->buffer->device;
    if (!type_count(&l->type))
        return;
    if (device_is_host(d)) {
        layout_gather(l, value_data(v), data, dtype);
        return;
    }
    int64_t low = 0;
    int64_t high = 0;
    layout_span(l, &low, &high);
    int size = dtype_size(l->type.dtype);
    bool as_is = dtype == l->type.dtype && layout_is_contiguous(l);
    char *staged = as_is ? data : arena_alloc(operation_arena(), (size_t)(high - low + 1), size);
    require_ok(device_copy(HOST, staged, d, value_data(v) + low * size, (high - low + 1) * size));
    layout part = *l;
    part.offset -= low;
    if (!as_is)
        layout_gather(&part, staged, data, dtype);
}

void value_read(value *v, void *data) {
    require_known(v->traced);
    require_same_in_every_step(v);
    require_outside_vmap(v);
    realize_value(v);
    layout l = layout_contiguous(&v->type);
    stored_export(v, &l, data, v->type.dtype);
}

void tensor_export(const tensor *t, void *data, frit_dtype dtype) {
    t = tensor_unpacked(t);
    REQUIRE(dtype_is_complex(dtype) || !tensor_is_complex(t), "%s cannot be read as %s",
            type_name(&t->layout.type).text, dtype_name(dtype));
    if (dtype_is_complex(dtype)) {
        t = tensor_is_complex(t) ? t : tensor_new(record_cast(tensor_read(t), dtype));
        tensor_export((tensor[]){tensor_pairs(t)}, data, dtype_of_parts(dtype));
        return;
    }
    const storage *s = known_storage(t);
    require_outside_vmap(s->value);
    int64_t whole = type_count(&s->value->type);
    // A glance at something huge does not store all of it.
    if (whole >= HUGE_ELEMENTS && type_count(&t->layout.type) < whole / 16 && !s->settled &&
        value_is_pending(s->value))
        t = tensor_new(tensor_read(t));
    realize_tensors(&t, 1);
    stored_export(t->storage->value, &t->layout, data, dtype);
}

frit_status frit_read(frit_tensor handle, void *data, int64_t count, frit_dtype dtype) {
    STATUS_OPERATION();
    report_unreported();
    const tensor *t = dense_of(handle);
    const type *shape = &t->layout.type;
    REQUIRE(count == type_count(shape), "%s has %lld elements, but the buffer has %lld",
            type_name(shape).text, (long long)type_count(shape), (long long)count);
    REQUIRE(data || !count, "the buffer is NULL");
    tensor_export(t, data, checked_dtype(dtype));
    return FRIT_OK;
}

static void read_item(frit_tensor handle, void *item, frit_dtype dtype) {
    report_unreported();
    const tensor *t = dense_of(handle);
    REQUIRE(type_count(&t->layout.type) == 1, "expected one element, but got %s",
            type_name(&t->layout.type).text);
    REQUIRE(item, "the result is NULL");
    tensor_export(t, item, dtype);
}

frit_status frit_item(frit_tensor t, double *item) {
    STATUS_OPERATION();
    read_item(t, item, FRIT_F64);
    return FRIT_OK;
}

frit_status frit_item_int(frit_tensor t, int64_t *item) {
    STATUS_OPERATION();
    read_item(t, item, FRIT_I64);
    return FRIT_OK;
}

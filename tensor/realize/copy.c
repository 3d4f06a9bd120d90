// Copies. On one device a copy is only a second storage that names the same value, and memory is
// duplicated when one of them is written or shows its address. Between devices it happens at once.
#include "tensor/realize/copy.h"

#include "tensor/realize/realize.h"
#include "tensor/record/complex.h"
#include "tensor/record/sizes.h"
#include "tensor/record/vmap_guard.h"
#include "tensor/storage/packed.h"

#include <frit/view.h>

// `copy` with the history of `source`, which is stored on another device.
static value *crossing(const value *copy, value *source) {
    value *mark = record_mark(source, NULL);
    value_place(mark, copy->memory, 0);
    mark->variable = variable_new(&source->type, false);
    if (!mark->variable)
        require_ok(fail_memory());
    variable_retain(mark->variable)->is_crossing = true;
    return mark;
}

value *value_moved(value *v, device to) {
    device from = operation_device();
    value_judge(v);
    require_outside_vmap(v);
    REQUIRE(!value_is_tracked(v) || !v->traced || lock_holder->modes.trace,
            "only backward follows a move from %s to %s: move the tensor outside the transform",
            device_label(from).text, device_label(to).text);
    const tensor *source = tensor_new(v);
    realize_tensors(&source, 1);
    require_intact(v);
    memory *m = NULL;
    require_ok(memory_copy(to, from, value_data(v), type_bytes(&v->type), &m));
    value *copy = value_stored(&v->type, m, 0);
    memory_release(m);
    own(copy);
    switch_device(to);
    return value_is_tracked(v) ? crossing(copy, v) : copy;
}

static value *read_on(const tensor *t, device to) {
    if (!device_equal(tensor_device(t), to) && !t->storage->value->weak) {
        switch_device(tensor_device(t));
        return complex_if(value_moved(pairs_of(tensor_read(t)), to), t->layout.type.dtype);
    }
    claim_device(to);
    return record_cast(tensor_read(t), t->layout.type.dtype);
}

static frit_tensor copy_on(const tensor *t, device to) {
    if (!t->sparse)
        return result(read_on(t, to));
    sparse model = *t->sparse;
    for (int i = 0; i < model.part_count; i++)
        model.parts[i] = *tensor_new(read_on(&model.parts[i], to));
    return publish(tensor_new_sparse(&t->layout.type, &model));
}

frit_tensor frit_clone(frit_tensor handle) {
    OPERATION();
    const tensor *t = tensor_of(handle);
    return copy_on(t, tensor_device(t));
}

frit_tensor frit_contiguous(frit_tensor handle) {
    OPERATION();
    const tensor *t = dense_of(handle);
    return layout_is_contiguous(&t->layout) ? publish(t) : result(tensor_read(t));
}

static frit_tensor packed_on(const tensor *t, device to) {
    packed p = *t->storage->packed;
    for (value **part = p.parts; part < p.parts + BLOCK_PARTS; part++) {
        switch_device(tensor_device(t));
        *part = *part ? value_moved(*part, to) : NULL;
    }
    switch_device(to);
    tensor moved = *tensor_new_packed(&p);
    moved.layout = t->layout;
    return publish(&moved);
}

frit_tensor frit_to_device(frit_tensor handle, frit_device target) {
    OPERATION();
    const tensor *t = tensor_of(handle);
    device to = device_from_public(target);
    if (device_equal(tensor_device(t), to))
        return publish(t);
    return tensor_is_packed(t) ? packed_on(t, to) : copy_on(t, to);
}

frit_tensor frit_copy_(frit_tensor target, frit_tensor source) {
    IN_PLACE_OPERATION();
    const tensor *t = dense_of(target);
    const type *to = &t->layout.type;
    const type *from = &dense_of(source)->layout.type;
    bool fits = from->rank <= to->rank;
    for (int i = 1; fits && i <= from->rank; i++)
        fits = size_spreads(from->dims[from->rank - i], to->dims[to->rank - i]);
    REQUIRE(fits, "%s does not broadcast to %s", type_name(from).text, type_name(to).text);
    REQUIRE(dtype_is_complex(to->dtype) || !dtype_is_complex(from->dtype),
            "%s cannot be copied into %s: take its real part", type_name(from).text,
            type_name(to).text);
    value *v = record_cast(read_on(dense_of(source), tensor_device(t)), to->dtype);
    v = record_expand(v, to->rank, to->dims);
    return overwrite(target, v);
}

// How an operation ends: its value gets a storage and a handle, or replaces part of a storage, and
// then runs only if it must. It must in eager mode, when it writes a shared storage, and when so
// much is pending behind it that waiting would cost more than it could save.
#include "tensor/realize/result.h"

#include "tensor/realize/pending.h"
#include "tensor/realize/realize.h"
#include "tensor/record/complex.h"
#include "tensor/record/open_body.h"
#include "tensor/record/sizes.h"
#include "tensor/storage/borrow.h"

#include <frit/realize.h>

static void finish(storage *const *storages, int count, bool shared) {
    thread *t = lock_holder;
    operation *o = t->operation;
    bool now = shared;
    if (!o->outer) {
        operation_release(o);
        for (int i = 0; i < count && !is_describing(); i++)
            now = now || frit_is_eager() || too_much_pending(storages[i]);
    }
    if (now)
        realize_storages(storages, count);
    if (!o->outer && o->borrowed)
        require_ok(end_borrowing(o));
}

// Plain numbers have no device, so two storages never share one.
storage *result_storage(value *v) {
    v = pairs_of(v);
    if (v->weak && v->holders)
        v = record_weak(v);
    storage *s = storage_own(storage_new(v));
    if (!s->trace && value_is_pending(v))
        watch_result(s);
    return s;
}

void finish_results(storage *const *storages, int count) { finish(storages, count, false); }

frit_tensor result(value *v) {
    require_scope();
    bool is_complex = value_is_complex(v);
    storage *s = result_storage(v);
    finish(&s, !s->value->weak, false);
    realize_neglected();
    return publish_storage(s, is_complex);
}

void results(value *const *values, int count, frit_tensor *handles) {
    require_scope();
    storage **storages = NEW_ARRAY(operation_arena(), storage *, 2 * (int64_t)count);
    storage **running = storages + count;
    bool *is_complex = NEW_ARRAY(operation_arena(), bool, count);
    int running_count = 0;
    for (int i = 0; i < count; i++) {
        is_complex[i] = values[i] && value_is_complex(values[i]);
        storages[i] = values[i] ? result_storage(values[i]) : NULL;
        if (values[i] && !values[i]->weak)
            running[running_count++] = storages[i];
    }
    finish_results(running, running_count);
    for (int i = 0; i < count; i++)
        handles[i] = storages[i] ? publish_storage(storages[i], is_complex[i]) : FRIT_UNDEFINED;
}

static int category(frit_dtype d) {
    return dtype_is_float(d) ? 2 + dtype_is_complex(d) : dtype_is_integer(d);
}

frit_tensor overwrite(frit_tensor target, value *v) {
    const tensor *t = dense_of(target);
    const type *to = &t->layout.type;
    REQUIRE(type_same_shape(to, &v->type) || shapes_agree(to, &v->type),
            "the result %s does not fit the tensor written to, %s", type_name(&v->type).text,
            type_name(to).text);
    REQUIRE(category(v->type.dtype) <= category(to->dtype),
            "the result %s cannot be cast to the tensor written to, %s", type_name(&v->type).text,
            type_name(to).text);
    REQUIRE(!t->variable || !grad_mode(),
            "cannot write into a variable, or a view of one, outside no-grad mode");
    require_writable(t);
    tensor_write(t, record_cast(v, to->dtype));
    storage *s = storage_own(storage_retain(storage_root(t->storage)));
    finish(&s, 1, storage_is_shared(s) && !lock_holder->modes.trace);
    return target;
}

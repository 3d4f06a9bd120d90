// From frit's values to Python's, whether they are returned or filled in through a pointer.
#include "call.h"

static PyObject *tuple_of_tensors(const frit_tensor *tensors, int count) {
    PyObject *tuple = PyTuple_New(count);
    for (int i = 0; tuple && i < count; i++) {
        PyObject *item = wrap_tensor(tensors[i]);
        PyTuple_SET_ITEM(tuple, i, item);
        if (!item)
            Py_CLEAR(tuple);
    }
    return tuple;
}

// Return values.

PyObject *give_tensor(call *c, frit_tensor t) {
    bool in_place = c->first && is_tensor(c->first) && handle_of(c->first).id == t.id;
    return in_place ? Py_NewRef(c->first) : wrap_tensor(t);
}

PyObject *give_status(call *c, frit_status status) {
    if (status != FRIT_OK)
        return raise_status(status);
    return c->finish ? c->finish(c) : Py_NewRef(Py_None);
}

PyObject *give_ranked(call *Py_UNUSED(c), frit_ranked r) {
    return tuple_of_tensors((frit_tensor[]){r.values, r.indices}, 2);
}

PyObject *give_distinct(call *Py_UNUSED(c), frit_distinct d) {
    return tuple_of_tensors((frit_tensor[]){d.values, d.inverse, d.counts, d.first}, 4);
}

PyObject *give_lu_factors(call *Py_UNUSED(c), frit_lu_factors f) {
    return tuple_of_tensors((frit_tensor[]){f.lu, f.pivots}, 2);
}

PyObject *give_qr_factors(call *Py_UNUSED(c), frit_qr_factors f) {
    return tuple_of_tensors((frit_tensor[]){f.q, f.r}, 2);
}

PyObject *give_eigensystem(call *Py_UNUSED(c), frit_eigensystem e) {
    return tuple_of_tensors((frit_tensor[]){e.values, e.vectors}, 2);
}

PyObject *give_svd_factors(call *Py_UNUSED(c), frit_svd_factors f) {
    return tuple_of_tensors((frit_tensor[]){f.u, f.s, f.vh}, 3);
}

PyObject *give_log_determinant(call *Py_UNUSED(c), frit_log_determinant d) {
    return tuple_of_tensors((frit_tensor[]){d.sign, d.logabsdet}, 2);
}

PyObject *give_int(call *Py_UNUSED(c), int64_t value) { return PyLong_FromLongLong(value); }
PyObject *give_flag(call *Py_UNUSED(c), bool value) { return PyBool_FromLong(value); }
PyObject *give_scope(call *c, frit_scope scope) { return give_int(c, (int64_t)scope.id); }

PyObject *give_size(call *c, int64_t value) {
    return value < 0 ? raise_status(FRIT_ERROR_ARGUMENT) : give_int(c, value);
}

PyObject *give_extent(call *c, int64_t value) {
    if (value == FRIT_BAD_SIZE)
        return raise_status(FRIT_ERROR_ARGUMENT);
    return frit_size_is_dynamic(value)
               ? PyObject_CallFunction((PyObject *)size_class, "L", (long long)value)
               : give_int(c, value);
}

PyObject *give_string(call *Py_UNUSED(c), const char *text) {
    return text ? PyUnicode_DecodeUTF8(text, strlen(text), "surrogateescape") : Py_NewRef(Py_None);
}

PyObject *give_address(call *Py_UNUSED(c), const void *address) {
    return PyLong_FromVoidPtr((void *)address);
}

PyObject *give_device(call *Py_UNUSED(c), frit_device device) {
    return Py_BuildValue("ii", device.type, device.index);
}

PyObject *give_dims(call *c, frit_dims dims) {
    PyObject *tuple = PyTuple_New(dims.count);
    for (int i = 0; tuple && i < dims.count; i++) {
        PyObject *item = give_extent(c, dims.at[i]);
        PyTuple_SET_ITEM(tuple, i, item);
        if (!item)
            Py_CLEAR(tuple);
    }
    return tuple;
}

// Values filled in.

static PyObject *finish_results(call *c) {
    return tuple_of_tensors(c->out.results.at, c->out.results.count);
}

frit_tensor *as_results(call *c) {
    c->count = c->out.results.count = as_int(c);
    c->finish = finish_results;
    return c->out.results.at = call_allocate(c, Py_MAX(c->count, 0) * sizeof(frit_tensor));
}

static PyObject *finish_text(call *c) {
    PyObject *text = give_string(c, c->out.text);
    free(c->out.text);
    return text;
}

static PyObject *finish_truth(call *c) { return give_flag(c, c->out.truth); }
static PyObject *finish_device(call *c) { return give_device(c, c->out.device); }

// Defines finish_FIELD, which hands the object to a capsule. A DLPack consumer renames the capsule
// when it takes the object over.
#define OWNED_BY_CAPSULE(field, name, release)                                                     \
    static void destroy_##field(PyObject *capsule) {                                               \
        if (PyCapsule_IsValid(capsule, name))                                                      \
            release(PyCapsule_GetPointer(capsule, name));                                          \
    }                                                                                              \
    static PyObject *finish_##field(call *c) {                                                     \
        PyObject *capsule = PyCapsule_New(c->out.field, name, destroy_##field);                    \
        if (!capsule)                                                                              \
            release(c->out.field);                                                                 \
        return capsule;                                                                            \
    }

// A loan that nobody took is ended by taking it ourselves and letting go.
static void end_loan(void *managed) {
    frit_scope scope = frit_scope_begin();
    frit_from_dlpack(managed);
    frit_scope_end(scope);
}

static void end_legacy_loan(void *managed) {
    frit_scope scope = frit_scope_begin();
    frit_from_dlpack_legacy(managed);
    frit_scope_end(scope);
}

OWNED_BY_CAPSULE(function, FUNCTION_CAPSULE, frit_function_free)
OWNED_BY_CAPSULE(gradients, GRADIENTS_CAPSULE, frit_gradients_free)
OWNED_BY_CAPSULE(file, FILE_CAPSULE, frit_file_close)
OWNED_BY_CAPSULE(dlpack, DLPACK_CAPSULE, end_loan)
OWNED_BY_CAPSULE(legacy_dlpack, LEGACY_DLPACK_CAPSULE, end_legacy_loan)

#define FILL(field) (c->finish = finish_##field, &c->out.field)

char **as_new_text(call *c) { return FILL(text); }
bool *as_new_flag(call *c) { return FILL(truth); }
frit_device *as_new_device(call *c) { return FILL(device); }
frit_function **as_new_function(call *c) { return FILL(function); }
frit_gradients **as_new_gradients(call *c) { return FILL(gradients); }
frit_file **as_new_file(call *c) { return FILL(file); }
struct DLManagedTensorVersioned **as_new_dlpack(call *c) {
    return FILL(dlpack);
}
struct DLManagedTensor **as_new_legacy_dlpack(call *c) {
    return FILL(legacy_dlpack);
}

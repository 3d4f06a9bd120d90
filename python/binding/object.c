// Tensors and failures as Python objects. A Python tensor owns one retained handle.
#include "call.h"

PyTypeObject *tensor_class, *size_class;
PyObject *error_classes;

static _Thread_local PyObject *stand_ins;

frit_tensor handle_of(PyObject *o) {
    if (stand_ins) {
        PyObject *address = PyLong_FromVoidPtr(o);
        if (!address)
            return FRIT_UNDEFINED;
        PyObject *found = PyDict_GetItem(stand_ins, address);
        Py_DECREF(address);
        o = found && is_tensor(found) ? found : o;
    }
    return ((tensor_object *)o)->handle;
}

PyObject *swap_stand_ins(PyObject *Py_UNUSED(module), PyObject *by_address) {
    PyObject *last = stand_ins ? stand_ins : Py_NewRef(Py_None);
    stand_ins = PyDict_Check(by_address) ? Py_NewRef(by_address) : NULL;
    return last;
}

PyObject *swap_handles(PyObject *Py_UNUSED(module), PyObject *arguments) {
    tensor_object *a, *b;
    if (!PyArg_ParseTuple(arguments, "O!O!", &tensor_base, &a, &tensor_base, &b))
        return NULL;
    frit_tensor first = a->handle;
    a->handle = b->handle;
    b->handle = first;
    Py_RETURN_NONE;
}

static void tensor_dealloc(PyObject *self) {
    frit_release(((tensor_object *)self)->handle);
    Py_XDECREF(((tensor_object *)self)->signature);
    Py_TYPE(self)->tp_free(self);
}

// clang-format off
PyTypeObject tensor_base = {
    PyVarObject_HEAD_INIT(NULL, 0)
    .tp_name = "frit._C.TensorBase",
    .tp_basicsize = sizeof(tensor_object),
    .tp_dealloc = tensor_dealloc,
    .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE | Py_TPFLAGS_DISALLOW_INSTANTIATION,
};
// clang-format on

PyObject *raise_status(frit_status status) {
    if (PyErr_Occurred()) // a signal handler raised it, and that is what interrupted frit
        return NULL;
    int cause = status == FRIT_ERROR_FILE ? frit_last_errno() : 0;
    PyObject *message = give_string(NULL, frit_last_error());
    PyObject *key = message ? PyLong_FromLong(status) : NULL;
    PyObject *class = key ? PyObject_GetItem(error_classes, key) : NULL;
    PyObject *error = !class  ? NULL
                      : cause ? PyObject_CallFunction(class, "iO", cause, message)
                              : PyObject_CallOneArg(class, message);
    if (error)
        PyErr_SetObject((PyObject *)Py_TYPE(error), error);
    Py_XDECREF(error);
    Py_XDECREF(class);
    Py_XDECREF(key);
    Py_XDECREF(message);
    return NULL;
}

PyObject *wrap_tensor(frit_tensor t) {
    if (!t.id)
        Py_RETURN_NONE;
    frit_status status = frit_check(t);
    frit_tensor retained = status == FRIT_OK ? frit_retain(t) : FRIT_UNDEFINED;
    if (status == FRIT_OK)
        status = frit_check(retained);
    PyObject *o =
        status == FRIT_OK ? tensor_class->tp_alloc(tensor_class, 0) : raise_status(status);
    if (o)
        ((tensor_object *)o)->handle = retained;
    else
        frit_release(retained);
    return o;
}

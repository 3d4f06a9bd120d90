// Calling a compiled function on another library's memory. A network has hundreds of weights, and
// wrapping each as a Python tensor would take longer than a small one takes to run.
#include "call.h"

// A tensor like `model` at the address `place`.
static frit_tensor tensor_at(frit_tensor model, PyObject *place) {
    frit_blob_options options = {.device = frit_device_of(model)};
    return frit_from_blob(PyLong_AsVoidPtr(place), frit_sizes(model), frit_dtype_of(model),
                          &options);
}

PyObject *wrap_address(PyObject *Py_UNUSED(module), PyObject *arguments) {
    PyObject *model, *place;
    if (!PyArg_ParseTuple(arguments, "O!O!", &tensor_base, &model, &PyLong_Type, &place))
        return NULL;
    frit_scope scope = frit_scope_begin();
    frit_tensor t = tensor_at(handle_of(model), place);
    PyObject *result = PyErr_Occurred() ? NULL : wrap_tensor(t);
    frit_scope_end(scope);
    return result;
}

PyObject *call_at(PyObject *Py_UNUSED(module), PyObject *const *arguments, Py_ssize_t count) {
    if (count != 4 || !PyTuple_Check(arguments[3]))
        return PyErr_Format(PyExc_TypeError, "expected four arguments, the last a tuple");
    call c;
    call_begin(&c, arguments, 3);
    frit_scope scope = frit_scope_begin();
    frit_function *function = as_function(&c);
    int inputs = as_int(&c);
    const frit_tensor *models = as_tensors(&c);
    int total = as_count(&c);
    if (!c.failed && (inputs < 0 || inputs > total || PyTuple_GET_SIZE(arguments[3]) != total))
        PyErr_SetString(PyExc_ValueError, "expected an address for each input and output");
    frit_tensor *tensors = call_allocate(&c, total * sizeof *tensors);
    for (int i = 0; i < total && !PyErr_Occurred(); i++)
        tensors[i] = tensor_at(models[i], PyTuple_GET_ITEM(arguments[3], i));
    PyObject *result = NULL;
    if (!PyErr_Occurred()) {
        PyThreadState *python = PyEval_SaveThread();
        frit_status status =
            frit_call_into(function, tensors, inputs, tensors + inputs, total - inputs);
        PyEval_RestoreThread(python);
        result = give_status(&c, status);
    }
    frit_scope_end(scope);
    Py_XDECREF(c.kept);
    return result;
}

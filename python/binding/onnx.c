// The functions of frit/onnx.h that take or give more than one value. frit/onnx/ wraps them.
#include "call.h"

#define MODEL_CAPSULE "frit.onnx"

static void close_model(PyObject *capsule) {
    frit_onnx_close(PyCapsule_GetPointer(capsule, MODEL_CAPSULE));
}

// onnx_load(path, None) or onnx_load(the folder of the external data or None, bytes)
static PyObject *load(PyObject *Py_UNUSED(module), PyObject *arguments) {
    const char *path, *bytes;
    Py_ssize_t length;
    PyObject *given;
    if (!PyArg_ParseTuple(arguments, "Oz#", &given, &bytes, &length))
        return NULL;
    path = given == Py_None ? NULL : PyBytes_AsString(given);
    if (PyErr_Occurred())
        return NULL;
    frit_onnx *model;
    PyThreadState *python = PyEval_SaveThread();
    frit_status status = bytes ? frit_onnx_open_bytes(bytes, (size_t)length, path, &model)
                               : frit_onnx_open(path, &model);
    PyEval_RestoreThread(python);
    if (status != FRIT_OK)
        return raise_status(status);
    PyObject *capsule = PyCapsule_New(model, MODEL_CAPSULE, close_model);
    if (!capsule)
        frit_onnx_close(model);
    return capsule;
}

// A tuple of what `item` gives for each index.
static PyObject *tuple_of(int count, PyObject *(*item)(const void *owner, int index),
                          const void *owner) {
    PyObject *tuple = PyTuple_New(count);
    for (int i = 0; tuple && i < count; i++) {
        PyObject *made = item(owner, i);
        PyTuple_SET_ITEM(tuple, i, made);
        if (!made)
            Py_CLEAR(tuple);
    }
    return tuple;
}

static PyObject *size_at(const void *owner, int axis) {
    const frit_onnx_port *port = owner;
    return port->shape.at[axis] >= 0 ? PyLong_FromLongLong(port->shape.at[axis])
                                     : give_string(NULL, port->dim_names[axis]);
}

static PyObject *described_port(const frit_onnx_port *port) {
    return Py_BuildValue("NziNNN", give_string(NULL, port->name), port->element, (int)port->dtype,
                         port->has_shape ? tuple_of(port->shape.count, size_at, port)
                                         : Py_NewRef(Py_None),
                         PyBool_FromLong(port->is_sequence), PyBool_FromLong(port->is_optional));
}

static PyObject *input_at(const void *m, int i) { return described_port(frit_onnx_input(m, i)); }
static PyObject *output_at(const void *m, int i) { return described_port(frit_onnx_output(m, i)); }

static PyObject *weight_at(const void *m, int i) {
    return Py_BuildValue("NN", give_string(NULL, frit_onnx_weight_name(m, i)),
                         wrap_tensor(frit_onnx_weight(m, i)));
}

static PyObject *operator_at(const void *m, int i) {
    return Py_BuildValue("si", frit_onnx_operator_name(m, i), frit_onnx_operator_uses(m, i));
}

// Gives the inputs, the outputs, the weights, the operators and the opset.
static PyObject *describe(PyObject *Py_UNUSED(module), PyObject *capsule) {
    const frit_onnx *m = PyCapsule_GetPointer(capsule, MODEL_CAPSULE);
    if (!m)
        return NULL;
    int operators = 0;
    while (frit_onnx_operator_name(m, operators))
        operators++;
    frit_scope scope = frit_scope_begin();
    PyObject *all = Py_BuildValue("NNNNi", tuple_of(frit_onnx_input_count(m), input_at, m),
                                  tuple_of(frit_onnx_output_count(m), output_at, m),
                                  tuple_of(frit_onnx_weight_count(m), weight_at, m),
                                  tuple_of(operators, operator_at, m), frit_onnx_opset(m));
    frit_scope_end(scope);
    return all;
}

// A value is a tensor, a tuple of tensors for a sequence, or None.
static frit_onnx_list as_value(call *c, PyObject *value) {
    PyObject *const listed[] = {PyTuple_Check(value) ? Py_NewRef(value) : PyTuple_Pack(1, value)};
    c->failed |= !listed[0];
    c->arguments = (cursor){listed, listed + 1};
    frit_onnx_list list = {(frit_tensor *)as_tensors(c), .is_sequence = PyTuple_Check(value)};
    list.count = value == Py_None ? -1 : c->count;
    c->arguments = (cursor){NULL, NULL};
    Py_XDECREF(listed[0]);
    return list;
}

static PyObject *member_at(const void *list, int i) {
    return wrap_tensor(((const frit_onnx_list *)list)->tensors[i]);
}

static PyObject *value_at(const void *lists, int i) {
    const frit_onnx_list *list = (const frit_onnx_list *)lists + i;
    return list->is_sequence ? tuple_of(list->count, member_at, list) : member_at(list, 0);
}

static PyObject *call_with(call *c, frit_onnx *model, PyObject *values, PyObject *weights,
                           int64_t max_size) {
    int given = (int)PyTuple_GET_SIZE(values), wanted = frit_onnx_output_count(model);
    frit_onnx_list *inputs = call_allocate(c, (size_t)(given + wanted) * sizeof *inputs);
    for (int i = 0; inputs && i < given; i++)
        inputs[i] = as_value(c, PyTuple_GET_ITEM(values, i));
    frit_onnx_list replaced = as_value(c, weights), *outputs = inputs + given;
    frit_onnx_list shapes = {
        max_size < 0 ? NULL : call_allocate(c, (size_t)(wanted + 1) * sizeof(frit_tensor)), wanted};
    if (!call_ready(c))
        return NULL;
    if (replaced.count != frit_onnx_weight_count(model))
        return PyErr_Format(PyExc_ValueError, "the model has %d weights",
                            frit_onnx_weight_count(model));
    PyThreadState *python = PyEval_SaveThread();
    frit_status status = frit_onnx_call_lists(
        model, inputs, given, outputs, wanted,
        &(frit_onnx_options){replaced.tensors, shapes.tensors, Py_MAX(max_size, 0)});
    PyEval_RestoreThread(python);
    PyObject *result =
        status == FRIT_OK ? tuple_of(wanted, value_at, outputs) : raise_status(status);
    if (result && shapes.tensors)
        result = Py_BuildValue("NN", result, tuple_of(wanted, member_at, &shapes));
    for (int i = 0; i < wanted; i++)
        free(outputs[i].tensors);
    return result;
}

// onnx_call(model, a tuple of values, a tuple of weights). With a max_size after those, it gives
// the outputs and their shapes.
static PyObject *call_model(PyObject *Py_UNUSED(module), PyObject *arguments) {
    PyObject *capsule, *values, *weights;
    long long max_size = -1;
    if (!PyArg_ParseTuple(arguments, "OO!O!|L", &capsule, &PyTuple_Type, &values, &PyTuple_Type,
                          &weights, &max_size))
        return NULL;
    frit_onnx *model = PyCapsule_GetPointer(capsule, MODEL_CAPSULE);
    if (!model)
        return NULL;
    call c;
    call_begin(&c, NULL, 0);
    frit_scope scope = frit_scope_begin();
    PyObject *result = call_with(&c, model, values, weights, max_size);
    frit_scope_end(scope);
    Py_XDECREF(c.kept);
    return result;
}

int add_onnx(PyObject *module) {
    static PyMethodDef methods[] = {
        {"onnx_load", load, METH_VARARGS, NULL},
        {"onnx_describe", describe, METH_O, NULL},
        {"onnx_call", call_model, METH_VARARGS, NULL},
        {0},
    };
    return PyModule_AddFunctions(module, methods);
}

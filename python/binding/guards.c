// The check before a compiled call: whether the Python state that a trace read is as it was. The
// steps come from frit/_tracing/guards.py, which says what each means.
#include "call.h"

#include <stdlib.h>

enum {
    FETCH_CONSTANT,
    FETCH_SELF,
    FETCH_ENTRY,
    FETCH_ITEM,
    FETCH_CELL,
    FETCH_DICT,
    FETCH_TYPE,
    FETCH_CALL,
    FETCH_PAIR
};
enum {
    CHECK_NOTHING,
    CHECK_SAME,
    CHECK_EQUAL,
    CHECK_TYPE,
    CHECK_DISTINCT,
    CHECK_ALIAS,
    CHECK_CONTENTS,
    CHECK_CAPTURED,
    CHECK_SIGNATURE
};
enum { GIVEN_REGISTERS = 2 }; // the arguments and the keywords

typedef struct step {
    int source, fetch, check;
} step;

static PyObject *missing, *any;

static bool is_same(PyObject *a, PyObject *b) {
    if (a == b)
        return true;
    if (Py_TYPE(a) != Py_TYPE(b))
        return false;
    if (PyFloat_CheckExact(a)) { // by their bits, for the sake of -0 and NaN
        union {
            double real;
            uint64_t bits;
        } x = {PyFloat_AS_DOUBLE(a)}, y = {PyFloat_AS_DOUBLE(b)};
        return x.bits == y.bits;
    }
    if (PyLong_CheckExact(a) || PyUnicode_CheckExact(a) || PyBytes_CheckExact(a))
        return PyObject_RichCompareBool(a, b, Py_EQ) > 0;
    if (!PyTuple_Check(a) || PyTuple_GET_SIZE(a) != PyTuple_GET_SIZE(b))
        return false;
    for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(a); i++)
        if (!is_same(PyTuple_GET_ITEM(a, i), PyTuple_GET_ITEM(b, i)))
            return false;
    return true;
}

static bool fits(PyObject *item, PyObject *pattern, Py_ssize_t i) {
    PyObject *expected = PyTuple_GET_ITEM(pattern, i);
    return expected == any || is_same(item, expected);
}

static bool has_contents(PyObject *container, PyObject *pattern) {
    Py_ssize_t count = PyTuple_GET_SIZE(pattern);
    if (PyDict_Check(container)) {
        PyObject *key, *value;
        Py_ssize_t position = 0;
        bool same = 2 * PyDict_GET_SIZE(container) == count;
        for (Py_ssize_t i = 0; same && PyDict_Next(container, &position, &key, &value); i += 2)
            same = fits(key, pattern, i) && fits(value, pattern, i + 1);
        return same;
    }
    bool same = PySequence_Fast_GET_SIZE(container) == count;
    for (Py_ssize_t i = 0; same && i < count; i++)
        same = fits(PySequence_Fast_GET_ITEM(container, i), pattern, i);
    return same;
}

enum { ROLE_PLAIN, ROLE_DERIVED, ROLE_VARIABLE };

// All that a trace may depend on in a tensor, but for its elements. Its role comes first.
typedef struct signature {
    int64_t length; // in words
    int64_t words[6 + 2 * FRIT_MAX_RANK];
} signature;

static void add_dims(signature *s, frit_dims dims) {
    for (int axis = 0; axis < dims.count; axis++)
        s->words[s->length++] = dims.at[axis];
}

static void describe(signature *s, PyObject *tensor) {
    frit_tensor t = handle_of(tensor);
    frit_device device = frit_device_of(t);
    frit_dims sizes = frit_sizes(t);
    bool is_contiguous = frit_is_contiguous(t);
    s->length = 0;
    s->words[s->length++] = !frit_requires_grad(t) ? ROLE_PLAIN
                            : frit_is_variable(t)  ? ROLE_VARIABLE
                                                   : ROLE_DERIVED;
    s->words[s->length++] = frit_dtype_of(t);
    s->words[s->length++] = device.type;
    s->words[s->length++] = device.index;
    s->words[s->length++] = sizes.count;
    s->words[s->length++] = is_contiguous;
    add_dims(s, sizes);
    if (!is_contiguous)
        add_dims(s, frit_strides(t));
}

static bool has_signature(PyObject *value, PyObject *expected) {
    if (!is_tensor(value))
        return false;
    tensor_object *tensor = (tensor_object *)value;
    if (tensor->signature == expected) { // Then only its history can have changed.
        int64_t role = 0;
        memcpy(&role, PyBytes_AS_STRING(expected), sizeof role);
        return role == ROLE_VARIABLE ||
               frit_requires_grad(tensor->handle) == (role == ROLE_DERIVED);
    }
    signature s;
    describe(&s, value);
    size_t bytes = (size_t)s.length * sizeof *s.words;
    if ((size_t)PyBytes_GET_SIZE(expected) != bytes ||
        memcmp(s.words, PyBytes_AS_STRING(expected), bytes) != 0)
        return false;
    Py_XSETREF(tensor->signature, Py_NewRef(expected));
    return true;
}

// A variable stays one until it is redefined, but a write can give any other tensor a history.
static bool has_stamp(PyObject *value, PyObject *stamp) {
    return value == PyTuple_GET_ITEM(stamp, 0) &&
           ((tensor_object *)value)->version == PyLong_AsSsize_t(PyTuple_GET_ITEM(stamp, 1)) &&
           (PyTuple_GET_ITEM(stamp, 2) == Py_True || !frit_requires_grad(handle_of(value)));
}

// Takes the result of a call. One that fails in the way that it may has nothing to give.
static PyObject *called(PyObject *result) {
    if (result || !(PyErr_ExceptionMatches(PyExc_AttributeError) ||
                    PyErr_ExceptionMatches(PyExc_ArithmeticError) ||
                    PyErr_ExceptionMatches(PyExc_ValueError)))
        return result;
    PyErr_Clear();
    return Py_NewRef(missing);
}

// A new reference, or NULL with an exception. Earlier steps have checked the type of `source`.
static PyObject *fetch(int how, PyObject *source, PyObject *key, PyObject *registers) {
    PyObject *found = NULL;
    switch (how) {
    case FETCH_CONSTANT: return Py_NewRef(key);
    case FETCH_SELF: return Py_NewRef(source);
    case FETCH_TYPE: return Py_NewRef(Py_TYPE(source));
    case FETCH_DICT: return PyObject_GenericGetDict(source, NULL);
    case FETCH_CELL: found = PyCell_GET(source); break;
    case FETCH_ENTRY:
        found = PyDict_GetItemWithError(source, key);
        if (!found && PyErr_Occurred())
            return NULL;
        break;
    case FETCH_ITEM: {
        Py_ssize_t i = PyLong_AsSsize_t(key);
        found = i < PySequence_Fast_GET_SIZE(source) ? PySequence_Fast_GET_ITEM(source, i) : NULL;
        break;
    }
    case FETCH_PAIR: {
        PyObject *other = PyList_GET_ITEM(registers, PyLong_AsSsize_t(PyTuple_GET_ITEM(key, 1)));
        return called(PyObject_CallFunctionObjArgs(PyTuple_GET_ITEM(key, 0), source, other, NULL));
    }
    default: return called(PyObject_CallOneArg(key, source));
    }
    return Py_NewRef(found ? found : missing);
}

static bool passes(int check, PyObject *value, PyObject *expected, PyObject *registers) {
    switch (check) {
    case CHECK_SAME: return is_same(value, expected);
    case CHECK_EQUAL:
        return Py_TYPE(value) == Py_TYPE(expected) &&
               PyObject_RichCompareBool(value, expected, Py_EQ) > 0;
    case CHECK_TYPE:
    case CHECK_DISTINCT: return (PyObject *)Py_TYPE(value) == expected;
    case CHECK_ALIAS: return value == PyList_GET_ITEM(registers, PyLong_AsSsize_t(expected));
    case CHECK_CONTENTS: return has_contents(value, expected);
    case CHECK_CAPTURED: return has_stamp(value, expected);
    case CHECK_SIGNATURE: return has_signature(value, expected);
    default: return true;
    }
}

static int compare_addresses(const void *a, const void *b) {
    uintptr_t left = *(const uintptr_t *)a, right = *(const uintptr_t *)b;
    return (left > right) - (left < right);
}

// The loose values that a check has met, as a hash table, and the fixed ones, in order.
typedef struct addresses {
    PyObject **loose;
    size_t mask;
    PyObject *fixed;
} addresses;

static bool is_new(addresses *known, PyObject *value) {
    uintptr_t address = (uintptr_t)value;
    size_t i = (size_t)((uint64_t)address * 0x9E3779B97F4A7C15U >> 32);
    for (; known->loose[i & known->mask]; i++)
        if (known->loose[i & known->mask] == value)
            return false;
    known->loose[i & known->mask] = value;
    size_t count = (size_t)PyBytes_GET_SIZE(known->fixed) / sizeof address;
    return !bsearch(&address, PyBytes_AS_STRING(known->fixed), count, sizeof address,
                    compare_addresses);
}

// Returns the register of the step that fails, or 0. An exception is a failure too.
static Py_ssize_t run_steps(PyObject *program, PyObject *registers, addresses *known) {
    const step *s = (const step *)PyBytes_AS_STRING(PyTuple_GET_ITEM(program, 0));
    PyObject *keys = PyTuple_GET_ITEM(program, 1), *expected = PyTuple_GET_ITEM(program, 2);
    for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(keys); i++, s++) {
        PyObject *value = fetch(s->fetch, PyList_GET_ITEM(registers, s->source),
                                PyTuple_GET_ITEM(keys, i), registers);
        PyList_SET_ITEM(registers, GIVEN_REGISTERS + i, value);
        bool is_loose = s->check == CHECK_DISTINCT || s->check == CHECK_SIGNATURE;
        if (!value || !passes(s->check, value, PyTuple_GET_ITEM(expected, i), registers) ||
            (is_loose && !is_new(known, value)))
            return GIVEN_REGISTERS + i;
    }
    return 0;
}

// check(program, args, kwargs) gives the list of the registers, or the number of the one that
// fails.
static PyObject *check(PyObject *Py_UNUSED(module), PyObject *const *given, Py_ssize_t count) {
    if (count != 3 || !PyTuple_Check(given[0]) || !PyTuple_Check(given[1]) ||
        !PyDict_Check(given[2]))
        return PyErr_Format(PyExc_TypeError, "expected a program, a tuple and a dict");
    PyObject *program = given[0];
    addresses known = {.mask = PyLong_AsSize_t(PyTuple_GET_ITEM(program, 4)) - 1,
                       .fixed = PyTuple_GET_ITEM(program, 3)};
    known.loose = PyMem_Calloc(known.mask + 1, sizeof(PyObject *));
    if (!known.loose)
        return PyErr_NoMemory();
    PyObject *result = PyList_New(GIVEN_REGISTERS + PyTuple_GET_SIZE(PyTuple_GET_ITEM(program, 1)));
    if (result) {
        PyList_SET_ITEM(result, 0, Py_NewRef(given[1]));
        PyList_SET_ITEM(result, 1, Py_NewRef(given[2]));
        Py_ssize_t failed = run_steps(program, result, &known);
        if (failed)
            Py_SETREF(result, PyErr_Occurred() ? NULL : PyLong_FromSsize_t(failed));
    }
    PyMem_Free(known.loose);
    return result;
}

// What makes the expected values.

static PyObject *same(PyObject *Py_UNUSED(module), PyObject *arguments) {
    PyObject *a, *b;
    return PyArg_ParseTuple(arguments, "OO", &a, &b) ? PyBool_FromLong(is_same(a, b)) : NULL;
}

static PyObject *attributes_of(PyObject *Py_UNUSED(module), PyObject *owner) {
    return PyObject_GenericGetDict(owner, NULL);
}

// The thread's grad mode and default device, as one number. It ignores its argument.
static PyObject *modes(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(source)) {
    frit_device device = frit_get_device();
    return PyLong_FromLong(((device.index + 1L) * 16 + device.type) * 2 + frit_is_grad_enabled());
}

static PyObject *signature_of(PyObject *Py_UNUSED(module), PyObject *arguments) {
    PyObject *tensor;
    if (!PyArg_ParseTuple(arguments, "O!", &tensor_base, &tensor))
        return NULL;
    signature s;
    describe(&s, tensor);
    return PyBytes_FromStringAndSize((char *)s.words, s.length * (Py_ssize_t)sizeof *s.words);
}

static PyObject *stamp(PyObject *Py_UNUSED(module), PyObject *arguments) {
    PyObject *tensor;
    if (!PyArg_ParseTuple(arguments, "O!", &tensor_base, &tensor))
        return NULL;
    return Py_BuildValue("OnO", tensor, ((tensor_object *)tensor)->version,
                         frit_requires_grad(handle_of(tensor)) ? Py_True : Py_False);
}

// Ends the traces that have captured a tensor, which is about to name something else.
static PyObject *outdate(PyObject *Py_UNUSED(module), PyObject *arguments) {
    tensor_object *tensor;
    if (!PyArg_ParseTuple(arguments, "O!", &tensor_base, &tensor))
        return NULL;
    tensor->version++;
    Py_CLEAR(tensor->signature);
    Py_RETURN_NONE;
}

// The position of the first item of a tuple that shares the storage of a tensor, or None.
static PyObject *find_alias(PyObject *Py_UNUSED(module), PyObject *arguments) {
    PyObject *tensor, *others;
    if (!PyArg_ParseTuple(arguments, "O!O!", &tensor_base, &tensor, &PyTuple_Type, &others))
        return NULL;
    frit_tensor t = handle_of(tensor);
    for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(others); i++) {
        PyObject *other = PyTuple_GET_ITEM(others, i);
        if (is_tensor(other) && frit_is_alias_of(t, handle_of(other)))
            return PyLong_FromSsize_t(i);
    }
    Py_RETURN_NONE;
}

static PyMethodDef methods[] = {
    {"check", (PyCFunction)(void (*)(void))check, METH_FASTCALL, NULL},
    {"same", same, METH_VARARGS, NULL},
    {"attributes_of", attributes_of, METH_O, NULL},
    {"modes", modes, METH_O, NULL},
    {"signature", signature_of, METH_VARARGS, NULL},
    {"stamp", stamp, METH_VARARGS, NULL},
    {"outdate", outdate, METH_VARARGS, NULL},
    {"find_alias", find_alias, METH_VARARGS, NULL},
    {0},
};

int add_guards(PyObject *module) {
    missing = PyObject_CallNoArgs((PyObject *)&PyBaseObject_Type);
    any = missing ? PyObject_CallNoArgs((PyObject *)&PyBaseObject_Type) : NULL;
    if (PyModule_AddObjectRef(module, "MISSING", missing) < 0 ||
        PyModule_AddObjectRef(module, "ANY", any) < 0)
        return -1;
    return PyModule_AddFunctions(module, methods);
}

// frit._C: frit's functions under their own names, with positional arguments. Each is generated
// from its line in functions.def, so the compiler checks that line against the header.
#include "call.h"

// Declares a1 to aN from the kinds of the parameters, in order, and passes them on.
#define COUNT(...) COUNT_AMONG(__VA_ARGS__, 8, 7, 6, 5, 4, 3, 2, 1, 0, )
#define COUNT_AMONG(name, k8, k7, k6, k5, k4, k3, k2, k1, n, ...) n
#define JOIN(a, b) JOIN_EXPANDED(a, b)
#define JOIN_EXPANDED(a, b) a##b
#define TAKE(name, ...) JOIN(TAKE_, COUNT(name, ##__VA_ARGS__))(__VA_ARGS__)
#define TAKE_0()
#define TAKE_1(kind) __auto_type a1 = as_##kind(&c);
#define TAKE_2(kind, ...)                                                                          \
    __auto_type a2 = as_##kind(&c);                                                                \
    TAKE_1(__VA_ARGS__)
#define TAKE_3(kind, ...)                                                                          \
    __auto_type a3 = as_##kind(&c);                                                                \
    TAKE_2(__VA_ARGS__)
#define TAKE_4(kind, ...)                                                                          \
    __auto_type a4 = as_##kind(&c);                                                                \
    TAKE_3(__VA_ARGS__)
#define TAKE_5(kind, ...)                                                                          \
    __auto_type a5 = as_##kind(&c);                                                                \
    TAKE_4(__VA_ARGS__)
#define TAKE_6(kind, ...)                                                                          \
    __auto_type a6 = as_##kind(&c);                                                                \
    TAKE_5(__VA_ARGS__)
#define TAKE_7(kind, ...)                                                                          \
    __auto_type a7 = as_##kind(&c);                                                                \
    TAKE_6(__VA_ARGS__)
#define TAKE_8(kind, ...)                                                                          \
    __auto_type a8 = as_##kind(&c);                                                                \
    TAKE_7(__VA_ARGS__)
#define PASS(name, ...) frit_##name(JOIN(PASS_, COUNT(name, ##__VA_ARGS__)))
#define PASS_0
#define PASS_1 a1
#define PASS_2 a2, PASS_1
#define PASS_3 a3, PASS_2
#define PASS_4 a4, PASS_3
#define PASS_5 a5, PASS_4
#define PASS_6 a6, PASS_5
#define PASS_7 a7, PASS_6
#define PASS_8 a8, PASS_7

#define DEFINE(name, body)                                                                         \
    static PyObject *bind_##name(PyObject *Py_UNUSED(module), PyObject *const *arguments,          \
                                 Py_ssize_t count) {                                               \
        call c;                                                                                    \
        call_begin(&c, arguments, count);                                                          \
        PyObject *result = NULL;                                                                   \
        body;                                                                                      \
        Py_XDECREF(c.kept);                                                                        \
        return result;                                                                             \
    }

// Any operation may run kernels, so each one lets go of the GIL. Its scope owns its scalars.
#define OPERATION(gives, name, ...)                                                                \
    DEFINE(name, {                                                                                 \
        frit_scope scope = frit_scope_begin();                                                     \
        TAKE(name, ##__VA_ARGS__)                                                                  \
        if (call_ready(&c)) {                                                                      \
            PyThreadState *python = PyEval_SaveThread();                                           \
            __auto_type value = PASS(name, ##__VA_ARGS__);                                         \
            PyEval_RestoreThread(python);                                                          \
            result = give_##gives(&c, value);                                                      \
        }                                                                                          \
        frit_scope_end(scope);                                                                     \
    })

// These two open no scope, whose end would undo a change of grad mode or device.
#define QUERY(gives, name, ...)                                                                    \
    DEFINE(name, {                                                                                 \
        TAKE(name, ##__VA_ARGS__)                                                                  \
        if (call_ready(&c))                                                                        \
            result = give_##gives(&c, PASS(name, ##__VA_ARGS__));                                  \
    })
#define COMMAND(name, ...)                                                                         \
    DEFINE(name, {                                                                                 \
        TAKE(name, ##__VA_ARGS__)                                                                  \
        if (call_ready(&c)) {                                                                      \
            PASS(name, ##__VA_ARGS__);                                                             \
            result = Py_NewRef(Py_None);                                                           \
        }                                                                                          \
    })

#include "functions.def"

static unsigned long main_thread;

// Python runs signal handlers on its main thread only. Their exception stays set for raise_status.
static bool handler_raised(void *Py_UNUSED(context)) {
    if (PyThread_get_thread_ident() != main_thread)
        return false;
    PyGILState_STATE state = PyGILState_Ensure();
    bool raised = PyErr_Occurred() || PyErr_CheckSignals() < 0;
    PyGILState_Release(state);
    return raised;
}

// configure(Tensor, DynamicSize, exceptions by status, the main thread's identifier) comes before
// any other call.
static PyObject *configure(PyObject *Py_UNUSED(module), PyObject *arguments) {
    if (!PyArg_ParseTuple(arguments, "O!O!Ok", &PyType_Type, &tensor_class, &PyType_Type,
                          &size_class, &error_classes, &main_thread))
        return NULL;
    Py_INCREF(tensor_class);
    Py_INCREF(size_class);
    Py_INCREF(error_classes);
    frit_set_interrupt(handler_raised, NULL);
    Py_RETURN_NONE;
}

#undef DEFINE
#define DEFINE(name, body) {#name, (PyCFunction)(void (*)(void))bind_##name, METH_FASTCALL, NULL},

static PyMethodDef methods[] = {
#include "functions.def" // NOLINT(readability-duplicate-include)
    {"swap_stand_ins", swap_stand_ins, METH_O, NULL},
    {"swap_handles", swap_handles, METH_VARARGS, NULL},
    {"wrap_address", wrap_address, METH_VARARGS, NULL},
    {"call_at", (PyCFunction)(void (*)(void))call_at, METH_FASTCALL, NULL},
    {"configure", configure, METH_VARARGS, NULL},
    {0},
};

static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "frit._C", .m_size = -1,
                                 .m_methods = methods};

PyMODINIT_FUNC PyInit__C(void) {
    PyObject *module = PyModule_Create(&definition);
    if (module && (PyModule_AddType(module, &tensor_base) < 0 || add_guards(module) < 0 ||
                   add_onnx(module) < 0 ||
                   PyModule_AddStringConstant(module, "version", FRIT_PACKAGE_VERSION) < 0))
        Py_CLEAR(module);
    return module;
}

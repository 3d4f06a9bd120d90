// One call from Python into frit. Each C parameter has a kind, and as_KIND makes its value from the
// next Python arguments; give_KIND makes the Python result. After a failure the as_ functions
// return zeros and the call is not made, so that they follow one another without checks.
#pragma once

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include <frit/frit.h>

typedef struct cursor {
    PyObject *const *next, *const *end;
} cursor;

typedef struct call {
    cursor arguments;
    bool failed;     // a Python exception is set
    int count;       // the length of the last list
    PyObject *first; // the first argument, which an in-place operation returns
    PyObject *kept;  // a list of what must outlive the call, or NULL

    // A parameter that frit fills in sets `finish`, which makes the result if the status is good.
    PyObject *(*finish)(struct call *c);
    union {
        struct {
            frit_tensor *at;
            int count;
        } results;
        char *text;
        bool truth;
        frit_device device;
        frit_function *function;
        frit_gradients *gradients;
        frit_file *file;
        struct DLManagedTensorVersioned *dlpack;
        struct DLManagedTensor *legacy_dlpack;
    } out;

    size_t room_used;
    _Alignas(16) char room[512]; // short lists need no allocation
} call;

static inline void call_begin(call *c, PyObject *const *arguments, Py_ssize_t count) {
    memset(c, 0, offsetof(call, room));
    c->arguments = (cursor){arguments, arguments + count};
    c->first = count ? arguments[0] : NULL;
}

// Whether every argument was converted. If not, an exception is set.
bool call_ready(call *c);

// object.c: what lives on the Python side.

typedef struct tensor_object {
    PyObject ob_base;
    frit_tensor handle;  // retained
    Py_ssize_t version;  // how often the handle has been made to name something else
    PyObject *signature; // the last that a guard has found it to have since then, or NULL
} tensor_object;

extern PyTypeObject tensor_base;
extern PyTypeObject *tensor_class; // frit.Tensor, which is written in Python
extern PyTypeObject *size_class;   // that of a size known only at run time
extern PyObject *error_classes;    // a dict from a status to its exception

static inline bool is_tensor(PyObject *o) { return PyObject_TypeCheck(o, &tensor_base); }
// Its handle or, while the thread traces a function of which it is an input, that of its stand-in.
frit_tensor handle_of(PyObject *o);
// Takes the thread's stand-ins, as a dict by the address of a tensor, or None. Gives the last ones.
PyObject *swap_stand_ins(PyObject *module, PyObject *by_address);
// Takes two tensors, and makes each name what the other did.
PyObject *swap_handles(PyObject *module, PyObject *arguments);
// A Python tensor, or None for the undefined one, or the exception of an error tensor.
PyObject *wrap_tensor(frit_tensor t);
PyObject *raise_status(frit_status status);

#define FUNCTION_CAPSULE "frit.function"
#define GRADIENTS_CAPSULE "frit.gradients"
#define FILE_CAPSULE "frit.file"
#define DLPACK_CAPSULE "dltensor_versioned"
#define LEGACY_DLPACK_CAPSULE "dltensor"

// addresses.c: memory that the caller keeps alive.

// Takes a tensor and an address, and gives a tensor like it over that memory.
PyObject *wrap_address(PyObject *module, PyObject *arguments);
// As frit_call_into(). Takes a function, its number of inputs, a tensor like each input and output,
// and a tuple with the address of each.
PyObject *call_at(PyObject *module, PyObject *const *arguments, Py_ssize_t count);

// guards.c: the check before a compiled call. This adds its functions, or returns -1.

int add_guards(PyObject *module);

// onnx.c: loading and calling ONNX models. This adds its functions, or returns -1.

int add_onnx(PyObject *module);

// arguments.c: plain values.

int64_t as_int64(call *c);
int64_t as_extent(call *c); // a size or a position, which may be known only at run time
uint64_t as_seed(call *c);
int as_int(call *c); // enumerations too
double as_real(call *c);
bool as_flag(call *c);
const char *as_string(call *c); // None is NULL
const char *as_path(call *c);
void *as_buffer(call *c);
frit_cuda_stream as_stream(call *c);
frit_device as_device(call *c);
frit_dims as_dims(call *c); // a sequence, one integer, or None for no dimensions

frit_tensor as_tensor(call *c);
frit_tensor as_operand(call *c);  // a tensor or a number
frit_tensor as_optional(call *c); // those, or None

frit_function *as_function(call *c);
frit_gradients *as_gradients(call *c);
frit_file *as_file(call *c);
// These two use the capsule up, so they must be a function's only argument.
struct DLManagedTensorVersioned *as_dlpack(call *c);
struct DLManagedTensor *as_legacy_dlpack(call *c);

// Lists. An item that is a struct is a tuple of its fields. `count` takes no argument.
const frit_tensor *as_tensors(call *c); // None is the undefined tensor
const int *as_ints(call *c);
const int64_t *as_extents(call *c);
const int64_t *as_optional_extents(call *c); // None is NULL
const char *const *as_strings(call *c);
const frit_named *as_nameds(call *c);
const frit_subscript *as_subscripts(call *c);
static inline int as_count(call *c) { return c->count; }

// Options take an argument for each field.
const frit_attention_options *as_attention_options(call *c);
frit_conv_options *as_conv_options(call *c);
const frit_conv_options *as_transposed_options(call *c); // those, and the output padding
frit_pool_options *as_pool_options(call *c);
const frit_pool_options *as_average_options(call *c); // those, and the divisor
const frit_embedding_options *as_embedding_options(call *c);
const frit_interpolate_options *as_interpolate_options(call *c);
const frit_class_loss_options *as_class_loss_options(call *c);
const frit_stft_options *as_stft_options(call *c);
const frit_backward_options *as_backward_options(call *c);
const frit_vmap_options *as_vmap_options(call *c);
const frit_export_options *as_export_options(call *c);
const frit_file_options *as_file_options(call *c);
const frit_save_options *as_save_options(call *c);
const frit_sgd_options *as_sgd_options(call *c);
const frit_adamw_options *as_adamw_options(call *c);

// Zeroed memory that lasts as long as the call, or NULL after a failure.
void *call_allocate(call *c, size_t bytes);

// results.c: parameters that frit fills in. Only the first takes an argument, its length.

frit_tensor *as_results(call *c);
char **as_new_text(call *c);
bool *as_new_flag(call *c);
frit_device *as_new_device(call *c);
frit_function **as_new_function(call *c);
frit_gradients **as_new_gradients(call *c);
frit_file **as_new_file(call *c);
struct DLManagedTensorVersioned **as_new_dlpack(call *c);
struct DLManagedTensor **as_new_legacy_dlpack(call *c);

// Return values.

PyObject *give_tensor(call *c, frit_tensor t);
PyObject *give_ranked(call *c, frit_ranked r);
PyObject *give_distinct(call *c, frit_distinct d);
PyObject *give_lu_factors(call *c, frit_lu_factors f);
PyObject *give_qr_factors(call *c, frit_qr_factors f);
PyObject *give_eigensystem(call *c, frit_eigensystem e);
PyObject *give_svd_factors(call *c, frit_svd_factors f);
PyObject *give_log_determinant(call *c, frit_log_determinant d);
PyObject *give_status(call *c, frit_status status);
PyObject *give_int(call *c, int64_t value);
PyObject *give_size(call *c, int64_t value); // negative after a failure
PyObject *give_extent(call *c, int64_t value);
PyObject *give_flag(call *c, bool value);
PyObject *give_string(call *c, const char *text); // NULL is None
PyObject *give_address(call *c, const void *address);
PyObject *give_dims(call *c, frit_dims dims);
PyObject *give_device(call *c, frit_device device);
PyObject *give_scope(call *c, frit_scope scope);
static inline frit_scope as_scope(call *c) { return (frit_scope){as_seed(c)}; }

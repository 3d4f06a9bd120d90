// From Python's values to frit's. Only types and ranges are checked here; frit checks the meaning.
#include "call.h"

static void reject(call *c, const char *expected, PyObject *given) {
    PyErr_Format(PyExc_TypeError, "expected %s, not %s", expected, Py_TYPE(given)->tp_name);
    c->failed = true;
}

static void note_exception(call *c) { c->failed |= PyErr_Occurred() != NULL; }

// The next argument, or NULL after a failure.
static PyObject *take(call *c) {
    if (!c->failed && c->arguments.next == c->arguments.end) {
        PyErr_SetString(PyExc_TypeError, "too few arguments");
        c->failed = true;
    }
    return c->failed ? NULL : *c->arguments.next++;
}

static bool skip_none(call *c) {
    bool none = c->arguments.next != c->arguments.end && *c->arguments.next == Py_None;
    c->arguments.next += none;
    return none;
}

bool call_ready(call *c) {
    if (!c->failed && c->arguments.next != c->arguments.end) {
        PyErr_SetString(PyExc_TypeError, "too many arguments");
        c->failed = true;
    }
    return !c->failed;
}

// Takes over a new reference, or NULL with an exception, and holds it until the call ends.
static PyObject *keep(call *c, PyObject *o) {
    if (o && !c->kept)
        c->kept = PyList_New(0);
    c->failed |= !o || !c->kept || PyList_Append(c->kept, o) < 0;
    Py_XDECREF(o);
    return c->failed ? NULL : o;
}

void *call_allocate(call *c, size_t bytes) {
    if (c->failed)
        return NULL;
    bytes = (bytes + 15) / 16 * 16;
    if (bytes <= sizeof c->room - c->room_used) {
        c->room_used += bytes;
        return memset(c->room + c->room_used - bytes, 0, bytes);
    }
    PyObject *block = keep(c, PyByteArray_FromStringAndSize(NULL, bytes));
    return block ? memset(PyByteArray_AS_STRING(block), 0, bytes) : NULL;
}

// Makes the items of the next argument the arguments, until the returned cursor is put back. A
// tuple holds them, since another thread may change a list while frit runs.
static cursor enter(call *c) {
    PyObject *items = take(c);
    if (items && !PyTuple_Check(items))
        items = keep(c, PySequence_Tuple(items));
    if (items && PyTuple_GET_SIZE(items) > INT_MAX)
        reject(c, "a shorter list", items);
    cursor outer = c->arguments;
    if (c->failed) {
        c->arguments.next = c->arguments.end;
    } else {
        PyObject **first = PySequence_Fast_ITEMS(items);
        c->arguments = (cursor){first, first + PyTuple_GET_SIZE(items)};
    }
    return outer;
}

static int remaining(const call *c) { return (int)(c->arguments.end - c->arguments.next); }

// Plain values.

int64_t as_int64(call *c) {
    PyObject *o = take(c);
    int64_t value = o ? PyLong_AsLongLong(o) : 0;
    note_exception(c);
    return value;
}

static int64_t code_of(call *c, PyObject *size) {
    PyObject *code = keep(c, PyObject_GetAttrString(size, "_code"));
    int64_t checked = code ? frit_size_add(PyLong_AsLongLong(code), 0) : 0;
    if (checked == FRIT_BAD_SIZE) // Its trace has ended.
        raise_status(FRIT_ERROR_ARGUMENT);
    note_exception(c);
    return checked;
}

int64_t as_extent(call *c) {
    bool is_dynamic = !c->failed && remaining(c) && Py_IS_TYPE(*c->arguments.next, size_class);
    return is_dynamic ? code_of(c, take(c)) : as_int64(c);
}

uint64_t as_seed(call *c) {
    PyObject *o = take(c);
    uint64_t value = o ? PyLong_AsUnsignedLongLongMask(o) : 0;
    note_exception(c);
    return value;
}

int as_int(call *c) {
    int64_t value = as_int64(c);
    if (value < INT_MIN || value > INT_MAX) {
        PyErr_Format(PyExc_OverflowError, "%lld does not fit in 32 bits", (long long)value);
        c->failed = true;
    }
    return (int)value;
}

double as_real(call *c) {
    PyObject *o = take(c);
    double value = o ? PyFloat_AsDouble(o) : 0;
    note_exception(c);
    return value;
}

bool as_flag(call *c) {
    PyObject *o = take(c);
    int value = o ? PyObject_IsTrue(o) : 0;
    note_exception(c);
    return value > 0;
}

const char *as_string(call *c) {
    const char *text = NULL;
    PyObject *o = take(c);
    c->failed |= o && !PyArg_Parse(o, "z", &text);
    return text;
}

const char *as_path(call *c) {
    PyObject *o = skip_none(c) ? NULL : take(c), *bytes = NULL;
    if (o)
        bytes = keep(c, PyUnicode_FSConverter(o, &bytes) ? bytes : NULL);
    return bytes ? PyBytes_AS_STRING(bytes) : NULL;
}

void *as_buffer(call *c) {
    PyObject *o = take(c), *view = o ? keep(c, PyMemoryView_FromObject(o)) : NULL;
    return view ? PyMemoryView_GET_BUFFER(view)->buf : NULL;
}

frit_cuda_stream as_stream(call *c) { return (frit_cuda_stream)(uintptr_t)as_seed(c); }

frit_device as_device(call *c) {
    frit_device_type type = as_int(c);
    return (frit_device){type, as_int(c)};
}

frit_dims as_dims(call *c) {
    frit_dims dims = {0};
    if (skip_none(c))
        return dims;
    if (remaining(c) && !PySequence_Check(*c->arguments.next))
        return (frit_dims){1, {as_extent(c)}};
    cursor outer = enter(c);
    dims.count = remaining(c); // frit refuses one that is too large
    for (int i = 0; i < dims.count && i < FRIT_MAX_RANK; i++)
        dims.at[i] = as_extent(c);
    c->arguments = outer;
    return dims;
}

// Tensors.

frit_tensor as_tensor(call *c) {
    PyObject *o = take(c);
    if (o && !is_tensor(o))
        reject(c, "a tensor", o);
    return o && !c->failed ? handle_of(o) : FRIT_UNDEFINED;
}

static bool is_number(PyObject *o) {
    return PyLong_Check(o) || PyFloat_Check(o) || PyComplex_Check(o);
}

frit_tensor as_operand(call *c) {
    PyObject *given = take(c), *o = given;
    if (!o || is_tensor(o))
        return o ? handle_of(o) : FRIT_UNDEFINED;
    if (Py_IS_TYPE(o, size_class))
        return frit_scalar_int(code_of(c, o));
    // A trace's stand-in for a float gives a tensor or a number.
    if (!is_number(o) && PyObject_HasAttrString((PyObject *)Py_TYPE(o), "_as_operand"))
        o = keep(c, PyObject_CallMethod(o, "_as_operand", NULL));
    // NumPy's scalars, unlike its arrays, are not sequences.
    else if (!is_number(o) && !PySequence_Check(o) && PyObject_HasAttrString(o, "item"))
        o = keep(c, PyObject_CallMethod(o, "item", NULL));
    if (o && is_tensor(o))
        return handle_of(o);
    if (o && !is_number(o))
        reject(c, "a tensor or a number", given);
    if (c->failed)
        return FRIT_UNDEFINED;
    if (PyComplex_Check(o))
        return frit_scalar_complex(PyComplex_RealAsDouble(o), PyComplex_ImagAsDouble(o));
    frit_tensor scalar = PyFloat_Check(o)  ? frit_scalar(PyFloat_AS_DOUBLE(o))
                         : PyBool_Check(o) ? frit_scalar_bool(o == Py_True)
                                           : frit_scalar_int(PyLong_AsLongLong(o));
    note_exception(c);
    return scalar;
}

frit_tensor as_optional(call *c) { return skip_none(c) ? FRIT_UNDEFINED : as_operand(c); }

// Capsules.

static void *as_capsule(call *c, const char *name, const char *name_once_used) {
    PyObject *o = take(c);
    void *pointer = o ? PyCapsule_GetPointer(o, name) : NULL;
    if (pointer && name_once_used)
        PyCapsule_SetName(o, name_once_used);
    note_exception(c);
    return pointer;
}

frit_function *as_function(call *c) { return as_capsule(c, FUNCTION_CAPSULE, NULL); }
frit_gradients *as_gradients(call *c) { return as_capsule(c, GRADIENTS_CAPSULE, NULL); }
frit_file *as_file(call *c) { return as_capsule(c, FILE_CAPSULE, NULL); }

struct DLManagedTensorVersioned *as_dlpack(call *c) {
    return as_capsule(c, DLPACK_CAPSULE, "used_" DLPACK_CAPSULE);
}

struct DLManagedTensor *as_legacy_dlpack(call *c) {
    return as_capsule(c, LEGACY_DLPACK_CAPSULE, "used_" LEGACY_DLPACK_CAPSULE);
}

// Lists.

static frit_tensor as_listed_tensor(call *c) {
    return skip_none(c) ? FRIT_UNDEFINED : as_tensor(c);
}

static frit_named as_named(call *c) {
    cursor outer = enter(c);
    frit_named named = {.name = as_string(c)};
    named.tensor = as_tensor(c);
    c->arguments = outer;
    return named;
}

static frit_subscript as_subscript(call *c) {
    cursor outer = enter(c);
    frit_subscript s = {.kind = as_int(c)};
    s.start = as_extent(c);
    s.stop = as_extent(c);
    s.step = as_int64(c);
    s.tensor = as_listed_tensor(c);
    c->arguments = outer;
    return s;
}

#define LIST_OF(as_item)                                                                           \
    cursor outer = enter(c);                                                                       \
    c->count = remaining(c);                                                                       \
    __typeof__(as_item(c)) *items = call_allocate(c, c->count * sizeof *items);                    \
    for (int i = 0; i < c->count && !c->failed; i++)                                               \
        items[i] = as_item(c);                                                                     \
    c->arguments = outer;                                                                          \
    return items

const frit_tensor *as_tensors(call *c) { LIST_OF(as_listed_tensor); }
const int *as_ints(call *c) { LIST_OF(as_int); }
const int64_t *as_extents(call *c) { LIST_OF(as_extent); }
const int64_t *as_optional_extents(call *c) { return skip_none(c) ? NULL : as_extents(c); }
const char *const *as_strings(call *c) { LIST_OF(as_string); }
const frit_named *as_nameds(call *c) { LIST_OF(as_named); }
const frit_subscript *as_subscripts(call *c) { LIST_OF(as_subscript); }

// Options.

#define OPTIONS(type)                                                                              \
    type *o = call_allocate(c, sizeof *o);                                                         \
    if (!o)                                                                                        \
    return NULL

const frit_attention_options *as_attention_options(call *c) {
    OPTIONS(frit_attention_options);
    o->attn_mask = as_listed_tensor(c);
    o->dropout_p = as_real(c);
    o->is_causal = as_flag(c);
    o->enable_gqa = as_flag(c);
    o->has_scale = !skip_none(c);
    o->scale = o->has_scale ? as_real(c) : 0;
    return o;
}

frit_conv_options *as_conv_options(call *c) {
    OPTIONS(frit_conv_options);
    o->stride = as_dims(c);
    o->padding = as_dims(c);
    o->dilation = as_dims(c);
    o->groups = as_int64(c);
    o->same = as_flag(c);
    return o;
}

frit_pool_options *as_pool_options(call *c) {
    OPTIONS(frit_pool_options);
    o->stride = as_dims(c);
    o->padding = as_dims(c);
    o->dilation = as_dims(c);
    o->ceil_mode = as_flag(c);
    o->exclude_padding = as_flag(c);
    return o;
}

const frit_conv_options *as_transposed_options(call *c) {
    frit_conv_options *o = as_conv_options(c);
    if (o)
        o->output_padding = as_dims(c);
    return o;
}

const frit_pool_options *as_average_options(call *c) {
    frit_pool_options *o = as_pool_options(c);
    if (o)
        o->divisor_override = as_int64(c);
    return o;
}

const frit_embedding_options *as_embedding_options(call *c) {
    OPTIONS(frit_embedding_options);
    o->has_padding_idx = !skip_none(c);
    o->padding_idx = o->has_padding_idx ? as_int64(c) : 0;
    o->scale_grad_by_freq = as_flag(c);
    return o;
}

const frit_interpolate_options *as_interpolate_options(call *c) {
    OPTIONS(frit_interpolate_options);
    o->size = as_dims(c);
    for (int i = 0; i < 3; i++)
        o->scale_factor[i] = as_real(c);
    o->mode = as_int(c);
    o->align_corners = as_flag(c);
    o->recompute_scale_factor = as_flag(c);
    o->antialias = as_flag(c);
    return o;
}

const frit_class_loss_options *as_class_loss_options(call *c) {
    OPTIONS(frit_class_loss_options);
    o->weight = as_listed_tensor(c);
    o->reduction = as_int(c);
    o->has_ignore_index = true;
    o->ignore_index = as_int64(c);
    o->label_smoothing = as_real(c);
    return o;
}

const frit_stft_options *as_stft_options(call *c) {
    OPTIONS(frit_stft_options);
    o->hop_length = as_extent(c);
    o->win_length = as_extent(c);
    o->window = as_listed_tensor(c);
    o->uncentered = as_flag(c);
    o->has_pad_mode = true;
    o->pad_mode = as_int(c);
    o->normalized = as_flag(c);
    o->sides = as_int(c);
    o->length = as_extent(c);
    o->return_complex = as_flag(c);
    return o;
}

const frit_backward_options *as_backward_options(call *c) {
    OPTIONS(frit_backward_options);
    o->seed = as_listed_tensor(c);
    o->retain_graph = as_flag(c);
    o->create_graph = as_flag(c);
    return o;
}

const frit_vmap_options *as_vmap_options(call *c) {
    OPTIONS(frit_vmap_options);
    o->in_dims = as_ints(c);
    o->out_dims = as_ints(c);
    o->randomness = as_int(c);
    return o;
}

const frit_export_options *as_export_options(call *c) {
    OPTIONS(frit_export_options);
    o->target = as_string(c);
    o->threads = as_int(c);
    o->batch = as_flag(c);
    o->batch_block = as_int(c);
    o->examples = skip_none(c) ? NULL : as_tensors(c);
    o->plain_weights = as_flag(c);
    o->casadi = as_flag(c);
    return o;
}

const frit_file_options *as_file_options(call *c) {
    OPTIONS(frit_file_options);
    o->mmap = as_flag(c);
    return o;
}

const frit_save_options *as_save_options(call *c) {
    OPTIONS(frit_save_options);
    o->metadata_keys = as_strings(c);
    o->metadata_values = as_strings(c);
    o->metadata_count = as_count(c);
    o->compress = as_flag(c);
    return o;
}

const frit_sgd_options *as_sgd_options(call *c) {
    OPTIONS(frit_sgd_options);
    o->momentum = as_real(c);
    o->weight_decay = as_real(c);
    o->nesterov = as_flag(c);
    return o;
}

const frit_adamw_options *as_adamw_options(call *c) {
    OPTIONS(frit_adamw_options);
    o->beta1 = as_real(c);
    o->beta2 = as_real(c);
    o->eps = as_real(c);
    o->weight_decay = as_real(c);
    return o;
}

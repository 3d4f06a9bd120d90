#include "inputs.h"

#include "report.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

// A bounded size is traced with this value if it can be, since 0 and 1 are special to broadcasting.
enum { TYPICAL_SIZE = 16 };

bool is_float(frit_dtype d) {
    return d == FRIT_F16 || d == FRIT_BF16 || d == FRIT_F32 || d == FRIT_F64;
}

static const char *input_list(const frit_onnx *model) {
    const char *list = "";
    const frit_onnx_port *port;
    for (int i = 0; (port = frit_onnx_input(model, i)); i++)
        list = printed("%s\n  %s  %s", list, shown(port->name), port_type(port));
    return printed("the model's inputs are:%s", list);
}

// NumPy saves f64 and i64 unless it is told otherwise, so another width of the same kind is taken.
static frit_tensor converted(frit_tensor t, const frit_onnx_port *port, const char *path) {
    frit_dtype from = frit_dtype_of(checked(t));
    if (!port->element || from == port->dtype)
        return t;
    frit_tensor result = frit_cast(t, port->dtype);
    bool fits = is_float(from) == is_float(port->dtype);
    if (fits && !is_float(from))
        require(frit_equal(frit_cast(result, FRIT_I64), frit_cast(t, FRIT_I64), &fits));
    if (!fits)
        give_up(EXIT_FAILURE, "%s holds %s, which does not fit the input %s, of %s", path,
                tensor_type(t), port->name, port_type(port));
    return checked(result);
}

static void give(const frit_onnx *model, frit_tensor *inputs, int i, const frit_file *file,
                 const char *name, const char *path) {
    const frit_onnx_port *port = frit_onnx_input(model, i);
    if (frit_defined(inputs[i]))
        give_up(EXIT_USAGE, "the input %s is given twice", port->name);
    inputs[i] = converted(frit_file_get(file, name), port, path);
}

// The input whose name and an equals sign start `word`, or -1. Names may have that sign too.
static int named_input(const frit_onnx *model, const char *word, const char **path) {
    int found = -1;
    const frit_onnx_port *port;
    for (int i = 0; (port = frit_onnx_input(model, i)); i++) {
        size_t length = strlen(port->name);
        if (strncmp(word, port->name, length) == 0 && word[length] == '=' && word + length >= *path)
            found = i, *path = word + length + 1;
    }
    if (found < 0 && strchr(word, '=') && access(word, F_OK) != 0)
        give_up(EXIT_USAGE, "\"%s\" names no input: %s", word, input_list(model));
    return found;
}

static void read_word(const frit_onnx *model, const char *word, frit_tensor *inputs) {
    const char *path = word;
    int count = frit_onnx_input_count(model), i = named_input(model, word, &path), taken = 0;
    frit_file *file;
    require(frit_file_open(path, NULL, &file));
    for (int j = 0; j < count; j++) {
        const char *name = frit_onnx_input(model, j)->name;
        if ((i < 0 || i == j) && frit_file_contains(file, name))
            give(model, inputs, j, file, name, path), taken++;
    }
    if (!taken && frit_file_count(file) != 1)
        give_up(EXIT_FAILURE, "%s has %d tensors, and none has the name of %s", path,
                frit_file_count(file), i < 0 ? printed("an input: %s", input_list(model)) : word);
    if (!taken && i < 0) {
        for (i = 0; i < count && frit_defined(inputs[i]);)
            i++;
        if (i == count)
            give_up(EXIT_USAGE, "no input is left for %s: %s", path, input_list(model));
    }
    if (!taken)
        give(model, inputs, i, file, frit_file_name(file, 0), path);
    frit_file_close(file);
}

frit_tensor *inputs_read(const request *r, const frit_onnx *model) {
    frit_tensor *inputs = allocate((size_t)frit_onnx_input_count(model), sizeof *inputs);
    for (int i = 0; i < r->inputs.count; i++)
        read_word(model, r->inputs.at[i], inputs);
    return inputs;
}

const char *axis_name(const frit_onnx_port *port, int axis) {
    return port->dim_names[axis] ? port->dim_names[axis] : printed("%s.%d", port->name, axis);
}

const dim_option *axis_option(const request *r, const frit_onnx_port *port, int axis) {
    for (int i = r->dim_count - 1; i >= 0 && port->shape.at[axis] < 0; i--)
        if (strcmp(r->dims[i].name, axis_name(port, axis)) == 0)
            return &r->dims[i];
    return NULL;
}

// Whether the model leaves a size of this name open. If a given input has it, sets `*size`.
static bool find_size(const frit_onnx *model, const frit_tensor *inputs, const char *name,
                      int64_t *size) {
    bool found = false;
    const frit_onnx_port *port;
    for (int i = 0; (port = frit_onnx_input(model, i)); i++)
        for (int axis = 0; axis < port->shape.count; axis++)
            if (port->shape.at[axis] < 0 && strcmp(axis_name(port, axis), name) == 0) {
                found = true;
                *size = axis < frit_dim(inputs[i]) ? frit_size(inputs[i], axis) : *size;
            }
    return found;
}

static void check_dim(const frit_onnx *model, const frit_tensor *inputs, const dim_option *dim) {
    int64_t size = dim->low;
    if (!find_size(model, inputs, dim->name, &size))
        give_up(EXIT_USAGE, "no input has an open size called \"%s\": %s", dim->name,
                input_list(model));
    if (size < dim->low || size > dim->high)
        give_up(EXIT_USAGE, "an input has %s = %lld, which --dim does not allow", dim->name,
                (long long)size);
}

static int64_t open_size(const request *r, const frit_onnx *model, const frit_tensor *inputs,
                         const frit_onnx_port *port, int axis) {
    const dim_option *dim = axis_option(r, port, axis);
    int64_t size = !dim                       ? 1
                   : dim->high < TYPICAL_SIZE ? dim->high
                   : dim->low > TYPICAL_SIZE  ? dim->low
                                              : TYPICAL_SIZE;
    find_size(model, inputs, axis_name(port, axis), &size);
    return size;
}

void inputs_make_up(const request *r, const frit_onnx *model, frit_tensor *inputs) {
    for (int i = 0; i < r->dim_count; i++)
        check_dim(model, inputs, &r->dims[i]);
    const frit_onnx_port *port;
    for (int i = 0; (port = frit_onnx_input(model, i)); i++) {
        if (frit_defined(inputs[i]))
            continue;
        if (!port->has_shape || !port->element || port->is_sequence)
            give_up(EXIT_FAILURE, "cannot make up the input %s, of %s%s", port->name,
                    port_type(port), port->is_sequence ? "" : ": give a file for it");
        frit_dims shape = port->shape;
        for (int axis = 0; axis < shape.count; axis++)
            if (shape.at[axis] < 0)
                shape.at[axis] = open_size(r, model, inputs, port, axis);
        inputs[i] = (is_float(port->dtype) ? frit_rand : frit_ones)(shape, port->dtype);
    }
    require(frit_realize_all(inputs, frit_onnx_input_count(model)));
}

void inputs_print(const frit_onnx *model, const frit_tensor *inputs) {
    for (int i = 0; i < frit_onnx_input_count(model); i++)
        printf("  %-28s %s\n", shown(frit_onnx_input(model, i)->name), tensor_type(inputs[i]));
}

frit_tensor *model_apply(frit_onnx *model, const frit_tensor *inputs,
                         const frit_onnx_options *options) {
    int count = frit_onnx_output_count(model);
    const frit_onnx_port *port;
    for (int i = 0; (port = frit_onnx_input(model, i)); i++)
        if (!frit_defined(inputs[i]) && !port->is_optional)
            give_up(EXIT_USAGE, "the input %s is missing: %s", port->name, input_list(model));
    frit_tensor *outputs = allocate((size_t)count, sizeof *outputs);
    require(frit_onnx_call(model, inputs, frit_onnx_input_count(model), outputs, count, options));
    require(frit_realize_all(outputs, count));
    return outputs;
}

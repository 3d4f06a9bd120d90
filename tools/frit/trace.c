#include "trace.h"

#include "inputs.h"
#include "report.h"

#include <stdlib.h>
#include <string.h>

typedef struct named_list {
    frit_named *at;
    int count;
} named_list;

typedef struct tracer {
    const request *request;
    frit_onnx *model;
    named_list inputs, outputs;
    frit_tensor *examples, *weights;
    int64_t *codes; // for each --dim with bounds, its dynamic size once it has one
} tracer;

static frit_tensor add_input(tracer *t, const char *name, frit_tensor like, frit_tensor example) {
    t->examples[t->inputs.count] = example;
    t->inputs.at[t->inputs.count] = (frit_named){name, frit_input(like)};
    return t->inputs.at[t->inputs.count++].tensor;
}

static void add_output(tracer *t, const char *name, frit_tensor output) {
    if (output.id)
        t->outputs.at[t->outputs.count++] = (frit_named){name, output};
}

static frit_tensor model_input(tracer *t, const frit_onnx_port *port, frit_tensor example) {
    frit_dims shape = frit_sizes(example);
    for (int axis = 0; axis < shape.count && axis < port->shape.count; axis++) {
        const dim_option *dim = axis_option(t->request, port, axis);
        if (!dim || dim->low == dim->high)
            continue;
        int64_t *code = &t->codes[dim - t->request->dims];
        *code = *code ? *code : frit_size_new(dim->name, dim->low, dim->high, shape.at[axis]);
        require(*code == FRIT_BAD_SIZE ? FRIT_ERROR_ARGUMENT : FRIT_OK);
        shape.at[axis] = *code;
    }
    return add_input(t, port->name, frit_empty(shape, frit_dtype_of(example)), example);
}

// What to differentiate by. A weight among them becomes an input.
static frit_tensor *chosen(tracer *t, word_list names) {
    frit_tensor *tensors = allocate((size_t)names.count, sizeof *tensors);
    for (int i = 0; i < names.count; i++) {
        for (int j = 0; j < t->inputs.count; j++)
            if (strcmp(t->inputs.at[j].name, names.at[i]) == 0)
                tensors[i] = t->inputs.at[j].tensor;
        int w = frit_onnx_weight_index(t->model, names.at[i]);
        if (!tensors[i].id && w < 0)
            give_up(EXIT_USAGE, "the model has no input or weight called \"%s\"", names.at[i]);
        if (!tensors[i].id) {
            frit_tensor own = frit_onnx_weight(t->model, w);
            frit_tensor like = frit_empty(frit_sizes(own), frit_dtype_of(own));
            tensors[i] = t->weights[w] = add_input(t, names.at[i], like, own);
        }
        if (!is_float(frit_dtype_of(checked(tensors[i]))))
            give_up(EXIT_USAGE, "%s does not hold floats, so it has no derivative", names.at[i]);
    }
    return tensors;
}

static frit_named differentiated(const tracer *t) {
    const char *name = t->request->of;
    for (const frit_named *y = t->outputs.at; y < t->outputs.at + t->outputs.count; y++)
        if ((!name || strcmp(y->name, name) == 0) && is_float(frit_dtype_of(y->tensor)))
            return *y;
    give_up(EXIT_USAGE, "the model has no output of floats%s",
            name ? printed(" called \"%s\"", name) : "");
}

// An output of several elements has a gradient only once each of them has a weight, its seed.
static frit_status add_gradients(tracer *t, frit_named y, const frit_tensor *by) {
    word_list names = t->request->gradient;
    frit_tensor seed =
        frit_numel(y.tensor) == 1
            ? frit_ones_like(y.tensor)
            : add_input(t, printed("%s_seed", y.name),
                        frit_empty(frit_sizes(y.tensor), frit_dtype_of(y.tensor)), FRIT_UNDEFINED);
    frit_tensor *gradients = allocate((size_t)names.count, sizeof *gradients);
    frit_status status = frit_vjp(&y.tensor, 1, by, names.count, &seed, gradients);
    for (int i = 0; i < names.count; i++)
        add_output(t, printed("%s_gradient", names.at[i]), gradients[i]);
    return status;
}

static frit_status add_jacobians(tracer *t, frit_named y, const frit_tensor *by) {
    word_list names = t->request->jacobian;
    int64_t columns = 0;
    for (int i = 0; i < names.count; i++)
        columns += frit_size_bound(frit_numel(by[i]));
    bool forward = columns <= frit_size_bound(frit_numel(y.tensor));
    frit_tensor *blocks = allocate((size_t)names.count, sizeof *blocks);
    frit_status status =
        (forward ? frit_jacfwd : frit_jacrev)(&y.tensor, 1, by, names.count, blocks);
    for (int i = 0; i < names.count; i++)
        add_output(t, printed("%s_jacobian", names.at[i]), blocks[i]);
    return status;
}

static frit_status record(tracer *t, const frit_tensor *examples) {
    const request *r = t->request;
    int input_count = frit_onnx_input_count(t->model), count = frit_onnx_output_count(t->model);
    frit_tensor *inputs = allocate((size_t)input_count, sizeof *inputs);
    for (int i = 0; i < input_count; i++)
        inputs[i] = model_input(t, frit_onnx_input(t->model, i), examples[i]);
    const frit_tensor *for_gradients = chosen(t, r->gradient);
    const frit_tensor *for_jacobians = chosen(t, r->jacobian);
    frit_tensor *outputs = allocate(2 * (size_t)count, sizeof *outputs), *shapes = outputs + count;
    frit_status status = frit_onnx_call(t->model, inputs, input_count, outputs, count,
                                        &(frit_onnx_options){t->weights, shapes, r->max_size});
    if (status != FRIT_OK)
        return status;
    for (int i = 0; i < count; i++)
        add_output(t, frit_onnx_output(t->model, i)->name, outputs[i]);
    for (int i = 0; i < count; i++)
        add_output(t, printed("%s_shape", frit_onnx_output(t->model, i)->name), shapes[i]);
    if (r->gradient.count)
        status = add_gradients(t, differentiated(t), for_gradients);
    if (r->jacobian.count && status == FRIT_OK)
        status = add_jacobians(t, differentiated(t), for_jacobians);
    return status;
}

// The seed's example has the shape of the output, which only running the model tells.
static void add_seed_example(tracer *t, const frit_tensor *inputs, const char *name) {
    const frit_tensor *outputs = model_apply(t->model, inputs, NULL);
    for (int i = 0; i < frit_onnx_output_count(t->model); i++)
        if (frit_onnx_output(t->model, i)->name == name)
            t->examples[t->inputs.count - 1] = checked(frit_rand_like(outputs[i]));
}

frit_status trace_model(const request *r, frit_onnx *model, const frit_tensor *inputs,
                        const frit_tensor *weights, traced *result) {
    int weight_count = frit_onnx_weight_count(model);
    size_t room = 1 + (size_t)frit_onnx_input_count(model) + r->gradient.count + r->jacobian.count +
                  2 * (size_t)frit_onnx_output_count(model);
    tracer t = {r,
                model,
                {allocate(room, sizeof(frit_named))},
                {allocate(room, sizeof(frit_named))},
                allocate(room, sizeof *t.examples),
                allocate((size_t)weight_count, sizeof *t.weights),
                allocate((size_t)r->dim_count, sizeof *t.codes)};
    for (int i = 0; weights && i < weight_count; i++)
        t.weights[i] = weights[i];
    *result = (traced){.examples = t.examples};
    frit_scope trace = frit_trace_begin();
    frit_status status = record(&t, inputs);
    if (status == FRIT_OK)
        status = frit_function_new(t.inputs.at, t.inputs.count, t.outputs.at, t.outputs.count,
                                   &result->function);
    bool lacks_seed = status == FRIT_OK && t.inputs.count && !t.examples[t.inputs.count - 1].id;
    const char *of = lacks_seed ? differentiated(&t).name : NULL;
    frit_scope_end(trace);
    for (int i = frit_onnx_input_count(model); i < t.inputs.count - lacks_seed; i++)
        t.examples[i] = frit_onnx_weight(model, frit_onnx_weight_index(model, t.inputs.at[i].name));
    if (lacks_seed && r->with_main)
        add_seed_example(&t, inputs, of);
    return status;
}

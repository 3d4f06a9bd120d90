// Calling a model: checking what it is given, and choosing between recording and running it.
#include "import/onnx/opened.h"

#include "base/text.h"

#include <stdlib.h>
#include <string.h>

typedef struct model_call {
    frit_onnx *model;
    const frit_onnx_list *inputs;
    frit_onnx_list *outputs;
    int input_count, output_count;
    frit_onnx_options options;
    bool needs_graph;
} model_call;

static const char *shape_text(arena *a, frit_dtype dtype, frit_dims shape,
                              const char *const *names) {
    text out = {a};
    text_printf(&out, "%s[", frit_dtype_name(dtype));
    for (int i = 0; i < shape.count; i++) {
        char *size = NULL;
        if (shape.at[i] >= 0 && frit_size_name(shape.at[i], &size) == FRIT_OK)
            arena_defer(a, free, size);
        text_printf(&out, "%s%s", i ? ", " : "", size ? size : names && names[i] ? names[i] : "?");
    }
    text_put(&out, "]");
    return text_string(&out);
}

static const item *checked_input(model_call *c, const onnx_step *s, const onnx_port *port,
                                 frit_tensor t) {
    const frit_onnx_port *wanted = &port->shown;
    frit_dims shape = shape_of(s, t);
    EXPECT(s, frit_defined(t), "the input \"%s\" is missing", wanted->name);
    bool fits = (!port->type || frit_dtype_of(t) == wanted->dtype) &&
                (!wanted->has_shape || shape.count == wanted->shape.count);
    for (int i = 0; fits && wanted->has_shape && i < shape.count; i++)
        fits = wanted->shape.at[i] < 0 || is_same(s, shape.at[i], wanted->shape.at[i]);
    EXPECT(s, fits, "the input \"%s\" must be %s, but is %s", wanted->name,
           wanted->has_shape ? shape_text(s->arena, port->type ? wanted->dtype : frit_dtype_of(t),
                                          wanted->shape, wanted->dim_names)
                             : frit_dtype_name(wanted->dtype),
           shape_text(s->arena, frit_dtype_of(t), shape, NULL));
    frit_device device = frit_device_of(t), own = c->model->device;
    if (device.type != own.type || device.index != own.index)
        arena_fail(s->arena, FRIT_ERROR_DEVICE,
                   "the input \"%s\" is not on the device that the model was opened on",
                   wanted->name);
    c->needs_graph |= frit_is_grad_enabled() && frit_requires_grad(t);
    return item_of(s, t, port->type);
}

static const item *input_item(model_call *c, const onnx_step *s, const onnx_port *port,
                              const frit_onnx_list *given) {
    if (given->count < 0 && port->shown.is_optional)
        return &absent_item;
    EXPECT(s, given->count >= 0 && (given->tensors || !given->count), "the input \"%s\" is missing",
           port->shown.name);
    EXPECT(s,
           given->is_sequence ? port->shown.is_sequence
                              : !port->shown.is_sequence && given->count == 1,
           "the input \"%s\" must be a %s", port->shown.name,
           port->shown.is_sequence ? "sequence" : "tensor");
    const item **members = NEW_ARRAY(s->arena, const item *, given->count);
    for (int i = 0; i < given->count; i++)
        members[i] = checked_input(c, s, port, given->tensors[i]);
    return given->is_sequence ? item_sequence(s, members, given->count) : members[0];
}

// Compiled segments have captured the model's own weights, so any others need a graph.
static void check_weights(model_call *c, const onnx_step *s) {
    for (int i = 0; c->options.weights && i < c->model->weights.count; i++) {
        const onnx_constant *own = c->model->weights.at[i];
        frit_tensor t = c->options.weights[i];
        if (!t.id)
            continue;
        frit_dims shape = shape_of(s, t);
        frit_dtype dtype = element_forms[own->type].dtype;
        EXPECT(s,
               frit_dtype_of(t) == dtype && shape.count == own->shape.count &&
                   memcmp(shape.at, own->shape.at, (size_t)shape.count * sizeof *shape.at) == 0,
               "the weight \"%s\" must be %s, but is %s", own->name,
               shape_text(s->arena, dtype, own->shape, NULL),
               shape_text(s->arena, frit_dtype_of(t), shape, NULL));
        c->needs_graph = c->needs_graph || !frit_is_alias_of(t, own->tensor) ||
                         !frit_is_contiguous(t) ||
                         (frit_is_grad_enabled() && frit_requires_grad(t));
    }
}

// `x` filled up to the bound of each size that is computed. If it has any, `*shape` gets its shape.
static const item *bounded(const onnx_step *s, const item *x, frit_tensor *shape) {
    const item *whole = x;
    for (int axis = 0; axis < x->shape.count; axis++) {
        int64_t size = x->shape.at[axis];
        if (!frit_size_is_computed(size))
            continue;
        frit_tensor t = frit_pad(frit_transpose(item_tensor(s, whole), axis, -1),
                                 FRIT_DIMS(0, minus(s, frit_size_bound(size), size)),
                                 FRIT_PAD_CONSTANT, FRIT_UNDEFINED);
        whole = item_of(s, frit_transpose(t, axis, -1), x->type);
    }
    if (whole != x) {
        *shape = frit_keep(
            frit_clone(item_tensor(s, item_of_sizes(s, FRIT_DIMS(x->shape.count), x->shape.at))));
        arena_require(s->arena, frit_check(*shape));
    }
    return whole;
}

// Each is a copy, since an output may be just a view of an input or of a weight.
static void fill_output(const onnx_step *s, const item *x, frit_onnx_list *output) {
    bool is_sequence = x->kind == ITEM_SEQUENCE;
    int count = is_sequence ? x->count : x->kind == ITEM_TENSOR;
    *output = (frit_onnx_list){calloc((size_t)count + 1, sizeof(frit_tensor)), x->kind ? count : -1,
                               is_sequence};
    if (!output->tensors)
        arena_require(s->arena, fail_memory());
    for (int i = 0; i < count; i++) {
        output->tensors[i] = frit_clone(item_tensor(s, is_sequence ? x->members[i] : x));
        arena_require(s->arena, frit_check(output->tensors[i]));
    }
}

static void run_call(arena *a, void *context) {
    model_call *c = context;
    onnx_replay *r = NEW(a, onnx_replay);
    r->arena = a;
    EXPECT(&(onnx_step){a}, c->model, "the model is NULL");
    const onnx_graph *g = &c->model->model.main.graph;
    onnx_frame *f = frame_new(r, &c->model->model.main, NULL);
    onnx_step s = frame_step(f);
    EXPECT(&s, c->input_count == g->inputs.count && c->output_count == g->outputs.count,
           "the model has %d inputs and %d outputs, but got %d and %d", g->inputs.count,
           g->outputs.count, c->input_count, c->output_count);
    EXPECT(&s, (c->inputs || !c->input_count) && (c->outputs || !c->output_count),
           "a list is NULL");
    EXPECT(&s, !c->options.shapes || frit_is_tracing(),
           "sizes are bounded only in a trace. If the model could not be traced, exporting it says "
           "why");
    EXPECT(&s, c->options.max_size >= 0 && c->options.max_size <= UINT32_MAX,
           "max_size must be from 0 to 2^32 - 1");
    r->computes_sizes = c->options.shapes;
    r->max_size = c->options.max_size;
    for (int i = 0; c->options.shapes && i < c->output_count; i++)
        c->options.shapes[i] = FRIT_UNDEFINED;
    arena_require(a, frit_set_device(c->model->device));
    for (int i = 0; i < c->input_count; i++)
        if (g->inputs.at[i].slot != NO_SLOT)
            f->slots[g->inputs.at[i].slot] = input_item(c, &s, &g->inputs.at[i], &c->inputs[i]);
    check_weights(c, &s);
    if (c->needs_graph || frit_is_tracing() || frit_is_in_body() || frit_is_eager()) {
        r->weights = c->options.weights;
        vec_each (n, &g->nodes)
            replay_node(f, *n);
    } else {
        run_in_segments(c->model->segments, f);
    }
    for (int i = 0; i < c->output_count; i++) {
        const item *x = frame_item(f, g->outputs.at[i].slot);
        fill_output(&s, r->computes_sizes ? bounded(&s, x, &c->options.shapes[i]) : x,
                    &c->outputs[i]);
    }
    for (int i = 0; i < c->output_count; i++)
        for (int k = 0; k < c->outputs[i].count; k++)
            arena_require(a, frit_check(frit_keep(c->outputs[i].tensors[k])));
}

static frit_status call_model(model_call *c, const frit_onnx_options *options) {
    c->options = options ? *options : (frit_onnx_options){0};
    for (int i = 0; c->outputs && i < c->output_count; i++)
        c->outputs[i] = (frit_onnx_list){0};
    arena a = {0};
    frit_scope scope = frit_scope_begin();
    frit_status status = arena_try(&a, run_call, c);
    char message[ERROR_CAPACITY] = "";
    if (status != FRIT_OK)
        strcpy(message, error_message());
    frit_status ended = frit_scope_end(scope);
    arena_free(&a);
    for (int i = 0; (status != FRIT_OK || ended != FRIT_OK) && c->outputs && i < c->output_count;
         i++) {
        free(c->outputs[i].tensors);
        c->outputs[i] = (frit_onnx_list){0};
    }
    return status == FRIT_OK ? ended : fail(status, "frit_onnx_call: %s", message);
}

frit_status frit_onnx_call_lists(frit_onnx *model, const frit_onnx_list *inputs, int input_count,
                                 frit_onnx_list *outputs, int output_count,
                                 const frit_onnx_options *options) {
    return call_model(&(model_call){model, inputs, outputs, input_count, output_count}, options);
}

static frit_status call_on_tensors(model_call *c, frit_onnx_list *lists, const frit_tensor *inputs,
                                   frit_tensor *outputs, const frit_onnx_options *options) {
    for (int i = 0; inputs && i < c->input_count; i++)
        lists[i] = (frit_onnx_list){(frit_tensor *)&inputs[i], inputs[i].id ? 1 : -1};
    c->inputs = inputs ? lists : NULL;
    c->outputs = outputs ? lists + c->input_count : NULL;
    TRY(call_model(c, options));
    frit_status status = FRIT_OK;
    for (int i = 0; i < c->output_count; i++) {
        outputs[i] = c->outputs[i].tensors[0];
        free(c->outputs[i].tensors);
        if (c->outputs[i].is_sequence)
            status =
                fail(FRIT_ERROR_ARGUMENT,
                     "frit_onnx_call: the output \"%s\" is a sequence: use frit_onnx_call_lists",
                     frit_onnx_output(c->model, i)->name);
    }
    return status;
}

frit_status frit_onnx_call(frit_onnx *model, const frit_tensor *inputs, int input_count,
                           frit_tensor *outputs, int output_count,
                           const frit_onnx_options *options) {
    if (input_count < 0 || output_count < 0)
        return fail(FRIT_ERROR_ARGUMENT, "%s: a count is negative", __func__);
    model_call c = {model, .input_count = input_count, .output_count = output_count};
    frit_onnx_list *lists = calloc((size_t)input_count + (size_t)output_count + 1, sizeof *lists);
    frit_status status =
        lists ? call_on_tensors(&c, lists, inputs, outputs, options) : fail_memory();
    free(lists);
    for (int i = 0; status != FRIT_OK && outputs && i < output_count; i++)
        outputs[i] = frit_error(status, error_message());
    return status;
}

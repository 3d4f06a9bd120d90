// Opening a model, and what it says about itself.
#include "import/onnx/opened.h"

#include "base/text.h"
#include "import/onnx/file/parse.h"

#include <stdlib.h>
#include <string.h>

// Which of the main graph's slots lead to an input that an operator must know, through nodes that
// can be computed while replaying.
static const bool *find_settings(arena *a, const onnx_function *main) {
    bool *is_setting = NEW_ARRAY(a, bool, main->slots.count);
    for (int i = main->graph.nodes.count - 1; i >= 0; i--) {
        const onnx_node *n = main->graph.nodes.at[i];
        bool passes_on = false;
        for (int k = 0; n->op && n->op->traits & FOLDS && k < n->output_names.count; k++)
            passes_on |= n->outputs[k] != NO_SLOT && is_setting[n->outputs[k]];
        for (int k = 0; n->op && k < n->input_names.count; k++)
            if (n->inputs[k] != NO_SLOT && (passes_on || (k < 32 && n->op->settings >> k & 1)))
                is_setting[n->inputs[k]] = true;
    }
    return is_setting;
}

// The main graph's constants have its first slots. Any other small constant is just known.
static void choose_weights(arena *a, frit_onnx *m) {
    const onnx_function *main = &m->model.main;
    const bool *is_setting = find_settings(a, main);
    int own = 0;
    vec_each (c, &main->graph.constants)
        own += *(*c)->name != 0;
    for (int slot = 0; slot < main->slots.count; slot++) {
        onnx_constant *c = main->slots.at[slot];
        if (c && c->known && (slot >= own || is_setting[slot]))
            frit_reset(&c->tensor);
        if (!c || !c->is_initializer || !c->tensor.id || slot >= own)
            continue;
        name_slot(a, &m->weights_by_name, c->name)->number = c->weight = m->weights.count;
        vec_push(a, &m->weights, c);
    }
}

static bool is_set(const onnx_node *n, const char *attribute) {
    vec_each (found, &n->attributes)
        if (strcmp(found->name, attribute) == 0)
            return found->ints.count && found->ints.at[0];
    return false;
}

// The axis along which `n` reads the matrix that is its input `k`, or -1.
static int inner_axis_in(const onnx_node *n, int k) {
    if (k < 2 && (strcmp(n->type, "MatMul") == 0 || strcmp(n->type, "Gemm") == 0))
        return (k == 0) != is_set(n, k ? "transB" : "transA");
    return k == 0 && strcmp(n->type, "Gather") == 0 && !is_set(n, "axis") ? 1 : -1;
}

static void find_inner_axes(const frit_onnx *m) {
    const onnx_function *main = &m->model.main;
    vec_each (c, &m->weights)
        (*c)->inner_axis = -1;
    vec_each (n, &main->graph.nodes)
        for (int k = 0; k < (*n)->input_names.count; k++) {
            onnx_constant *c = (*n)->inputs[k] == NO_SLOT ? NULL : main->slots.at[(*n)->inputs[k]];
            if (c && c->shape.count == 2 && c->inner_axis < 0)
                c->inner_axis = inner_axis_in(*n, k);
        }
}

typedef struct opening {
    frit_onnx *model;
    const char *path; // or else these two
    wire bytes;
    model_folder folder;
    arena mapping;
} opening;

static void read_model(arena *a, void *context) {
    opening *o = context;
    frit_onnx *m = o->model;
    o->bytes.arena = a;
    model_parse(&m->model, o->bytes, &o->folder);
    m->operators = model_link(a, &m->model);
    choose_weights(a, m);
    find_inner_axes(m);
    m->segments = segment_cache_new(a, &m->model.main);
}

static void map_model(arena *a, void *context) {
    opening *o = context;
    const char *slash = strrchr(o->path, '/');
    o->folder.path = slash ? arena_printf(a, "%.*s", (int)(slash - o->path), o->path) : ".";
    o->bytes = map_file(a, o->path, "the file");
}

static frit_status open_model(opening *o, const char *caller, frit_onnx **result) {
    if (result)
        *result = NULL;
    if (!result || (!o->path && !o->bytes.at))
        return fail(FRIT_ERROR_ARGUMENT, "%s: the model or the place for it is NULL", caller);
    frit_onnx *m = o->model = calloc(1, sizeof *m);
    if (!m)
        return fail_memory();
    frit_scope scope = frit_scope_begin();
    m->device = frit_get_device();
    frit_status status = frit_is_tracing() || frit_is_in_body()
                             ? fail(FRIT_ERROR_ARGUMENT, "open a model before tracing what uses it")
                         : o->path ? arena_try(&o->mapping, map_model, o)
                                   : FRIT_OK;
    status = status == FRIT_OK ? arena_try(&m->arena, read_model, o) : status;
    arena_free(&o->mapping);
    frit_status ended = frit_scope_end(scope);
    status = status == FRIT_OK ? ended : status;
    if (status != FRIT_OK) {
        frit_onnx_close(m);
        return fail(status, "%s: %s%s%s", caller, o->path ? o->path : "", o->path ? ": " : "",
                    error_message());
    }
    *result = m;
    return FRIT_OK;
}

frit_status frit_onnx_open(const char *path, frit_onnx **model) {
    return open_model(&(opening){.path = path}, __func__, model);
}

frit_status frit_onnx_open_bytes(const void *bytes, size_t length, const char *directory,
                                 frit_onnx **model) {
    wire file = {NULL, bytes, bytes ? (const uint8_t *)bytes + length : NULL};
    return open_model(&(opening){.bytes = file, .folder = {directory}}, __func__, model);
}

void frit_onnx_close(frit_onnx *model) {
    if (model)
        arena_free(&model->arena);
    free(model);
}

static bool is_among(int index, int count) { return index >= 0 && index < count; }

int frit_onnx_input_count(const frit_onnx *m) { return m ? m->model.main.graph.inputs.count : 0; }
int frit_onnx_output_count(const frit_onnx *m) { return m ? m->model.main.graph.outputs.count : 0; }
int frit_onnx_weight_count(const frit_onnx *m) { return m ? m->weights.count : 0; }
int frit_onnx_opset(const frit_onnx *m) { return m ? m->model.main.opset : 0; }

const frit_onnx_port *frit_onnx_input(const frit_onnx *m, int index) {
    return is_among(index, frit_onnx_input_count(m)) ? &m->model.main.graph.inputs.at[index].shown
                                                     : NULL;
}

const frit_onnx_port *frit_onnx_output(const frit_onnx *m, int index) {
    return is_among(index, frit_onnx_output_count(m)) ? &m->model.main.graph.outputs.at[index].shown
                                                      : NULL;
}

const char *frit_onnx_weight_name(const frit_onnx *m, int index) {
    return is_among(index, frit_onnx_weight_count(m)) ? m->weights.at[index]->name : NULL;
}

int frit_onnx_weight_index(const frit_onnx *m, const char *name) {
    const map_value *found = m && name ? name_find(&m->weights_by_name, name) : NULL;
    return found ? (int)found->number : -1;
}

frit_tensor frit_onnx_weight(const frit_onnx *m, int index) {
    if (is_among(index, frit_onnx_weight_count(m)))
        return frit_detach(m->weights.at[index]->tensor);
    fail(FRIT_ERROR_INDEX, "%s: the model has no weight %d", __func__, index);
    return frit_error(FRIT_ERROR_INDEX, error_message());
}

int frit_onnx_weight_inner_axis(const frit_onnx *m, int index) {
    return is_among(index, frit_onnx_weight_count(m)) ? m->weights.at[index]->inner_axis : -1;
}

const char *frit_onnx_operator_name(const frit_onnx *m, int index) {
    return m && is_among(index, m->operators.count) ? m->operators.at[index].name : NULL;
}

int frit_onnx_operator_uses(const frit_onnx *m, int index) {
    return m && is_among(index, m->operators.count) ? m->operators.at[index].count : 0;
}

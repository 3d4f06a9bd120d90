// frit export.
#include "inputs.h"
#include "report.h"
#include "trace.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

enum { BLOCK = 32 }; // the elements that share a scale, in the formats of frit_quantize

static const char *name_from_path(const char *path) {
    const char *slash = strrchr(path, '/'), *stem = slash ? slash + 1 : path;
    const char *dot = strrchr(stem, '.');
    int length = dot ? (int)(dot - stem) : (int)strlen(stem);
    char *name = printed("%s%.*s", isalpha((unsigned char)*stem) ? "" : "model_", length, stem);
    for (char *c = name; *c; c++)
        *c = isalnum((unsigned char)*c) ? *c : '_';
    return name;
}

// An export that took only a size that nobody chose would be a surprise.
static void require_sizes(const request *r, const frit_onnx *model, const frit_tensor *inputs) {
    const frit_onnx_port *port;
    for (int i = 0; (port = frit_onnx_input(model, i)); i++)
        for (int axis = 0; axis < port->shape.count; axis++)
            if (port->shape.at[axis] < 0 && !axis_option(r, port, axis) && !frit_defined(inputs[i]))
                give_up(EXIT_USAGE, "the input %s is %s: give --dim %s=SIZE, or bounds as LOW:HIGH",
                        port->name, port_type(port), axis_name(port, axis));
}

static double relative_error(frit_tensor actual, frit_tensor expected) {
    expected = frit_cast(expected, FRIT_F64);
    frit_tensor difference = frit_sub(frit_cast(actual, FRIT_F64), expected);
    frit_tensor distance = frit_sum(frit_square(difference), FRIT_NO_DIMS, false);
    frit_tensor norm = frit_sum(frit_square(expected), FRIT_NO_DIMS, false);
    double error, squares;
    require(frit_item(distance, &squares));
    require(frit_item(frit_sqrt(frit_div(distance, norm)), &error));
    return squares == 0 ? 0 : error;
}

static void print_errors(frit_onnx *model, const frit_tensor *inputs, const frit_tensor *weights) {
    frit_tensor random = frit_get_rng_state();
    const frit_tensor *exact = model_apply(model, inputs, NULL);
    require(frit_set_rng_state(random));
    const frit_tensor *rounded = model_apply(model, inputs, &(frit_onnx_options){weights});
    for (int i = 0; i < frit_onnx_output_count(model); i++) {
        const char *type = tensor_type(exact[i]), *other = tensor_type(rounded[i]);
        printf("  %-28s %s\n", shown(frit_onnx_output(model, i)->name),
               strcmp(type, other) != 0 ? printed("%s, where it was %s", other, type)
               : frit_defined(exact[i]) ? printed("%.2g", relative_error(rounded[i], exact[i]))
                                        : "absent");
    }
}

// Blocks run along the axis that a product sums over, since its kernels decode them in that order.
static frit_tensor *quantised_weights(const request *r, frit_onnx *model,
                                      const frit_tensor *inputs) {
    int count = frit_onnx_weight_count(model), rounded = 0;
    int64_t elements = 0, all = 0;
    frit_tensor *weights = allocate((size_t)count, sizeof *weights);
    checked(frit_quantize(frit_zeros(FRIT_DIMS(1, BLOCK), FRIT_F32), r->quantize));
    for (int i = 0; i < count; i++) {
        frit_tensor weight = checked(frit_onnx_weight(model, i));
        int axis = frit_onnx_weight_inner_axis(model, i);
        all += frit_numel(weight);
        if (axis < 0 || frit_dtype_of(weight) != FRIT_F32 || frit_size(weight, axis) % BLOCK)
            continue;
        frit_tensor packed = frit_quantize(frit_transpose(weight, axis, 1), r->quantize);
        weights[i] = checked(frit_transpose(packed, axis, 1));
        elements += frit_numel(weight);
        rounded++;
    }
    if (!rounded)
        give_up(EXIT_FAILURE, "the model has no f32 matrix whose inner size is a multiple of %d",
                BLOCK);
    printf("Rounded %d matrices, with %.1f%% of the weights' elements, to %s.\n"
           "On %s inputs, each output's error relative to its norm is:\n",
           rounded, 100.0 * (double)elements / (double)all, r->quantize,
           r->inputs.count ? "the given" : "made-up");
    print_errors(model, inputs, weights);
    return weights;
}

void command_export(const request *r, frit_onnx *model) {
    const char *name = r->name ? r->name : name_from_path(r->model_path);
    const char *folder = r->output ? r->output : ".";
    frit_tensor *inputs = inputs_read(r, model);
    require_sizes(r, model, inputs);
    inputs_make_up(r, model, inputs);
    const frit_tensor *weights = r->quantize ? quantised_weights(r, model, inputs) : NULL;
    progress("Tracing the model");
    traced t;
    require(trace_model(r, model, inputs, weights, &t));
    progress("Planning and writing its kernels");
    frit_export_options options = {.target = r->target,
                                   .threads = (int)r->threads,
                                   .examples = r->with_main ? t.examples : NULL,
                                   .casadi = r->for_casadi};
    require(frit_export(t.function, name, folder, &options));
    printf("Exported %s() to %s. %s.h describes its arguments.\n", name, shown(folder), name);
    if (r->for_casadi)
        printf("To build it, in that folder: cc -O2 -shared -fPIC %s.c -o %s.so -lm\n", name, name);
    if (r->with_main)
        printf("To check it, in that folder: cc -O2 -fopenmp %s_main.c %s.c -lm && ./a.out\n", name,
               name);
}

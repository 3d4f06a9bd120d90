// frit inspect.
#include "inputs.h"
#include "report.h"
#include "trace.h"

#include <string.h>

static void print_ports(const char *title, const frit_onnx *model,
                        const frit_onnx_port *(*port_at)(const frit_onnx *, int)) {
    printf("\n%s\n", title);
    const frit_onnx_port *port;
    for (int i = 0; (port = port_at(model, i)); i++)
        printf("  %-28s %s\n", shown(port->name), port_type(port));
}

static void print_weights(const frit_onnx *model) {
    int64_t elements = 0, bytes = 0;
    for (int i = 0; i < frit_onnx_weight_count(model); i++) {
        frit_tensor weight = checked(frit_onnx_weight(model, i));
        elements += frit_numel(weight);
        bytes += frit_numel(weight) * frit_element_size(weight);
    }
    printf("\nMemory\n  %-28s %s, for %lld elements in %d tensors\n", "weights", byte_count(bytes),
           (long long)elements, frit_onnx_weight_count(model));
}

static bool can_make_up(const frit_onnx *model, const frit_tensor *inputs) {
    const frit_onnx_port *port;
    for (int i = 0; (port = frit_onnx_input(model, i)); i++)
        if (!frit_defined(inputs[i]) && (!port->has_shape || !port->element || port->is_sequence))
            return false;
    return true;
}

// The memory of a call is that of its plan, so nothing has to be compiled or run.
static void print_plan(const request *r, frit_onnx *model) {
    frit_tensor *inputs = inputs_read(r, model);
    if (!can_make_up(model, inputs)) {
        printf("  %-28s unknown without a file for each input\n", "a call");
        return;
    }
    inputs_make_up(r, model, inputs);
    fflush(stdout);
    traced t;
    char *plan;
    if (trace_model(r, model, inputs, NULL, &t) != FRIT_OK ||
        frit_function_explain(t.function, FRIT_EXPLAIN_TEXT, &plan) != FRIT_OK) {
        printf("  %-28s unknown: %s\n", "a call", shown(last_failure()));
        return;
    }
    printf("  %-28s %.*s\n\nThat is for these inputs:\n", "a call", (int)strcspn(plan, "\n"), plan);
    inputs_print(model, inputs);
}

void command_inspect(const request *r, frit_onnx *model) {
    printf("%s, of opset %d\n", shown(r->model_path), frit_onnx_opset(model));
    print_ports("Inputs", model, frit_onnx_input);
    print_ports("Outputs", model, frit_onnx_output);
    puts("\nOperators");
    const char *name;
    for (int i = 0; (name = frit_onnx_operator_name(model, i)); i++)
        printf("  %-28s %d\n", shown(name), frit_onnx_operator_uses(model, i));
    print_weights(model);
    print_plan(r, model);
}

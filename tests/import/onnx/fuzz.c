// libFuzzer's entry for the ONNX reader: see scripts/fuzz. Whatever opens is also replayed, in a
// trace, so that every operator sees the file's attributes and shapes and nothing has to be run.
#include <frit/frit.h>
#include <stdlib.h>

enum { MOST_PORTS = 16 };

static frit_tensor input_for(const frit_onnx_port *port) {
    frit_dims shape = port->shape;
    for (int i = 0; i < shape.count; i++)
        shape.at[i] = shape.at[i] < 0 ? 2 : shape.at[i];
    return frit_input(frit_empty(shape, port->element ? port->dtype : FRIT_F32));
}

static void replay(frit_onnx *model) {
    int given = frit_onnx_input_count(model), wanted = frit_onnx_output_count(model);
    if (given > MOST_PORTS || wanted > MOST_PORTS)
        return;
    frit_tensor tensors[MOST_PORTS];
    frit_onnx_list inputs[MOST_PORTS], outputs[MOST_PORTS];
    frit_scope trace = frit_trace_begin();
    for (int i = 0; i < given; i++) {
        tensors[i] = input_for(frit_onnx_input(model, i));
        inputs[i] = (frit_onnx_list){&tensors[i], 1, frit_onnx_input(model, i)->is_sequence};
    }
    frit_onnx_call_lists(model, inputs, given, outputs, wanted, NULL);
    for (int i = 0; i < wanted; i++)
        free(outputs[i].tensors);
    frit_scope_end(trace);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length);

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length) {
    frit_onnx *model;
    frit_scope scope = frit_scope_begin();
    frit_set_device((frit_device){FRIT_REFERENCE});
    frit_status status = frit_onnx_open_bytes(bytes, length, ".", &model);
    if (status == FRIT_OK)
        replay(model);
    frit_onnx_close(model);
    frit_scope_end(scope);
    if (status == FRIT_ERROR_INTERNAL)
        abort();
    return 0;
}

// Exports the network that train-mlp saved, as a function from a picture to its class.
#include <frit/frit.h>
#include <stdio.h>

enum { PIXELS = 28 * 28, HIDDEN = 256, CLASSES = 10 };

static frit_status export_network(const frit_safetensors *file, const char *directory) {
    frit_tensor w1 = frit_safetensors_expect(file, "fc1.weight", FRIT_DIMS(HIDDEN, PIXELS));
    frit_tensor b1 = frit_safetensors_expect(file, "fc1.bias", FRIT_DIMS(HIDDEN));
    frit_tensor w2 = frit_safetensors_expect(file, "fc2.weight", FRIT_DIMS(CLASSES, HIDDEN));
    frit_tensor b2 = frit_safetensors_expect(file, "fc2.bias", FRIT_DIMS(CLASSES));

    frit_scope trace = frit_trace_begin();
    frit_named picture = {"picture", frit_input(frit_zeros(FRIT_DIMS(PIXELS), FRIT_U8))};
    frit_tensor pixels = frit_mul(frit_cast(picture.tensor, FRIT_F32), frit_scalar(1.0 / 255));
    frit_tensor logits = frit_linear(frit_relu(frit_linear(pixels, w1, b1)), w2, b2);
    frit_named outputs[] = {{"label", frit_argmax(logits, FRIT_NO_DIMS, false)},
                            {"chances", frit_softmax(logits, 0)}};
    frit_function *function = NULL;
    frit_status status = frit_compile(&picture, 1, outputs, 2, &function);
    frit_scope_end(trace);

    if (status == FRIT_OK)
        status = frit_export(function, "fashion", directory, NULL);
    frit_function_free(function);
    return status;
}

int main(int argc, char **argv) {
    if (argc != 3) {
        fprintf(stderr, "usage: %s DIRECTORY NETWORK.safetensors\n", argv[0]);
        return 2;
    }
    frit_scope scope = frit_scope_begin();
    frit_safetensors *file = NULL;
    frit_status status = frit_safetensors_open(argv[2], &file);
    if (status == FRIT_OK)
        status = export_network(file, argv[1]);
    if (status != FRIT_OK)
        fprintf(stderr, "%s\n", frit_last_error());
    frit_safetensors_close(file);
    frit_scope_end(scope);
    return status != FRIT_OK;
}

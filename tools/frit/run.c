// frit run.
#include "inputs.h"
#include "report.h"

#include <stdlib.h>
#include <string.h>

static void check_destination(const char *path, int outputs) {
    require(frit_check_save_extension(path));
    const char *extension = strrchr(path, '.');
    if (extension && strcmp(extension, ".npy") == 0 && outputs != 1)
        give_up(EXIT_USAGE, "a .npy file cannot hold the model's %d outputs: use .npz", outputs);
}

void command_run(const request *r, frit_onnx *model) {
    int count = frit_onnx_output_count(model), present = 0;
    if (r->output)
        check_destination(r->output, count);
    const frit_tensor *outputs = model_apply(model, inputs_read(r, model), NULL);
    frit_named *named = allocate((size_t)count, sizeof *named);
    for (int i = 0; i < count; i++)
        if (frit_defined(outputs[i]))
            named[present++] = (frit_named){frit_onnx_output(model, i)->name, outputs[i]};
    if (r->output)
        require(frit_save(r->output, named, present, NULL));
    for (int i = 0; i < present; i++) {
        printf("%s  %s\n", shown(named[i].name), tensor_type(named[i].tensor));
        if (!r->output)
            require(frit_print(named[i].tensor, stdout));
    }
}

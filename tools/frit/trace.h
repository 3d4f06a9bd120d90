// A model as a function that can be exported: with bounded sizes, and with derivatives.
#pragma once

#include "command.h"

// The function takes the model's inputs, then the weights that it is differentiated by, then a seed
// if a gradient needs one. It gives the model's outputs, then the true shape of each whose size
// depends on the data, then the gradients and the Jacobians.
typedef struct traced {
    frit_function *function;
    frit_tensor *examples; // one for each of its inputs
} traced;

// `weights` is as in frit_onnx_options. A mistake on the command line ends the process.
frit_status trace_model(const request *r, frit_onnx *model, const frit_tensor *inputs,
                        const frit_tensor *weights, traced *result);

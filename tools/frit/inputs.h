// A model's inputs: read from the files that the command line names, or made up.
#pragma once

#include "command.h"

// A tensor for each input, or the undefined one where no file gives it.
frit_tensor *inputs_read(const request *r, const frit_onnx *model);

// What --dim calls an axis that the model leaves open: its name there, or else INPUT.AXIS.
const char *axis_name(const frit_onnx_port *port, int axis);
// The option for that axis, or NULL.
const dim_option *axis_option(const request *r, const frit_onnx_port *port, int axis);

// Fills in the inputs that are missing. Floats are random and the rest are ones, which suit both
// indices and masks. An open size comes from another input or from --dim, or else is 1.
void inputs_make_up(const request *r, const frit_onnx *model, frit_tensor *inputs);

// Prints a line for each input.
void inputs_print(const frit_onnx *model, const frit_tensor *inputs);

// The realized outputs.
frit_tensor *model_apply(frit_onnx *model, const frit_tensor *inputs,
                         const frit_onnx_options *options);

bool is_float(frit_dtype dtype);

// From names to slots.
#pragma once

#include "import/onnx/file/model.h"

// Gives each value of the function a slot, and puts the nodes of each of its graphs in order. Fails
// for a name that is not defined or is defined twice, and for a cycle.
void function_resolve(arena *a, onnx_function *f);

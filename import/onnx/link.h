// Finding what carries out each node.
#pragma once

#include "import/onnx/file/model.h"

typedef struct operator_use {
    const char *name;
    const struct onnx_operator *op; // NULL if frit lacks it
    const char *first_node;
    int count;
} operator_use;

typedef VEC(operator_use) operator_use_vec;

// Resolves the main graph and each function that it reaches, and returns the operators that they
// use. Fails with a list of all that frit lacks.
operator_use_vec model_link(arena *a, onnx_model *model);

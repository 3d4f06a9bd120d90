// A model as it is held in memory. Every name of a value becomes a *slot*: a position in the frame
// of the main graph or of a function. The graphs inside their nodes share that frame.
#pragma once

#include "import/onnx/file/element.h"
#include "import/onnx/file/wire.h"

#include <frit/onnx.h>

enum {
    NEWEST_OPSET = 29,
    DEEPEST_NESTING = 32, // of graphs and functions
    MOST_NODES = 1 << 20, // once every function is written out
    // The most elements of a tensor that is computed on while replaying. The pads of a tensor of
    // the highest rank fit.
    MOST_KNOWN = 32,
    NO_SLOT = -1,
};

// An element that is known while replaying.
typedef struct number {
    int64_t whole; // an integer, or with `is_size` the code of a dynamic size
    double real;   // a float, unless `is_size`
    bool is_size;
} number;

typedef struct onnx_constant {
    const char *name;
    element type;
    frit_dims shape;
    const number *known; // NULL if there are too many elements
    frit_tensor tensor;  // retained; undefined for one that is known and cannot be a weight
    bool is_initializer;
    int weight;     // its index among the weights, or -1
    int inner_axis; // of a weight: see frit_onnx_weight_inner_axis
} onnx_constant;

typedef struct onnx_attribute {
    const char *name;
    const char *reference; // the attribute of the function's caller that it stands for, or NULL
    // One number or string is a list of one.
    int64_vec ints;
    VEC(double) reals;
    VEC(const char *) strings;
    onnx_constant *tensor;
    struct onnx_graph *graph;
} onnx_attribute;

typedef VEC(onnx_attribute) attribute_vec;
typedef VEC(const char *) name_vec;

typedef struct onnx_node {
    const char *name;
    const char *type; // with its domain in front, unless that is the standard one
    const char *overload;
    name_vec input_names, output_names;
    attribute_vec attributes;

    int *inputs, *outputs; // slots
    int_vec needs;         // the slots of its own graph that it or its graphs read
    // One of these two carries it out.
    const struct onnx_operator *op;
    struct onnx_function *function;
} onnx_node;

typedef struct onnx_port {
    frit_onnx_port shown;
    element type;
    const char *unsupported; // the kind of value, if frit has nothing for it
    int slot;
} onnx_port;

typedef VEC(onnx_port) port_vec;

typedef struct onnx_graph {
    VEC(onnx_node *) nodes; // once resolved, each comes after those that it reads
    VEC(onnx_constant *) constants;
    port_vec inputs, outputs;
} onnx_graph;

// The main graph is one too.
typedef struct onnx_function {
    const char *type, *overload;
    int opset;
    onnx_graph graph;
    attribute_vec defaults;
    VEC(onnx_constant *) slots; // what each holds from the start, or NULL
} onnx_function;

typedef struct onnx_model {
    onnx_function main;
    VEC(onnx_function *) functions;
} onnx_model;

// A compiled function: the graph of a trace, the program that runs it, and where each parameter
// comes from. Calls change only what it knows of its weights, and they do so under the lock.
#pragma once

#include "ir/graph/size.h"
#include "runtime/program/program.h"
#include "tensor/compiled/weights.h"

#include <frit/function.h>

typedef struct function_param {
    enum {
        PARAM_INPUT,
        PARAM_CAPTURED, // the whole of a storage, read on each call
        PARAM_SEED,     // these two are by-value i64, and there only if `draws` is not 0
        PARAM_COUNTER,
        PARAM_SIZE, // a by-value i64
    } role;
    const char *name;     // the user's, or "captured0", "seed", "counter"
    tensor captured;      // counted
    bool is_variable;     // an input that was one in the trace
    trace_use use;        // its variables are held
    int dim, input, axis; // which dynamic size it is, and where an input shows it
} function_param;

struct frit_function {
    arena arena;
    device device;
    size_policy sizes;
    // Its parameters are the inputs and then the rest. Its outputs are the results and then the
    // new value of each parameter that is state.
    const graph *graph;
    int input_count, output_count;
    function_param *params;
    const char **output_names;
    const int *replaces; // for each output of the graph, the parameter that it updates, or -1
    uint64_t draws;      // how far a call moves the random counter
    bool differentiable; // a result or a written input has history from a variable
    // Those of the parameters and then of the outputs. Where they have dynamic sizes, the graph's
    // are padded.
    const type *types;
    const bool *is_complex; // for each input and then each result: whether its type is of pairs
    const size_table *dims; // NULL if there are none
    program *program;       // NULL until it is needed, if the function is from frit_function_new
    weight_list weights;
    kept_values kept;
};

// Gives the function its program if it has none, inside an operation.
void function_compile(frit_function *f);

// Gives it another, for what its weights are now.
void function_replan(frit_function *f);

// Copies the present value of a captured parameter to host memory, inside an operation.
void function_read_captured(const frit_function *f, int param, void *data);

// The frit command. It is an ordinary user of the public API. Any failure ends the process, with a
// message, so nothing here frees what it allocates.
#pragma once

#include <frit/frit.h>

enum { EXIT_USAGE = 2 };

// A size that --dim names. It is fixed if `low` and `high` are equal.
typedef struct dim_option {
    const char *name;
    int64_t low, high;
} dim_option;

typedef struct word_list {
    const char **at;
    int count;
} word_list;

// What the command line asks for.
typedef struct request {
    const char *model_path;
    word_list inputs; // each is NAME=FILE, or FILE
    dim_option *dims;
    int dim_count;
    const char *output, *device, *trace, *name, *target, *quantize, *of;
    word_list gradient, jacobian;
    int64_t threads, max_size;
    double seconds;
    bool with_main, for_casadi;
} request;

// Each returns only if it succeeds.
void command_inspect(const request *r, frit_onnx *model);
void command_run(const request *r, frit_onnx *model);
void command_bench(const request *r, frit_onnx *model);
void command_export(const request *r, frit_onnx *model);

// The benchmark's workloads, as formulas on the public API with seeded inputs. Tests use them too.
// Everything here makes its tensors in the caller's scope, on the current device.
#pragma once

#include <frit/frit.h>

enum { WORKLOAD_TENSORS = 8 }; // the most inputs, and the most outputs

typedef struct workload_input {
    enum {
        INPUT_NORMAL = 1, // bell-shaped about 0, with the deviation `high`
        INPUT_UNIFORM,    // from `low` up to `high`
        INPUT_INDEX,      // i64 below `high`
        INPUT_CSR,        // `high` entries a row on average, a few rows holding most; comes last
    } kind;
    double low, high;
    frit_dims shape;
} workload_input;

typedef struct workload {
    const char *name;
    const char *group;
    // Records the formula. A failure is in the outputs.
    void (*formula)(const frit_tensor *in, frit_tensor *out);
    int output_count;
    double flops; // of its products at full size, if those bound its speed; otherwise 0
    workload_input inputs[WORKLOAD_TENSORS];
    bool differentiates; // so its inputs must come from frit_input()
    bool f64;
} workload;

// The first STANDARD_WORKLOADS are those that the peers also run.
enum { STANDARD_WORKLOADS = 16 };
extern const workload workloads[];
extern const int workload_count;
const workload *workload_named(const char *name); // or NULL

typedef enum workload_size {
    WORKLOAD_FULL,
    WORKLOAD_SMALL, // every long axis cut to an odd size below 50
} workload_size;

// Fills `inputs` with realized tensors, the same every time, and returns how many. Compiles nothing
// for dense ones.
int workload_inputs(const workload *w, workload_size size, frit_tensor *inputs);
// Records the formula on `inputs`, and leaves `outputs` pending.
void workload_record(const workload *w, const frit_tensor *inputs, frit_tensor *outputs);
// How many of the inputs a compiled function takes. It captures a sparse one.
int workload_arguments(const workload *w);
frit_status workload_compile(const workload *w, const frit_tensor *inputs, frit_function **result);

// The largest difference between two tensors, on any devices, as a share of the largest magnitude
// in `expected` or of 1e-30. It is infinite if they differ in shape, hold a NaN or cannot be read.
double workload_error(frit_tensor actual, frit_tensor expected);

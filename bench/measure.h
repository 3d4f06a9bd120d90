// Checking and timing one workload.
#pragma once

#include "workloads.h"

typedef enum contender {
    FUSED,    // recorded and realized on every call
    EAGER,    // the same, with each operation run as it is recorded
    COMPILED, // a compiled function, writing into outputs that it is given
    STREAM,   // a plain copy that moves as many bytes as the inputs and outputs hold
    CONTENDERS,
} contender;

typedef struct measurement {
    double seconds[CONTENDERS]; // the median of a call; 0 if it was not timed
    int64_t kernels[CONTENDERS];
    double first_call; // seconds, with whatever the kernel cache held
    int64_t compiles;  // in the first call
    int64_t bytes;     // of the inputs and outputs
    double error;      // the worst of any contender, as workload_error() has it
} measurement;

typedef struct measure_options {
    double seconds;     // to spend timing, roughly
    bool only_compiled; // time just that form, and check nothing
    bool profile;       // print the profile of a few compiled calls
} measure_options;

// Returns NULL, or why there is no measurement. Results that are wrong are not timed.
const char *measure(const workload *w, const measure_options *options, measurement *result);

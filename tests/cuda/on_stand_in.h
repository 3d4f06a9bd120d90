// What the tests of the CUDA runtime on the stand-in share.
#pragma once

#include "tests/cuda/stand_in/stand_in.h"
#include "tests/support/modes.h"

#include <cuda.h>

#define GPU(index) ((frit_device){FRIT_CUDA, (index)})
#define CPU ((frit_device){FRIT_CPU, -1})

static inline void begin(void) { frit_scope_begin(); }

static inline void begin_on_gpu(void) {
    begin();
    EXPECT_OK(frit_set_device(GPU(0)));
}

static inline frit_tensor twice(frit_tensor x) { return frit_add(x, x); }

// Makes the primary context current, as a user of the driver API would.
static inline CUstream new_stream(int index) {
    CUcontext context;
    CUstream stream;
    cr_assert_eq(cuDevicePrimaryCtxRetain(&context, index), CUDA_SUCCESS);
    cr_assert_eq(cuCtxPushCurrent(context), CUDA_SUCCESS);
    cr_assert_eq(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING), CUDA_SUCCESS);
    return stream;
}

// Compiles `formula` for inputs like `example`. It may return the undefined tensor.
static inline frit_function *compiled(frit_tensor (*formula)(frit_tensor), frit_tensor example) {
    frit_scope trace = frit_trace_begin();
    frit_named in = {"in", frit_input(example)};
    frit_named out = {"out", formula(in.tensor)};
    frit_function *f;
    EXPECT_OK(frit_compile(&in, 1, &out, frit_defined(out.tensor), &f));
    frit_scope_end(trace);
    return f;
}

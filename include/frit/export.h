// Ahead-of-time export: a compiled function as source that needs no library, compiler or heap when
// it runs. docs/export.md describes the files.
#ifndef FRIT_EXPORT_H
#define FRIT_EXPORT_H

#include <frit/function.h>

/// How frit_export() writes a function. Zero is the default of every field.
typedef struct frit_export_options {
    /// What the source is for: "baseline", "avx2", "avx512", "neon", "native" for this processor,
    /// or "cuda". NULL is "any", which has code for the first four. It builds for any processor,
    /// and each call takes the best code that can run.
    const char *target;
    /// The most OpenMP threads that a call uses, and so that its workspace is sized for. 0 is 8.
    int threads;
    /// Adds NAME_batch(), which maps the function over a number of examples given at run time. The
    /// function must not update anything or draw random numbers, and the target must not be "cuda".
    bool batch;
    /// How many examples NAME_batch() computes together. 0 is 64.
    int batch_block;
    /// NULL, or a tensor for each input. That adds NAME_main.c, a program that runs the function on
    /// .npy files, and NAME.check, which holds these examples and their results for that program to
    /// check itself on. The function must not update anything, and the target must not be "cuda".
    const frit_tensor *examples;
    /// NAME.weights holds the captured tensors as they are, for a program that writes them itself.
    /// Otherwise it holds them as prepared for the kernels, which is faster.
    bool plain_weights;
    /// Writes CasADi's external functions in place of the usual entry point: NAME, and its sparse
    /// Jacobian, gradient and Hessian. The source holds the weights. The function must have fixed
    /// sizes, and must not update anything or draw random numbers. See docs/casadi.md.
    bool casadi;
} frit_export_options;

/// Writes `function` to NAME.h and NAME.c, or NAME.cu, in `directory`, which is made if need be.
/// Captured tensors go with their present values: to NAME.state if the function updates them, and
/// otherwise to NAME.weights, or into the source if every one of them is small. `name` must be a
/// C identifier. `options` may be NULL. A failure leaves no partial file, and an earlier export as
/// it was.
FRIT_API frit_status frit_export(const frit_function *function, const char *name,
                                 const char *directory, const frit_export_options *options);

#endif

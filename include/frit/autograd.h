// Gradients: variables, no-grad mode, and reverse mode for lists of tensors.
//
// A function here that fills an array of tensors fills it with error tensors when it fails.
#ifndef FRIT_AUTOGRAD_H
#define FRIT_AUTOGRAD_H

#include <frit/tensor.h>

/// A new variable with the value of `t`, which must be float or complex. It shares neither history
/// nor later writes with `t`. Whatever is computed from a variable keeps its history.
FRIT_API frit_tensor frit_variable(frit_tensor t);

/// Makes `t` itself a variable, or an ordinary tensor again, and returns it. A tensor that was
/// computed from a variable cannot stop requiring gradients: detach it.
FRIT_API frit_tensor frit_requires_grad_(frit_tensor t, bool requires_grad);

/// Makes the handle `t` name the elements of `data`, with their shape, dtype and device, and
/// returns it. Nothing is copied, and other views of its old storage keep that. A variable stays
/// one. `t` may not be computed from a variable, and takes none of the history of `data`.
FRIT_API frit_tensor frit_set_data_(frit_tensor t, frit_tensor data);

/// Whether `t` is a variable or has a history that leads to one.
FRIT_API bool frit_requires_grad(frit_tensor t);

/// Whether `t` is a variable, rather than something computed from one.
FRIT_API bool frit_is_variable(frit_tensor t);

/// Turns the recording of history on or off for this thread, until the innermost scope ends, and
/// returns the previous mode. Variables can be written in place only while it is off.
FRIT_API bool frit_set_grad_enabled(bool enabled);

/// Whether this thread records history.
FRIT_API bool frit_is_grad_enabled(void);

/// The gradients that one frit_backward() found, by variable.
typedef struct frit_gradients frit_gradients;

/// How frit_backward() runs. Zero is the default of every field.
typedef struct frit_backward_options {
    frit_tensor seed;  ///< The gradient of the loss itself. With one, the loss may have any shape.
    bool retain_graph; ///< Keeps the history, so that it can be differentiated again.
    bool create_graph; ///< Gives gradients that can be differentiated, and keeps the history.
} frit_backward_options;

/// Records the gradient of `loss`, which has one element, for every variable that it depends on.
/// Nothing runs until a gradient is needed. The gradients are detached and the history is released.
/// `options` may be NULL. `*gradients` is a store to free, which is empty if there is no variable;
/// it is NULL after a failure.
FRIT_API frit_status frit_backward(frit_tensor loss, const frit_backward_options *options,
                                   frit_gradients **gradients);

/// The gradient of `variable`, in the innermost scope, or the undefined tensor if the store has
/// none for it. An error tensor if the store is NULL.
FRIT_API frit_tensor frit_gradients_get(const frit_gradients *gradients, frit_tensor variable);

/// How many variables have a gradient in the store.
FRIT_API int frit_gradients_count(const frit_gradients *gradients);

/// Frees a store, or does nothing with NULL. Tensors taken from it stay valid.
FRIT_API void frit_gradients_free(frit_gradients *gradients);

/// Sets `results[i]` to the gradient of `loss`, which has one element, by `inputs[i]`: zeros if the
/// loss does not depend on it. An input is a variable or comes from frit_input(). The results can
/// be differentiated again, and the history is kept.
FRIT_API frit_status frit_grad(frit_tensor loss, const frit_tensor *inputs, int input_count,
                               frit_tensor *results);

/// The vector-Jacobian product: frit_grad() of the sum of every `outputs[i] * seeds[i]`. A seed has
/// its output's shape, or is undefined for zero. There is one result for each input.
FRIT_API frit_status frit_vjp(const frit_tensor *outputs, int output_count,
                              const frit_tensor *inputs, int input_count, const frit_tensor *seeds,
                              frit_tensor *results);

#endif

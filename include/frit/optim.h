// Optimisers, one parameter at a time. The state is the caller's: ordinary tensors that start as
// zeros like the parameter, and can be saved like any other. A step writes in place, in no-grad
// mode, and like every in-place operation returns its first argument and reports a failure at the
// next realize. An undefined gradient leaves everything as it is.
//
// The learning rate and the step count are tensors of one element, so that a compiled step can
// follow a schedule.
#ifndef FRIT_OPTIM_H
#define FRIT_OPTIM_H

#include <frit/tensor.h>

/// The settings of frit_sgd_(). Zero is the default of every field.
typedef struct frit_sgd_options {
    double momentum;
    double weight_decay; ///< Times the parameter, added to the gradient.
    bool nesterov;
} frit_sgd_options;

/// One step of stochastic gradient descent, as PyTorch takes it. `velocity` may be undefined if
/// there is no momentum, and `options` may be NULL.
FRIT_API frit_tensor frit_sgd_(frit_tensor parameter, frit_tensor gradient, frit_tensor velocity,
                               frit_tensor learning_rate, const frit_sgd_options *options);

/// The settings of frit_adamw_(). Zero is the default of every field.
typedef struct frit_adamw_options {
    double beta1;        ///< Zero means 0.9.
    double beta2;        ///< Zero means 0.999.
    double eps;          ///< Zero means 1e-8.
    double weight_decay; ///< Zero means none; PyTorch's default is 0.01.
} frit_adamw_options;

/// One step of AdamW, as PyTorch takes it. `step` counts from 1; the caller advances it once for
/// all parameters. `options` may be NULL.
FRIT_API frit_tensor frit_adamw_(frit_tensor parameter, frit_tensor gradient, frit_tensor exp_avg,
                                 frit_tensor exp_avg_sq, frit_tensor step,
                                 frit_tensor learning_rate, const frit_adamw_options *options);

#endif

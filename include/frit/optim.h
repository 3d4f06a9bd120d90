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

/// The settings of frit_adamw_(). Zero is a value that a beta or the decay may really have, so
/// every field counts as it is given: start from frit_adamw_defaults().
typedef struct frit_adamw_options {
    double beta1;
    double beta2;
    double eps; ///< Must be positive.
    double weight_decay;
} frit_adamw_options;

/// PyTorch's settings: betas of 0.9 and 0.999, an eps of 1e-8, and a weight decay of 0.01.
FRIT_API frit_adamw_options frit_adamw_defaults(void);

/// One step of AdamW, as PyTorch takes it. `step` counts from 1; the caller advances it once for
/// all parameters. NULL `options` are frit_adamw_defaults().
FRIT_API frit_tensor frit_adamw_(frit_tensor parameter, frit_tensor gradient, frit_tensor exp_avg,
                                 frit_tensor exp_avg_sq, frit_tensor step,
                                 frit_tensor learning_rate, const frit_adamw_options *options);

#endif

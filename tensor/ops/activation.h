// What losses and dropout share with the activations.
#pragma once

#include "tensor/ops/promote.h"

// log(sigmoid(x)), for any x, and smooth in every derivative.
value *v_logsigmoid(value *x);

static const double selu_alpha = 1.6732632423543772848, selu_scale = 1.0507009873554804934;

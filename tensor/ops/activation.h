// The activation that losses are made of too.
#pragma once

#include "tensor/ops/promote.h"

// log(sigmoid(x)), for any x, and smooth in every derivative.
value *v_logsigmoid(value *x);

// Values between devices, inside an operation.
#pragma once

#include "tensor/realize/result.h"

// A copy on `to`, which becomes the operation's device, of `v`, which is on the operation's device
// now. It runs at once. If `v` has history the copy is a crossing, which backward follows.
value *value_moved(value *v, device to);

// Writes that derivatives do not see, inside an operation.
#pragma once

#include "tensor/operation.h"

// The elements of `next` with the history of `old`, which has as many.
value *with_history_of(value *next, value *old);

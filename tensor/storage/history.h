// How reads and writes of a storage get their history, inside an operation.
#pragma once

#include "tensor/record/record.h"
#include "tensor/storage/layout.h"

// The elements of `next` with the history of `old`, which has as many.
value *with_history_of(value *next, value *old);

// Where a variable lies in its storage.
layout variable_layout(const variable *v);
// What `l` sees of `base`, the value of that storage, with what is the variable's read through it.
value *read_through(variable *v, const layout *l, value *base);

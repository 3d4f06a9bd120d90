// Between files and tensors, whatever the format.
#pragma once

#include "runtime/device/device.h"
#include "tensor/io/format.h"

#include <frit/tensor.h>

// The bytes of a file.
typedef struct contents {
    const char *bytes;
    int64_t size;
    buffer *mapping; // NULL if they were read into the arena instead
} contents;

// Runs inside arena_try, and the result lasts as long as the arena.
contents contents_read(arena *a, const char *path);

// The rest is for use inside an operation.

// A handle to one of the arrays in `c`, on the operation's device.
frit_tensor contents_tensor(const contents *c, const stored_array *array);
// Realizes the tensors, and replaces the file by `header` and then the elements of each.
void contents_save(const char *path, const text *header, const frit_tensor *tensors, int count);

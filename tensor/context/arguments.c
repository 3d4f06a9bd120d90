// Each check returns what it was given, in the form that the library works with.
#include "tensor/context/arguments.h"

#include "base/integer.h"
#include "tensor/context/context.h"

#include <stdio.h>
#include <string.h>

frit_dtype checked_dtype(frit_dtype dtype) {
    REQUIRE((unsigned)dtype < TENSOR_DTYPE_COUNT, "%d is not a dtype", (int)dtype);
    if (dtype_is_complex(dtype))
        require_complex_allowed();
    return dtype;
}

frit_dims checked_dims(frit_dims dims) {
    REQUIRE(dims.count >= 0, "a list cannot have %d items", dims.count);
    if (dims.count > MAX_RANK)
        refuse(FRIT_ERROR_LIMIT, "%d dimensions are too many: the limit is %d", dims.count,
               MAX_RANK);
    return dims;
}

type checked_type(frit_dims shape, frit_dtype dtype) {
    type t = {checked_dtype(dtype), checked_dims(shape).count, {0}};
    memcpy(t.dims, shape.at, (size_t)t.rank * sizeof *t.dims);
    int64_t count = 1; // Zeros are left out, so that strides fit too.
    for (int i = 0; i < t.rank; i++) {
        REQUIRE(t.dims[i] >= 0, "%s has a negative size", type_name(&t).text);
        if (__builtin_mul_overflow(count, max64(size_capacity(t.dims[i]), 1), &count) ||
            count > MAX_ELEMENTS)
            refuse(FRIT_ERROR_LIMIT, "%s is too large: the limit is 2^56 elements",
                   type_name(&t).text);
    }
    return t;
}

int checked_axis(int64_t axis, int rank) {
    int axes = rank ? rank : 1;
    if (axis < -axes || axis >= axes)
        refuse(FRIT_ERROR_INDEX,
               "dimension %lld is out of range: expected %d to %d for a tensor of rank %d",
               (long long)axis, -axes, axes - 1, rank);
    return (int)(axis < 0 ? axis + axes : axis);
}

bool operation_is_among(const char *list) {
    const char *operation = lock_holder->operation->name;
    char word[64];
    int length = (int)strlen(operation) - (int)strlen("frit_");
    if (length < 1 || length > (int)sizeof word - 3)
        return false;
    operation += strlen("frit_");
    (void)snprintf(word, sizeof word, " %.*s ", length - (operation[length - 1] == '_'), operation);
    return strstr(list, word);
}

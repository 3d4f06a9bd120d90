// The macros of the public headers, used from C++.
#include <frit/frit.h>

static_assert(FRIT_DIMS(2, 3U).count == 2 && FRIT_DIMS(2, 3U).at[1] == 3, "sizes are by value");
static_assert(FRIT_NO_DIMS.count == 0 && FRIT_UNDEFINED.id == 0, "nothing is zero");

frit_tensor project(frit_tensor x, int width) {
    frit_tensor weight = frit_ones(FRIT_DIMS(width, frit_size(x, -1)), frit_dtype_of(x));
    return frit_sum(frit_linear(x, weight, FRIT_UNDEFINED), FRIT_NO_DIMS, false);
}

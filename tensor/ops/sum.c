// Sums of floats are taken widened, and those of anything else as i64.
#include "tensor/ops/sum.h"

value *summable(value *x) {
    return dtype_is_float(x->type.dtype) ? widened(x) : record_cast(x, FRIT_I64);
}

value *v_cumsum(value *x, int axis) {
    node n = {.op = OP_CUMSUM, .arity = 1, .type = x->type};
    n.axis = axis;
    return record(&n, &x);
}

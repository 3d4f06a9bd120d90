// A masked score is -inf, which a subtraction leaves alone. Its weight is 0, which scaling does.
#include "passes/stage/masked.h"

#include <math.h>

const expr *x_absorbed(pool *p, const expr *e, const expr *const *in, uint64_t vars) {
    if (e->kind != X_OP)
        return NULL;
    if (e->op == OP_EXP && x_is_float(in[0], -INFINITY))
        return x_number(p, e->dtype, 0);
    if (e->arity != 2 || e->in[1]->vars & vars)
        return NULL;
    bool absorbs = e->op == OP_SUB ? x_is_float(in[0], -INFINITY)
                                   : (e->op == OP_MUL || e->op == OP_DIV) && x_is_float(in[0], 0);
    return absorbs ? in[0] : NULL;
}

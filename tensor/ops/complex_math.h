// Elementary functions of a complex value, with C's branch cuts.
#pragma once

#include "tensor/ops/formula.h"
#include "tensor/record/complex.h"

// The real absolute value of a real or a complex value.
value *v_modulus(value *z);
value *v_conj(value *z);
// A complex value times a real one that broadcasts with it.
value *v_stretch(value *z, value *factor);

typedef complex_parts complex_function(complex_parts z);
complex_function complex_sqrt, complex_rsqrt, complex_exp, complex_exp2, complex_expm1, complex_log,
    complex_log2, complex_log10, complex_log1p, complex_sin, complex_cos, complex_tan, complex_sinh,
    complex_cosh, complex_tanh, complex_asin, complex_acos, complex_atan, complex_asinh,
    complex_acosh, complex_atanh, complex_sigmoid;

static inline value *v_complex(complex_function *f, value *z) { return from_parts(f(parts_of(z))); }
// z to the power w. Both are complex.
value *v_complex_power(value *z, value *w);
// The same, to a real power that came from the user.
value *v_complex_raised(value *z, double exponent);

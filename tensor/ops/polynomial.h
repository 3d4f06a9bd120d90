// Polynomials of recorded values, and those that stand for a smooth function.
#pragma once

#include "tensor/ops/formula.h"

// c[0] + c[1] x + c[2] x^2 + ...
value *v_polynomial(value *x, const double *c, int count);

enum { MOST_FITTED_TERMS = 24 };

// The polynomial with this many terms that is close to `function` from 0 to `high`. Keep it in
// static storage: its coefficients are worked out at its first use, under the floor's lock.
typedef struct fit {
    long double (*function)(long double);
    double high;
    int terms; // an even number
    bool is_known;
    double c[2][MOST_FITTED_TERMS / 2]; // of the even and odd powers of a variable from -1 to 1
} fit;

value *v_fitted(value *x, fit *f);

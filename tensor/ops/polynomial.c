// A fit goes through the function at Chebyshev's points, where that is nearly as good as the best
// polynomial of its degree. So the source needs no tables of coefficients.
#include "tensor/ops/polynomial.h"

#include <math.h>

value *v_polynomial(value *x, const double *c, int count) {
    value *sum = v_const(x, c[count - 1]);
    for (int i = count - 2; i >= 0; i--)
        sum = v_plus(v_mul(sum, x), c[i]);
    return sum;
}

// Newton's divided differences, which are then multiplied out.
static void interpolate(fit *f) {
    int n = f->terms;
    long double at[MOST_FITTED_TERMS] = {0}, c[MOST_FITTED_TERMS] = {0};
    for (int i = 0; i < n; i++) {
        at[i] = cos(M_PI * (i + 0.5) / n);
        c[i] = f->function((at[i] + 1) / 2 * f->high);
    }
    for (int order = 1; order < n; order++)
        for (int i = n - 1; i >= order; i--)
            c[i] = (c[i] - c[i - 1]) / (at[i] - at[i - order]);
    for (int order = n - 2; order >= 0; order--)
        for (int i = order; i < n - 1; i++)
            c[i] -= at[order] * c[i + 1];
    for (int i = 0; i < n; i++)
        f->c[i % 2][i / 2] = (double)c[i];
    f->is_known = true;
}

// The even and the odd terms are two chains of steps, which a processor runs side by side.
value *v_fitted(value *x, fit *f) {
    if (!f->is_known)
        interpolate(f);
    value *z = v_plus(v_times(x, 2 / f->high), -1), *square = v_square(z);
    value *even = v_polynomial(square, f->c[0], f->terms / 2);
    return v_add(even, v_mul(v_polynomial(square, f->c[1], f->terms / 2), z));
}

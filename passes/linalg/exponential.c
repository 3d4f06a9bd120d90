// Scaling and squaring: exp(A) is exp(A / 2^s) squared s times, and Taylor's series is short once
// the norm is below 1. It is all products, so its derivative is that of the algorithm.
#include "passes/linalg/exponential.h"

#include "base/integer.h"
#include "passes/linalg/matrix.h"

#include <math.h>

// The first term that is left out is 1 / 12! or 1 / 20!, far below the rounding.
enum { RUN = 4, TERMS_F32 = 12, TERMS_F64 = 20, MOST_SQUARINGS = 128 };

// Horner's rule in x^4, whose coefficients are runs of four terms.
static ref taylor_series(graph *g, ref x) {
    frit_dtype dtype = type_at(g, x)->dtype;
    ref powers[RUN + 1] = {m_identity(g, dtype, height(g, x), height(g, x)), x}, sum = NO_REF;
    for (int i = 2; i <= RUN; i++)
        powers[i] = m_product(g, powers[i - 1], x);
    for (int k = (dtype == FRIT_F32 ? TERMS_F32 : TERMS_F64) - 1; k >= 0; k--) {
        double factorial = 1;
        for (int i = 2; i <= k; i++)
            factorial *= i;
        ref term = m_mul(g, powers[k % RUN], m_number(g, x, 1 / factorial));
        sum = sum == NO_REF ? term : m_add(g, sum, term);
        if (k && k % RUN == 0)
            sum = m_product(g, sum, powers[RUN]);
    }
    return sum;
}

static ref is_positive(graph *g, ref x) {
    return g_reshape(g, m_lt(g, m_number(g, x, 0), x), &(type){FRIT_BOOL});
}

ref matrix_exponential(graph *g, ref a) {
    if (height(g, a) == 1)
        return g_unary(g, OP_EXP, a);
    ref sizes = g_unary(g, OP_ABS, g_unary(g, OP_STOP_GRADIENT, a));
    ref norm = g_reduce(g, OP_AMAX, g_reduce(g, OP_SUM, sizes, BIT(0)), BIT(1));
    ref logarithm = g_unary(g, OP_LOG, m_binary(g, OP_MAX, norm, m_number(g, norm, 1)));
    ref count = g_unary(g, OP_CEIL, m_mul(g, logarithm, m_number(g, norm, M_LOG2E)));
    count = m_where(g, m_le(g, count, m_number(g, count, MOST_SQUARINGS)), count,
                    m_number(g, count, NAN));
    ref small = m_mul(g, a, m_binary(g, OP_POW, m_number(g, count, 0.5), count));

    recurrence_builder b = recurrence_begin(g, &(recurrence){.steps = MOST_SQUARINGS});
    b.flag = recurrence_take(&b, ROLE_CARRY, is_positive(g, count));
    ref left = recurrence_take(&b, ROLE_CARRY, count);
    ref power = recurrence_take(&b, ROLE_CARRY, taylor_series(g, small));
    ref fewer = m_sub(b.body, left, m_number(b.body, left, 1));
    recurrence_find(&b, b.flag)->next = is_positive(b.body, fewer);
    recurrence_find(&b, left)->next = fewer;
    recurrence_find(&b, power)->next = m_product(b.body, power, power);
    recurrence_end(&b);
    return recurrence_find(&b, power)->last;
}

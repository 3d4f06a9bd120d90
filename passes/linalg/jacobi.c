// A rotation in the plane of two rows makes those two orthogonal, and spoils the other pairs a
// little less each time. A *round* pairs each row of the upper half with one of the lower, and
// rotates all the pairs at once. Between rounds the rows move on as players do in a tournament, so
// that a *cycle* of rounds pairs each with every other. Cycles repeat until none finds work to do.
//
// That is several times the arithmetic of LAPACK's methods. But every round is the same few
// kernels, with no branches, so the examples of a batch run side by side in a vector's lanes.
#include "passes/linalg/jacobi.h"

#include "base/integer.h"
#include "passes/linalg/matrix.h"

#include <math.h>

enum { MOST_CYCLES = 60, MOST_WRITTEN_ROUNDS = 3 }; // about ten cycles are usual
enum { UPPER_ROWS, LOWER_ROWS, UPPER_ROTATION, LOWER_ROTATION, HALVES };

static ref row_products(graph *g, ref x, ref y) {
    return g_reduce(g, OP_SUM, m_mul(g, x, y), BIT(1));
}

// The first row stays, and the others go round.
static void move_on(graph *g, ref *upper, ref *lower) {
    int64_t pairs = height(g, *upper);
    if (pairs == 1)
        return;
    ref parts[] = {m_rows(g, *upper, 0, 1), m_rows(g, *lower, 0, 1),
                   m_rows(g, *upper, 1, pairs - 2)};
    *lower = m_stack(g, m_rows(g, *lower, 1, pairs - 1), m_rows(g, *upper, pairs - 1, 1));
    *upper = g_cat(g, parts, pairs > 2 ? 3 : 2, 0);
}

// Written as a correction, since a cosine that was rounded to 1 would make the rows grow.
static void rotate(graph *g, ref *upper, ref *lower, ref sine, ref half_tangent) {
    ref x = *upper, y = *lower;
    *upper = m_sub(g, x, m_mul(g, sine, m_add(g, y, m_mul(g, half_tangent, x))));
    *lower = m_add(g, y, m_mul(g, sine, m_sub(g, x, m_mul(g, half_tangent, y))));
}

// Returns the cosine of the angle that each pair had. A row that is lost in the rounding of the
// others has no direction, and counts as orthogonal to all.
static ref play_round(graph *g, ref *halves) {
    ref x = halves[UPPER_ROWS], y = halves[LOWER_ROWS];
    ref xx = row_products(g, x, x), yy = row_products(g, y, y), xy = row_products(g, x, y);
    double epsilon = epsilon_of(type_at(g, x)->dtype);
    ref one = m_number(g, xx, 1);
    ref lengths = m_mul(g, g_unary(g, OP_SQRT, xx), g_unary(g, OP_SQRT, yy));
    ref counts = m_lt(g, m_number(g, xx, pow(epsilon, 4)), m_binary(g, OP_MIN, xx, yy));
    ref overlap = m_mask(g, counts, m_div(g, g_unary(g, OP_ABS, xy), lengths));

    ref total = m_add(g, xx, yy);
    ref d = m_div(g, m_sub(g, yy, xx), total), e = m_div(g, m_add(g, xy, xy), total);
    ref root = g_unary(g, OP_SQRT, m_add(g, m_mul(g, d, d), m_mul(g, e, e)));
    ref away = m_where(g, m_lt(g, d, m_number(g, d, 0)), m_sub(g, d, root), m_add(g, d, root));
    ref tangent = m_mask(g, m_lt(g, m_number(g, xx, epsilon / 2), overlap), m_div(g, e, away));
    ref secant = g_unary(g, OP_SQRT, m_add(g, one, m_mul(g, tangent, tangent)));
    ref sine = m_div(g, tangent, secant), half_tangent = m_div(g, tangent, m_add(g, one, secant));
    for (int i = 0; i < HALVES; i += 2) {
        rotate(g, &halves[i], &halves[i + 1], sine, half_tangent);
        move_on(g, &halves[i], &halves[i + 1]);
    }
    return overlap;
}

// Returns whether some pair was further from orthogonal than rounding explains.
static ref play_cycle(graph *g, ref *halves) {
    int64_t pairs = height(g, halves[0]), length = width(g, halves[0]);
    type column = matrix_type(type_at(g, halves[0])->dtype, pairs, 1);
    recurrence_builder b = recurrence_begin(g, &(recurrence){.steps = 2 * pairs - 1});
    ref seen[HALVES + 1], next[HALVES + 1];
    for (int i = 0; i <= HALVES; i++)
        seen[i] = next[i] =
            recurrence_take(&b, ROLE_CARRY, i < HALVES ? halves[i] : g_number(g, &column, 0));
    next[HALVES] = m_binary(b.body, OP_MAX, seen[HALVES], play_round(b.body, next));
    for (int i = 0; i <= HALVES; i++)
        recurrence_find(&b, seen[i])->next = next[i];
    end_steps(&b, b.form.steps <= MOST_WRITTEN_ROUNDS);
    for (int i = 0; i < HALVES; i++)
        halves[i] = recurrence_find(&b, seen[i])->last;
    ref worst = g_reduce(g, OP_AMAX, recurrence_find(&b, seen[HALVES])->last, BIT(0));
    double noise = 2 * sqrt((double)length) * epsilon_of(column.dtype);
    return g_reshape(g, m_lt(g, m_number(g, worst, noise), worst), &(type){FRIT_BOOL});
}

// An odd number of rows gets one more of zeros, which never turns and ends each cycle in its place.
orthogonalised orthogonalise_rows(graph *g, ref x) {
    int64_t count = height(g, x), pairs = ceil_div(count, 2);
    ref wholes[] = {x, m_identity(g, type_at(g, x)->dtype, count, count)};
    recurrence_builder b = recurrence_begin(g, &(recurrence){.steps = MOST_CYCLES});
    b.flag = recurrence_take(&b, ROLE_CARRY, g_number(g, &(type){FRIT_BOOL}, 1));
    ref seen[HALVES], next[HALVES];
    for (int i = 0; i < HALVES; i++)
        seen[i] = next[i] =
            recurrence_take(&b, ROLE_CARRY, m_rows(g, wholes[i / 2], i % 2 * pairs, pairs));
    ref again = play_cycle(b.body, next);
    recurrence_find(&b, b.flag)->next = again;
    for (int i = 0; i < HALVES; i++)
        recurrence_find(&b, seen[i])->next = next[i];
    recurrence_end(&b);
    ref unfinished = g_reshape(g, recurrence_find(&b, b.flag)->last, &(type){.rank = 2, {1, 1}});
    for (int i = 0; i < HALVES; i += 2) {
        ref both =
            m_stack(g, recurrence_find(&b, seen[i])->last, recurrence_find(&b, seen[i + 1])->last);
        both = m_rows(g, both, 0, count);
        wholes[i / 2] = m_where(g, unfinished, m_number(g, both, NAN), both);
    }
    return (orthogonalised){wholes[0], wholes[1]};
}

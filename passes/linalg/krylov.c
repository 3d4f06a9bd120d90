// A method of minimal residuals, like GMRES. Each step takes a direction, multiplies it by the
// matrix, and makes that image orthogonal to the last few. The best step along it is then a dot
// product. The direction is the residual, or the last image where that has stopped helping.
//
// Derivatives are further solves, nested in each other's rules as in solve.c.
#include "passes/linalg/krylov.h"

#include "base/integer.h"
#include "passes/derive/differentiate.h"
#include "passes/linalg/matrix.h"
#include "passes/linalg/rule.h"

#include <math.h>

enum { REMEMBERED = 32, MOST_STEPS = 10000, NESTED_SOLVES = 3 };
enum { SOLUTION, RESIDUAL, DIRECTION, DIRECTIONS, IMAGES, CARRIES };

typedef struct linear_map {
    const graph *f;
    const ref *point;
    bool transposed;
} linear_map;

static ref times(graph *g, linear_map m, ref v) {
    subgraph f = {g, m.point, 1, inline_graph(g, m.f, m.point), 1};
    ref image = (m.transposed ? reverse_mode : forward_mode)(&f, &v)[0];
    return image == NO_REF ? m_number(g, v, 0) : image;
}

static ref dot(graph *g, ref x, ref y) { return g_reduce(g, OP_SUM, m_mul(g, x, y), BIT(0)); }

static ref is_longer(graph *g, ref x, double length) {
    ref square = dot(g, x, x);
    return m_lt(g, m_number(g, square, length * length), square);
}

static ref as_flag(graph *g, ref holds) { return g_reshape(g, holds, &(type){FRIT_BOOL}); }

// `slot` is the row of the remembered directions and images that the new ones replace.
static void take_step(graph *g, linear_map m, ref slot, ref *carries) {
    double epsilon = epsilon_of(type_at(g, carries[SOLUTION])->dtype);
    ref direction = carries[DIRECTION], whole = times(g, m, direction), image = whole;
    for (int pass = 0; pass < 2; pass++) { // The second removes what the first one's rounding left.
        ref shares = m_product(g, carries[IMAGES], image);
        image = m_sub(g, image, m_product(g, m_transpose(g, carries[IMAGES]), shares));
        direction = m_sub(g, direction, m_product(g, m_transpose(g, carries[DIRECTIONS]), shares));
    }
    // If only rounding is left of the image, the search forgets the others and starts again.
    ref noise = m_mul(g, dot(g, whole, whole), m_number(g, dot(g, whole, whole), epsilon));
    ref is_new = m_lt(g, noise, dot(g, image, image)), r = carries[RESIDUAL];
    image = m_where(g, is_new, image, whole);
    direction = m_where(g, is_new, direction, carries[DIRECTION]);
    ref length = g_unary(g, OP_SQRT, dot(g, image, image));
    image = m_div(g, image, length);
    direction = m_div(g, direction, length);
    ref step = dot(g, image, r), left = m_sub(g, r, m_mul(g, step, image));
    ref helped = m_lt(g, m_mul(g, dot(g, r, r), m_number(g, step, 1e-3)), m_mul(g, step, step));
    ref here = m_eq(g, m_positions(g, 0, REMEMBERED), slot);
    carries[SOLUTION] = m_add(g, carries[SOLUTION], m_mul(g, step, direction));
    carries[RESIDUAL] = left;
    carries[DIRECTION] = m_where(g, helped, left, image);
    carries[DIRECTIONS] =
        m_where(g, here, m_transpose(g, direction), m_mask(g, is_new, carries[DIRECTIONS]));
    carries[IMAGES] = m_where(g, here, m_transpose(g, image), m_mask(g, is_new, carries[IMAGES]));
}

// The right side is scaled to a length of 1, in two steps so that its squares fit.
static ref search(graph *g, linear_map m, ref b) {
    frit_dtype dtype = type_at(g, b)->dtype;
    double epsilon = epsilon_of(dtype);
    ref largest = g_reduce(g, OP_AMAX, g_unary(g, OP_ABS, b), BIT(0));
    ref is_zero = m_is_zero(g, largest), one = m_number(g, largest, 1);
    ref small = m_div(g, b, m_where(g, is_zero, one, largest));
    ref scale =
        m_where(g, is_zero, one, m_mul(g, largest, g_unary(g, OP_SQRT, dot(g, small, small))));
    b = m_div(g, b, scale);
    ref none = g_number(g, (type[]){matrix_type(dtype, REMEMBERED, height(g, b))}, 0);
    ref seen[CARRIES] = {m_number(g, b, 0), b, b, none, none}, next[CARRIES];

    recurrence_builder loop = recurrence_begin(g, &(recurrence){.steps = MOST_STEPS});
    loop.flag = recurrence_take(&loop, ROLE_CARRY, as_flag(g, is_longer(g, b, 0)));
    for (int i = 0; i < CARRIES; i++)
        seen[i] = next[i] = recurrence_take(&loop, ROLE_CARRY, seen[i]);
    ref *point = refs_new(g, m.f->params.count), count = count_steps(&loop, 0, 1);
    for (int i = 0; i < m.f->params.count; i++)
        point[i] = recurrence_take(&loop, ROLE_FIXED, m.point[i]);
    graph *body = loop.body;
    take_step(body, (linear_map){m.f, point, m.transposed},
              m_binary(body, OP_FLOOR_MOD, count, m_number(body, count, REMEMBERED)), next);
    recurrence_find(&loop, loop.flag)->next =
        as_flag(body, is_longer(body, next[RESIDUAL], 16 * epsilon));
    for (int i = 0; i < CARRIES; i++)
        recurrence_find(&loop, seen[i])->next = next[i];
    recurrence_end(&loop);

    // The residual that the loop carried drifts away from the true one.
    ref x = recurrence_find(&loop, seen[SOLUTION])->last, missed = m_sub(g, b, times(g, m, x));
    return m_where(g, m_le(g, dot(g, missed, missed), m_number(g, scale, epsilon)),
                   m_mul(g, x, scale), m_number(g, x, NAN));
}

// If J x = b, then dx = J^-1 (db - dJ x).
static ref nested_solve(graph *outer, linear_map m, ref b, int depth) {
    if (depth == 0)
        return search(outer, m, b);
    int count = m.f->params.count;
    ruled_call c = ruled_begin(outer, refs_join(outer, m.point, count, &b, 1), count + 1);
    graph_output(c.body, search(c.body, (linear_map){m.f, c.in, m.transposed}, c.in[count]));

    graph *g = rule_begin(&c, DERIVE_BACKWARD);
    ref by_b = nested_solve(g, (linear_map){m.f, c.in, !m.transposed}, c.seeds[0], depth - 1);
    ref image = times(g, (linear_map){m.f, c.in, m.transposed}, c.out[0]);
    ref *by_point =
        reverse_mode(&(subgraph){g, c.in, count, &image, 1}, (ref[]){g_unary(g, OP_NEG, by_b)});
    fill_zeros(g, by_point, c.in, count);
    for (int i = 0; i < count; i++)
        graph_output(g, by_point[i]);
    graph_output(g, by_b);
    return ruled_end(&c)[0];
}

ref jacobian_solve(graph *g, const graph *f, const ref *point, ref b) {
    return nested_solve(g, (linear_map){f, point}, b, NESTED_SOLVES);
}

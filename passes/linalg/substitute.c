// A small triangle gives one row of the solution in each step. What is left of the right side then
// moves up a row, so every step looks the same, and each column stays in registers throughout. A
// larger one is a loop, whose step is a product with the known rows and a small substitution. Half
// of that product is zeros, so where it is much work the triangle is first cut in halves.
#include "passes/linalg/substitute.h"

#include "base/integer.h"
#include "ir/graph/view.h"
#include "passes/linalg/matrix.h"

enum { MUCH_WORK = 1 << 26 }; // terms of products

static bool solves_upwards(triangle t) { return t.upper != t.transposed; }

static ref flipped(graph *g, ref x, uint64_t axes) {
    view_axis map[2];
    view_identity(map, 2);
    each_bit (axis, axes) {
        map[axis].offset = type_at(g, x)->dims[axis] - 1;
        map[axis].step[axis] = -1;
    }
    return g_view(g, x, type_at(g, x), map);
}

// For each step, its column of `lower` from the diagonal down, and then zeros.
static ref step_columns(graph *g, ref lower) {
    type steps = {type_at(g, lower)->dtype, 3, {height(g, lower), height(g, lower), 1}};
    view_axis map[] = {{0, 1, {1, 1}}, {0, 1, {1}}};
    return g_view(g, lower, &steps, map);
}

static ref by_rows(graph *outer, ref lower, triangle t, ref right) {
    int64_t n = height(outer, lower);
    recurrence_builder b = recurrence_begin(outer, &(recurrence){.steps = n});
    graph *g = b.body;
    ref rest = recurrence_take(&b, ROLE_CARRY, right);
    ref column = recurrence_take(&b, ROLE_ROWS, step_columns(outer, lower));
    ref x = m_rows(g, rest, 0, 1);
    x = t.unit ? x : m_div(g, x, m_rows(g, column, 0, 1));
    recurrence_find(&b, rest)->next =
        m_sub(g, m_rows(g, rest, 1, n), m_mul(g, m_rows(g, column, 1, n), x));
    recurrence_stack(&b, x);
    end_steps(&b, n <= WRITTEN_OUT && !t.in_loops);
    return g_reshape(outer, b.stacked.at[0], type_at(outer, right));
}

// The last block may reach past the matrix, which goes on there as the identity.
static ref by_blocks(graph *outer, triangle t, ref right) {
    int64_t n = height(outer, right), block = WIDE_BLOCK, padded = round_up(n, block);
    bool upwards = solves_upwards(t);
    recurrence_builder b = recurrence_begin(outer, &(recurrence){.steps = padded / block});
    graph *g = b.body;
    ref known =
        recurrence_take(&b, ROLE_CARRY, m_number(outer, m_rows(outer, right, 0, padded), 0));
    ref first = count_steps(&b, upwards ? padded - block : 0, upwards ? -block : block);
    ref matrix = m_transpose_if(g, t.transposed, recurrence_take(&b, ROLE_FIXED, t.matrix));
    ref rows = m_add(g, first, m_positions(g, 0, block)), strip = m_take(g, matrix, rows, 0);

    ref columns = m_positions(g, 1, n), last = m_rows(g, rows, block - 1, 1);
    ref solved = upwards ? m_lt(g, last, columns) : m_lt(g, columns, first);
    ref left = m_sub(g, m_take(g, recurrence_take(&b, ROLE_FIXED, right), rows, 0),
                     m_product(g, m_mask(g, solved, strip), m_rows(g, known, 0, n)));
    ref corner = m_take(g, strip, m_transpose(g, rows), 1);
    if (padded > n) {
        ref inside = m_lt(g, rows, m_number(g, rows, (double)n));
        left = m_mask(g, inside, left);
        corner = m_where(g, m_binary(g, OP_AND, inside, m_transpose(g, inside)), corner,
                         m_identity(g, type_at(g, corner)->dtype, block, block));
    }
    ref x = substitute(g, (triangle){corner, upwards, t.unit}, left);
    recurrence_find(&b, known)->next =
        g_scatter(g, OP_SCATTER, known, g_broadcast(g, rows, type_at(g, x)), x, 0);
    recurrence_end(&b);
    return m_rows(outer, recurrence_find(&b, known)->last, 0, n);
}

static ref by_size(graph *g, triangle t, ref b, int halvings);

static triangle corner_of(graph *g, triangle t, int64_t first, int64_t count) {
    t.matrix = m_columns(g, m_rows(g, t.matrix, first, count), first, count);
    return t;
}

static ref by_halves(graph *g, triangle t, ref b, int64_t half, int halvings) {
    bool upwards = solves_upwards(t);
    int64_t other = height(g, b) - half, early = upwards ? other : 0, late = upwards ? 0 : half;
    ref x = by_size(g, corner_of(g, t, early, half), m_rows(g, b, early, half), halvings);
    ref strip = m_rows(g, m_transpose_if(g, t.transposed, t.matrix), late, other);
    ref left =
        m_sub(g, m_rows(g, b, late, other), m_product(g, m_columns(g, strip, early, half), x));
    ref y = by_size(g, corner_of(g, t, late, other), left, halvings);
    return upwards ? m_stack(g, y, x) : m_stack(g, x, y);
}

static ref by_size(graph *g, triangle t, ref b, int halvings) {
    int64_t n = height(g, b), half = first_half(n);
    bool halves_pay = half <= WIDE_BLOCK || (double)n * (double)n * (double)width(g, b) > MUCH_WORK;
    if (n > WIDE_BLOCK && halvings > 0 && halves_pay)
        return by_halves(g, t, b, half, halvings - 1);
    if (n > WIDE_BLOCK)
        return by_blocks(g, t, b);
    // An upper triangle is a lower one with its rows and columns in reverse.
    uint64_t rows = solves_upwards(t) ? BIT(0) : 0, both = rows ? BIT(0) | BIT(1) : 0;
    ref lower = flipped(g, m_transpose_if(g, t.transposed, t.matrix), both);
    return flipped(g, by_rows(g, lower, t, flipped(g, b, rows)), rows);
}

ref substitute(graph *g, triangle t, ref b) { return by_size(g, t, b, MOST_HALVINGS); }

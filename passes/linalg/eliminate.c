// All three methods clear some columns, and then subtract a product from the columns that are left:
//
//     rest -= multipliers(cleared) * coefficients(cleared, rest)
//
// Nearly all the work is in those products. A loop's shapes are fixed, so it cannot work on less as
// it goes. The matrix is therefore cut into a few panels, whatever its size, and a wide panel is
// halved. Only those parts are loops: over blocks of columns, and within a block over
// single ones.
//
// A panel is held transposed, so that its long columns lie along vectors. After each step a part
// moves up by the columns that are done, so that the next are always its first. Pivoting swaps
// nothing there: each row has a place, and the rows go to their places when the panel is finished.
#include "passes/linalg/eliminate.h"

#include "base/integer.h"
#include "passes/linalg/matrix.h"
#include "passes/linalg/substitute.h"

enum {
    MOST_PANELS = 8,     // each has kernels of its own to compile, and saves work
    LEAST_PANEL = 128,   // columns
    LARGEST_WHOLE = 192, // columns: more are cut in halves
    UNBLOCKED = 16,      // columns: up to this, a loop takes one at a time
};

// Columns that have been cleared. `columns` is transposed, and the next two have a row for each.
typedef struct cleared {
    ref columns, notes;
    ref pivots; // the row that holds each one's diagonal element
    ref places; // a row, with the place of each row of the matrix
    ref next;   // the place after theirs. It is no constant, so that halves share their kernels
} cleared;

static ref along_row(graph *g, op reduction, ref x) { return g_reduce(g, reduction, x, BIT(1)); }

// The least of `positions` where `holds`, or one past them all.
static ref first_where(graph *g, ref holds, ref positions) {
    ref none = m_number(g, positions, (double)width(g, positions));
    return along_row(g, OP_AMIN, m_where(g, holds, positions, none));
}

// In these three, `x` is one column and `k` is the place of its diagonal element.

static cleared cholesky_column(graph *g, ref x, ref k, ref places) {
    ref root = g_unary(g, OP_SQRT, m_take(g, x, k, 1));
    ref below = m_mask(g, m_lt(g, k, places), m_div(g, x, root));
    return (cleared){m_where(g, m_eq(g, places, k), root, below), k, k, places};
}

// The pivot is the largest element, and of equals the one with the first place, as in LAPACK.
static cleared gauss_column(graph *g, ref x, ref k, ref places) {
    ref open = m_le(g, k, places);
    ref size = m_mask(g, m_binary(g, OP_AND, open, m_eq(g, x, x)), g_unary(g, OP_ABS, x));
    ref is_largest = m_binary(g, OP_AND, open, m_eq(g, size, along_row(g, OP_AMAX, size)));
    ref swapped = first_where(g, is_largest, places), is_pivot = m_eq(g, places, swapped);
    ref row = first_where(g, is_pivot, m_positions(g, 1, width(g, x)));
    places = m_where(g, is_pivot, k, m_where(g, m_eq(g, places, k), swapped, places));
    ref pivot = m_pick(g, x, row, 1);
    ref divisor = m_where(g, m_is_zero(g, pivot), m_number(g, pivot, 1), pivot);
    return (cleared){m_where(g, m_lt(g, k, places), m_div(g, x, divisor), x), swapped, row, places};
}

// Reflects the column onto beta times an axis, away from its own diagonal element so that nothing
// cancels. One that is clear already is left alone, as in LAPACK.
static cleared householder_column(graph *g, ref x, ref k, ref places) {
    ref is_below = m_lt(g, k, places), below = m_mask(g, is_below, x), alpha = m_take(g, x, k, 1);
    ref largest = along_row(g, OP_AMAX, g_unary(g, OP_ABS, below)), one = m_number(g, alpha, 1);
    ref is_clear = m_is_zero(g, largest);
    ref scale = m_where(g, is_clear, one, m_binary(g, OP_MAX, largest, g_unary(g, OP_ABS, alpha)));
    ref scaled = m_div(g, m_mask(g, m_le(g, k, places), x), scale);
    ref norm = m_mul(g, scale, g_unary(g, OP_SQRT, along_row(g, OP_SUM, m_mul(g, scaled, scaled))));
    ref beta = m_where(g, m_lt(g, alpha, m_number(g, alpha, 0)), norm, g_unary(g, OP_NEG, norm));
    ref tau = m_where(g, is_clear, m_number(g, alpha, 0), m_div(g, m_sub(g, beta, alpha), beta));
    ref vector = m_div(g, x, m_where(g, is_clear, one, m_sub(g, alpha, beta)));
    ref diagonal = m_where(g, is_clear, alpha, beta);
    ref column = m_where(g, is_below, vector, m_where(g, m_eq(g, places, k), diagonal, x));
    return (cleared){column, tau, k, places};
}

static ref diagonal_places(graph *g, const cleared *c, ref k) {
    return m_add(g, k, m_positions(g, 0, height(g, c->columns)));
}

// Transposed, like the columns. The first of them has its diagonal element in place `k`.
static ref multipliers(graph *g, elimination method, const cleared *c, ref k) {
    if (method == ELIMINATE_CHOLESKY)
        return c->columns;
    ref diagonal = diagonal_places(g, c, k);
    ref below = m_mask(g, m_lt(g, diagonal, c->places), c->columns);
    return method == ELIMINATE_GAUSS
               ? below
               : m_where(g, m_eq(g, diagonal, c->places), m_number(g, below, 1), below);
}

// Each reflection takes tau v^T of what the others have left. So the y for which all of them
// together subtract V y solves a triangle, given V^T times the matrix.
static ref reflected(graph *g, ref vectors, ref taus, ref products, bool last_first) {
    ref overlaps = m_mul(g, taus, m_product(g, vectors, m_transpose(g, vectors)));
    return substitute(g, (triangle){overlaps, last_first, true}, m_mul(g, taus, products));
}

// A row for each cleared column, and a column for each that is left. `rest` is transposed.
static ref coefficients(graph *g, elimination method, const cleared *c, ref k, ref rest) {
    int64_t count = height(g, c->columns);
    if (method == ELIMINATE_CHOLESKY) {
        ref next = m_add(g, k, m_number(g, k, (double)count));
        return m_take(g, c->columns, m_add(g, next, m_positions(g, 1, height(g, rest))), 1);
    }
    if (method == ELIMINATE_GAUSS) {
        ref corner = m_pick(g, m_transpose(g, c->columns), c->pivots, 0);
        return substitute(
            g, (triangle){corner, .unit = true, .in_loops = width(g, rest) > WRITTEN_OUT},
            m_pick(g, m_transpose(g, rest), c->pivots, 0));
    }
    ref vectors = multipliers(g, method, c, k);
    return reflected(g, vectors, c->notes, m_product(g, vectors, m_transpose(g, rest)), false);
}

static ref reduced(graph *g, elimination method, const cleared *c, ref k, ref rest) {
    ref by = multipliers(g, method, c, k);
    ref times = m_transpose(g, coefficients(g, method, c, k, rest));
    return m_sub(g, rest, m_product(g, times, by));
}

// The first `count` rows of a stack of matrices.
static ref joined(graph *g, ref stack, int64_t count) {
    const type *t = type_at(g, stack);
    type rows = matrix_type(t->dtype, t->dims[0] * t->dims[1], t->dims[2]);
    return m_rows(g, g_reshape(g, stack, &rows), 0, count);
}

static cleared clear(graph *g, elimination method, ref panel, ref k, ref places, int halvings);

// The last block may be filled up with columns of zeros, which change no row's place.
static cleared by_blocks(graph *outer, elimination method, ref panel, ref first, ref first_places,
                         bool is_whole) {
    int64_t count = height(outer, panel), block = count <= UNBLOCKED ? 1 : block_size(count);
    recurrence_builder b = recurrence_begin(outer, &(recurrence){.steps = ceil_div(count, block)});
    graph *g = b.body;
    ref left = recurrence_take(&b, ROLE_CARRY, panel), k = recurrence_take(&b, ROLE_CARRY, first);
    bool pivots = method == ELIMINATE_GAUSS;
    ref places = pivots ? recurrence_take(&b, ROLE_CARRY, first_places)
                        : m_positions(g, 1, width(outer, panel));
    cleared c = clear(g, method, m_rows(g, left, 0, block), k, places, 0);
    recurrence_find(&b, left)->next = reduced(g, method, &c, k, m_rows(g, left, block, count));
    recurrence_find(&b, k)->next = m_add(g, k, m_number(g, k, (double)block));
    if (pivots)
        recurrence_find(&b, places)->next = c.places;
    int columns = recurrence_stack(&b, c.columns), notes = recurrence_stack(&b, c.notes),
        rows = recurrence_stack(&b, c.pivots);
    end_steps(&b, is_whole && count <= WRITTEN_OUT);
    ref beyond = m_number(outer, first, (double)(round_up(count, block) - count));
    return (cleared){joined(outer, b.stacked.at[columns], count),
                     joined(outer, b.stacked.at[notes], count),
                     joined(outer, b.stacked.at[rows], count),
                     pivots ? recurrence_find(&b, places)->last : first_places,
                     m_sub(outer, recurrence_find(&b, k)->last, beyond)};
}

static cleared clear(graph *g, elimination method, ref panel, ref k, ref places, int halvings) {
    int64_t count = height(g, panel), half = first_half(count);
    if (count == 1)
        return (method == ELIMINATE_CHOLESKY ? cholesky_column
                : method == ELIMINATE_GAUSS  ? gauss_column
                                             : householder_column)(g, panel, k, places);
    if (halvings == 0 || count <= LARGEST_WHOLE)
        return by_blocks(g, method, panel, k, places, halvings == MOST_HALVINGS);
    cleared a = clear(g, method, m_rows(g, panel, 0, half), k, places, halvings - 1);
    ref rest = reduced(g, method, &a, k, m_rows(g, panel, half, count - half));
    cleared b = clear(g, method, rest, a.next, a.places, halvings - 1);
    return (cleared){m_stack(g, a.columns, b.columns), m_stack(g, a.notes, b.notes),
                     m_stack(g, a.pivots, b.pivots), b.places, b.next};
}

static ref first_place(graph *g) { return g_number(g, (type[]){matrix_type(FRIT_I64, 1, 1)}, 0); }

static cleared clear_panel(graph *g, elimination method, ref panel) {
    return clear(g, method, panel, first_place(g), m_positions(g, 1, width(g, panel)),
                 MOST_HALVINGS);
}

static ref written_at(graph *g, ref whole, ref part, int64_t row, int64_t column) {
    return g_update(g, whole, part, (view_axis[]){{row, 1, {1}}, {column, 1, {0, 1}}});
}

static ref in_order(graph *g, elimination method, ref x, ref order, int64_t first, int64_t count) {
    return method == ELIMINATE_GAUSS ? m_pick(g, x, m_rows(g, order, first, count), 0)
                                     : m_rows(g, x, first, count);
}

// Clears `x`, which is what is left from row and column `start` on, and writes it into `whole`.
static eliminated by_panels(graph *g, elimination method, ref x, int64_t most, ref whole,
                            int64_t start) {
    int64_t m = height(g, x), n = width(g, x), count = min64(most, min64(m, n));
    ref zero = first_place(g);
    cleared c = clear_panel(g, method, m_transpose(g, m_columns(g, x, 0, count)));
    ref order = m_inverse_order(g, m_transpose(g, c.places)), panel = m_transpose(g, c.columns);
    bool pivots = method == ELIMINATE_GAUSS;
    eliminated e = {
        whole, pivots ? m_add(g, c.notes, m_number(g, c.notes, (double)start)) : c.notes, order};
    if (count < n) {
        ref rest = m_columns(g, x, count, n - count);
        ref top = coefficients(g, method, &c, zero, m_transpose(g, rest));
        if (count < m) {
            ref below = in_order(g, method, panel, order, count, m - count);
            ref next = m_sub(g, in_order(g, method, rest, order, count, m - count),
                             m_product(g, below, top));
            eliminated later = by_panels(g, method, next, most, whole, start + count);
            ref moved = m_take(g, m_rows(g, order, count, m - count), later.order, 0);
            e = (eliminated){later.packed, m_stack(g, e.notes, later.notes),
                             m_stack(g, m_rows(g, order, 0, count), moved)};
        }
        if (method == ELIMINATE_HOUSEHOLDER) {
            ref vectors = m_rows(g, m_transpose(g, multipliers(g, method, &c, zero)), 0, count);
            top = m_sub(g, m_rows(g, rest, 0, count), m_product(g, vectors, top));
        }
        e.packed = written_at(g, e.packed, top, start, start + count);
    }
    e.packed = written_at(g, e.packed, in_order(g, method, panel, e.order, 0, m), start, start);
    return e;
}

// Half of a symmetric rest would be computed for nothing. So here a panel waits for its turn, and
// then takes one product with all the columns before it.
static ref by_symmetric_panels(graph *g, ref matrix, int64_t most) {
    int64_t n = height(g, matrix);
    ref whole = g_empty(g, type_at(g, matrix));
    for (int64_t start = 0; start < n; start += most) {
        int64_t m = n - start, count = min64(most, m);
        ref panel = m_transpose(g, m_columns(g, m_rows(g, matrix, start, m), start, count));
        if (start) {
            ref before = m_columns(g, m_rows(g, whole, start, m), 0, start);
            panel =
                m_sub(g, panel, m_product(g, m_rows(g, before, 0, count), m_transpose(g, before)));
        }
        panel = m_transpose(g, clear_panel(g, ELIMINATE_CHOLESKY, panel).columns);
        whole = written_at(g, whole, m_rows(g, panel, -start, n), 0, start);
    }
    return whole;
}

eliminated eliminate(graph *g, elimination method, ref matrix) {
    int64_t most = ceil_div(min64(height(g, matrix), width(g, matrix)), MOST_PANELS);
    most = max64(LEAST_PANEL, round_up(most, block_size(most)));
    if (method == ELIMINATE_CHOLESKY)
        return (eliminated){by_symmetric_panels(g, matrix, most), NO_REF, NO_REF};
    return by_panels(g, method, matrix, most, g_empty(g, type_at(g, matrix)), 0);
}

ref orthogonal_factor(graph *g, const eliminated *e, int64_t count) {
    int64_t m = height(g, e->packed), k = height(g, e->notes);
    frit_dtype dtype = type_at(g, e->packed)->dtype;
    ref below = m_triangle(g, m_columns(g, e->packed, 0, k), false, true);
    ref vectors = m_transpose(g, m_add(g, below, m_identity(g, dtype, m, k)));
    ref taken = reflected(g, vectors, e->notes, m_columns(g, vectors, 0, count), true);
    return m_sub(g, m_identity(g, dtype, m, count), m_product(g, m_transpose(g, vectors), taken));
}

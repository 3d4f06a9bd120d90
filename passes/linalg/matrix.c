// The vocabulary of linear algebra, and the loops that its algorithms share.
#include "passes/linalg/matrix.h"

#include "base/integer.h"
#include "ir/graph/view.h"
#include "passes/derive/subgraph.h"

int64_t first_half(int64_t size) {
    int64_t half = ceil_div(size, 2);
    return round_up(half, block_size(half));
}

static ref seen_in_step(const recurrence_builder *b, const recurrence_operand *o, int step) {
    if (o->role != ROLE_ROWS)
        return o->role == ROLE_CARRY ? o->last : o->outside;
    return g_reshape(b->outer, m_rows(b->outer, o->outside, step, 1), type_at(b->body, o->inside));
}

// Each step is a copy of the body, whose parameters are in the order of the operands.
static void write_out(recurrence_builder *b) {
    graph *g = b->outer;
    int steps = (int)b->form.steps, count = b->operands.count;
    vec_each (o, &b->operands) {
        o->last = o->outside;
        graph_output(b->body, o->role == ROLE_CARRY ? o->next : o->inside);
    }
    vec_each (r, &b->stacked)
        graph_output(b->body, *r);
    ref *seen = refs_new(g, count), *stacks = refs_new(g, b->stacked.count * steps);
    for (int step = 0; step < steps; step++) {
        for (int i = 0; i < count; i++)
            seen[i] = seen_in_step(b, &b->operands.at[i], step);
        const ref *made = inline_graph(g, b->body, seen);
        for (int i = 0; i < count; i++)
            b->operands.at[i].last = made[i];
        for (int i = 0; i < b->stacked.count; i++) {
            type row = type_of_rows(type_at(g, made[count + i]), 1);
            stacks[i * steps + step] = g_reshape(g, made[count + i], &row);
        }
    }
    for (int i = 0; i < b->stacked.count; i++)
        b->stacked.at[i] = g_cat(g, stacks + (ptrdiff_t)i * steps, steps, 0);
}

void end_steps(recurrence_builder *b, bool written_out) {
    if (written_out)
        write_out(b);
    else
        recurrence_end(b);
}

ref count_steps(recurrence_builder *b, int64_t first, int64_t step) {
    type one = matrix_type(FRIT_I64, 1, 1);
    ref count = recurrence_take(b, ROLE_CARRY, g_number(b->outer, &one, (double)first));
    recurrence_find(b, count)->next = m_add(b->body, count, g_number(b->body, &one, (double)step));
    return count;
}

ref m_number(graph *g, ref like, double value) { return g_number(g, type_at(g, like), value); }

static type widest(const type *a, const type *b) {
    type both = *a;
    for (int axis = 0; axis < a->rank; axis++)
        both.dims[axis] = a->dims[axis] == 1 ? b->dims[axis] : a->dims[axis];
    return both;
}

ref m_binary(graph *g, op o, ref x, ref y) {
    type both = widest(type_at(g, x), type_at(g, y));
    x = g_broadcast(g, x, &both);
    return g_binary(g, o, x, g_broadcast(g, y, &both));
}

ref m_where(graph *g, ref condition, ref x, ref y) {
    type both = widest(type_at(g, x), type_at(g, y)), all = widest(&both, type_at(g, condition));
    condition = g_broadcast(g, condition, &all);
    x = g_broadcast(g, x, &all);
    return g_where(g, condition, x, g_broadcast(g, y, &all));
}

ref m_positions(graph *g, int axis, int64_t count) {
    type t = matrix_type(FRIT_I64, axis ? 1 : count, axis ? count : 1);
    return g_iota(g, &t, axis);
}

ref m_identity(graph *g, frit_dtype dtype, int64_t rows, int64_t columns) {
    return g_cast(g, m_eq(g, m_positions(g, 0, rows), m_positions(g, 1, columns)), dtype);
}

ref m_transpose(graph *g, ref x) { return g_permute(g, x, (int[]){1, 0}); }

ref m_product(graph *g, ref x, ref y) { return g_einsum(g, "ab,bc->ac", x, y); }

ref m_diagonal(graph *g, ref x) {
    type column = matrix_type(type_at(g, x)->dtype, min64(height(g, x), width(g, x)), 1);
    view_axis both = {.divisor = 1, .step = {1}};
    return g_view(g, x, &column, (view_axis[]){both, both});
}

ref m_triangle(graph *g, ref x, bool upper, bool strict) {
    ref row = m_positions(g, 0, height(g, x)), column = m_positions(g, 1, width(g, x));
    op before = strict ? OP_LT : OP_LE;
    return m_mask(g, upper ? m_binary(g, before, row, column) : m_binary(g, before, column, row),
                  x);
}

ref m_take(graph *g, ref x, ref positions, int axis) {
    type taken = type_resized(type_at(g, x), axis, type_count(type_at(g, positions)));
    return g_gather(g, x, g_broadcast(g, positions, &taken), axis);
}

// A gather would have a small matrix stored, so there every candidate is selected or not.
ref m_pick(graph *g, ref x, ref positions, int axis) {
    int64_t count = type_at(g, x)->dims[axis];
    if (count > WRITTEN_OUT)
        return m_take(g, x, positions, axis);
    type taken = type_resized(type_at(g, x), axis, type_count(type_at(g, positions)));
    ref picked = g_broadcast(g, g_slice(g, x, axis, 0, 1), &taken);
    for (int64_t i = 1; i < count; i++) {
        ref chosen = m_eq(g, positions, m_number(g, positions, (double)i));
        picked = m_where(g, chosen, g_slice(g, x, axis, i, 1), picked);
    }
    return picked;
}

ref m_inverse_order(graph *g, ref order) {
    ref positions = m_positions(g, 0, height(g, order));
    if (height(g, order) > WRITTEN_OUT)
        return g_scatter(g, OP_SCATTER, m_number(g, order, 0), order, positions, 0);
    ref goes_here = m_eq(g, positions, m_transpose(g, order));
    return g_reduce(g, OP_SUM, m_mask(g, goes_here, m_transpose(g, positions)), BIT(1));
}

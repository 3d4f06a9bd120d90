// The transpose of a view, as views and sums: never as a scatter, so that it fuses and vectorises.
//
// Element p of the gradient is the sum over every i of the view that read p. The map states one
// linear equation in i and p for each axis of the operand. Solving the equations for as many axes
// of i as possible gives a view of the incoming gradient, over p and the axes left free, and those
// are summed. A view is zero wherever a solution is a fraction or out of range, which is just what
// is needed. An equation left with no i in it, as from a diagonal or a select, must equal zero: it
// becomes the position along an axis of length 1.
#include "passes/derive/rules.h"

#include "base/integer.h"
#include "ir/graph/build.h"
#include "ir/graph/view.h"

#include <string.h>

// constant + sum of of_view[j] * i[j] + sum of of_operand[a] * p[a] = 0
typedef struct equation {
    int64_t of_view[MAX_RANK], of_operand[MAX_RANK], constant;
    int solves; // the axis of the view that it is solved for, or -1
} equation;

static int64_t common_divisor(int64_t a, int64_t b) {
    while (b) {
        int64_t rest = a % b;
        a = b;
        b = rest;
    }
    return abs64(a);
}

// Subtracts a multiple of `pivot` from a multiple of `e`, so that `e` is rid of what that solves.
static void eliminate(equation *e, const equation *pivot) {
    int64_t shared = common_divisor(e->of_view[pivot->solves], pivot->of_view[pivot->solves]);
    int64_t keep = pivot->of_view[pivot->solves] / shared;
    int64_t take = e->of_view[pivot->solves] / shared;
    for (int k = 0; k < MAX_RANK; k++) {
        e->of_view[k] = keep * e->of_view[k] - take * pivot->of_view[k];
        e->of_operand[k] = keep * e->of_operand[k] - take * pivot->of_operand[k];
    }
    e->constant = keep * e->constant - take * pivot->constant;
}

// Solving for the longest axis leaves the shortest sums.
static void solve(equation *equations, const view_axis *map, const type *from, const type *to) {
    for (int a = 0; a < from->rank; a++) {
        equations[a] = (equation){.constant = map[a].offset, .solves = -1};
        equations[a].of_operand[a] = from->dims[a] > 1 ? -map[a].divisor : 0;
        for (int j = 0; j < to->rank; j++)
            equations[a].of_view[j] = to->dims[j] > 1 ? map[a].step[j] : 0;
    }
    for (equation *e = equations; e < equations + from->rank; e++) {
        for (int j = 0; j < to->rank; j++)
            if (e->of_view[j] && (e->solves < 0 || to->dims[j] > to->dims[e->solves]))
                e->solves = j;
        for (int a = 0; a < from->rank && e->solves >= 0; a++)
            if (&equations[a] != e && equations[a].of_view[e->solves])
                eliminate(&equations[a], e);
    }
}

// A view of the incoming gradient, whose first axes are the operand's and whose others are summed.
typedef struct inverse {
    type source; // the gradient's shape, with any axes of length 1 that the equations need
    type shape;
    view_axis map[MAX_RANK];
    uint64_t summed;
} inverse;

static int add_axis(graph *g, type *t, int64_t size) {
    if (t->rank == MAX_RANK)
        arena_fail(g->arena, FRIT_ERROR_LIMIT, "the gradient of a view needs more than %d axes",
                   MAX_RANK);
    t->dims[t->rank] = size;
    return t->rank++;
}

static bool always_holds(const equation *e) {
    for (int a = 0; a < MAX_RANK; a++)
        if (e->of_operand[a])
            return false;
    return e->constant == 0;
}

static inverse invert(graph *g, const view_axis *map, const type *from, const type *to) {
    equation equations[MAX_RANK];
    solve(equations, map, from, to);
    uint64_t solved = 0;
    for (int a = 0; a < from->rank; a++)
        solved |= equations[a].solves >= 0 ? BIT(equations[a].solves) : 0;

    inverse v = {.source = *to, .shape = *from};
    int free_axis[MAX_RANK] = {0};
    uint64_t unsolved = 0;
    uint64_t spare = 0;
    for (int j = 0; j < to->rank; j++) {
        v.map[j].divisor = 1;
        spare |= to->dims[j] == 1 ? BIT(j) : 0;
        if (to->dims[j] > 1 && !(solved & BIT(j))) {
            free_axis[j] = add_axis(g, &v.shape, to->dims[j]);
            v.map[j].step[free_axis[j]] = 1;
            v.summed |= BIT(free_axis[j]);
            unsolved |= BIT(j);
        }
    }
    for (const equation *e = equations; e < equations + from->rank; e++) {
        if (e->solves < 0 && always_holds(e))
            continue;
        int axis = e->solves >= 0 ? e->solves
                   : spare        ? next_bit(spare, 0)
                                  : add_axis(g, &v.source, 1);
        spare &= ~BIT(axis);
        int64_t factor = e->solves >= 0 ? e->of_view[axis] : 1;
        int64_t sign = factor > 0 ? -1 : 1;
        v.map[axis] = (view_axis){.offset = sign * e->constant, .divisor = abs64(factor)};
        for (int a = 0; a < from->rank; a++)
            v.map[axis].step[a] = sign * e->of_operand[a];
        each_bit (j, unsolved)
            v.map[axis].step[free_axis[j]] = sign * e->of_view[j];
    }
    view_normalize(v.map, v.source.rank, &v.shape);
    return v;
}

// One operand of the contraction `product`, as it is seen through `v` of the result. Its axes get
// the numbers of the view's axes as labels, and the contracted ones get labels after those.
// Returns NO_REF if there are too many of either.
static ref operand_through(graph *g, const node *product, int side, const inverse *v,
                           uint8_t *labels, uint64_t *used) {
    const uint8_t *old = side ? product->labels.right : product->labels.left;
    const type *from = type_at(g, product->in[side]);
    const view_axis *outer[MAX_RANK];
    for (int a = 0; a < from->rank; a++) {
        const uint8_t *at = memchr(product->labels.result, old[a], (size_t)product->type.rank);
        outer[a] = at ? &v->map[at - product->labels.result] : NULL;
        for (int k = 0; outer[a] && k < v->shape.rank; k++)
            *used |= outer[a]->step[k] ? BIT(k) : 0;
    }
    type to = {0};
    view_axis map[MAX_RANK];
    for (int a = 0; a < from->rank; a++)
        map[a] =
            (view_axis){outer[a] ? outer[a]->offset : 0, outer[a] ? outer[a]->divisor : 1, {0}};
    each_bit (k, *used) {
        for (int a = 0; a < from->rank; a++)
            map[a].step[to.rank] = outer[a] ? outer[a]->step[k] : 0;
        labels[to.rank] = (uint8_t)k;
        to.dims[to.rank++] = v->shape.dims[k];
    }
    for (int a = 0; a < from->rank; a++) {
        if (outer[a])
            continue;
        const uint8_t *left = product->labels.left;
        long label = v->shape.rank + ((const uint8_t *)memchr(left, old[a], MAX_RANK) - left);
        if (to.rank == MAX_RANK || label >= MAX_LABELS)
            return NO_REF;
        map[a].step[to.rank] = 1;
        labels[to.rank] = (uint8_t)label;
        to.dims[to.rank++] = from->dims[a];
    }
    return g_view(g, product->in[side], &to, map);
}

// The sum of a view of a contraction is one contraction of views of its operands. This makes the
// gradient of a convolution's input a convolution too, with no array of windows between. Returns
// NO_REF where that cannot be written.
static ref contract_through(graph *g, const node *product, const inverse *v) {
    contraction_labels labels = {0};
    uint64_t in_left = 0;
    uint64_t in_right = 0;
    ref left = operand_through(g, product, 0, v, labels.left, &in_left);
    ref right = operand_through(g, product, 1, v, labels.right, &in_right);
    if (left == NO_REF || right == NO_REF || (v->summed & ~(in_left & in_right)))
        return NO_REF;
    int rank = 0;
    each_bit (a, (BIT(v->shape.rank) - 1) & ~v->summed) {
        if ((in_left | in_right) & BIT(a))
            labels.result[rank++] = (uint8_t)a;
        else if (v->shape.dims[a] > 1)
            return NO_REF;
    }
    return g_contract(g, left, right, &labels, rank);
}

ref contract_summed_view(graph *g, const node *view, uint64_t axes) {
    inverse v = {.shape = view->type, .summed = axes};
    memcpy(v.map, view->map, (size_t)view->map_rank * sizeof *v.map);
    return contract_through(g, node_at(g, view->in[0]), &v);
}

// The part of `axis` whose steps are below `radix` in size, or else the part whose steps are not.
static view_axis steps_below(const view_axis *axis, const type *to, int64_t radix, bool below) {
    view_axis part = {.divisor = 1};
    for (int j = 0; j < to->rank; j++)
        if (to->dims[j] > 1 && (abs64(axis->step[j]) < radix) == below)
            part.step[j] = below ? axis->step[j] : axis->step[j] / radix;
    return part;
}

// A step such that positions along `axis` are two digits in that base, each made of axes of its
// own, as with the strides of flat storage or windows that do not overlap. Zero if there is none.
static int64_t find_radix(const view_axis *axis, const type *to) {
    for (int j = 0; j < to->rank; j++) {
        int64_t radix = abs64(axis->step[j]);
        view_axis low = steps_below(axis, to, radix, true);
        view_span span = view_axis_span(&low, to);
        bool fits = to->dims[j] > 1 && span.high > span.low && span.high - span.low < radix;
        for (int k = 0; k < to->rank && fits; k++)
            fits = to->dims[k] == 1 || low.step[k] || axis->step[k] % radix == 0;
        if (fits)
            return radix;
    }
    return 0;
}

// Transposes with axis `a` of the operand split in two digits, which have an equation each and so
// leave one sum fewer, and then joins them again.
static ref transpose_digits(graph *g, ref gradient, const view_axis *map, const type *from, int a,
                            int64_t radix) {
    const type *to = type_at(g, gradient);
    view_axis *digits = NEW_ARRAY(g->arena, view_axis, MAX_RANK);
    type split = *from;
    split.rank++;
    for (int k = 0; k < from->rank; k++) {
        digits[k + (k > a)] = map[k];
        split.dims[k + (k > a)] = from->dims[k];
    }
    digits[a] = steps_below(&map[a], to, radix, false);
    digits[a + 1] = steps_below(&map[a], to, radix, true);
    view_span high = view_axis_span(&digits[a], to);
    view_span low = view_axis_span(&digits[a + 1], to);
    digits[a].offset = -high.low;
    digits[a + 1].offset = -low.low;
    split.dims[a] = high.high - high.low + 1;
    split.dims[a + 1] = radix;

    type joined = type_resized(from, a, split.dims[a] * radix);
    ref reached = g_reshape(g, transpose_view(g, gradient, digits, &split), &joined);
    view_identity(digits, from->rank);
    digits[a].offset = -(map[a].offset + high.low * radix + low.low);
    digits[a].step[a] = map[a].divisor;
    return g_view(g, reached, from, digits);
}

// Where windows overlap after a long stride, most of a position's terms are fractions. Gives how
// many steps along axis j of the view make one such stride, or zero if few terms would be saved.
static int64_t find_hop(const view_axis *axis, const type *to, int j) {
    enum { LEAST_SAVING = 4 };
    for (int i = 0; i < to->rank && axis->step[j]; i++) {
        int64_t hop = abs64(axis->step[i] / axis->step[j]), size = to->dims[j];
        if (axis->step[i] % axis->step[j] == 0 && hop > 1 && hop < size &&
            min64(size, to->dims[i]) >= LEAST_SAVING * ceil_div(size, hop))
            return hop;
    }
    return 0;
}

// Transposes with axis j of the view cut into hops, which makes a position two digits.
static ref transpose_hops(graph *g, ref gradient, const view_axis *map, const type *from, int j,
                          int64_t hop) {
    type cut = *type_at(g, gradient);
    int64_t hops = ceil_div(cut.dims[j], hop);
    view_axis *longer = NEW_ARRAY(g->arena, view_axis, MAX_RANK);
    memcpy(longer, map, (size_t)from->rank * sizeof *map);
    for (int k = cut.rank++; k > j; k--) {
        cut.dims[k] = cut.dims[k - 1];
        for (int a = 0; a < from->rank; a++)
            longer[a].step[k] = map[a].step[k - 1];
    }
    cut.dims[j] = hops;
    cut.dims[j + 1] = hop;
    for (int a = 0; a < from->rank; a++)
        longer[a].step[j] *= hop;
    gradient = g_reshape(g, g_slice(g, gradient, j, 0, hops * hop), &cut);
    return transpose_view(g, gradient, longer, from);
}

static ref transpose_solved(graph *g, ref gradient, const view_axis *map, const type *from) {
    inverse v = invert(g, map, from, type_at(g, gradient));
    const node *product = node_at(g, gradient);
    // After a stride, one contraction would mostly multiply padding.
    bool contracts = v.summed && product->op == OP_CONTRACT &&
                     v.source.rank == product->type.rank &&
                     type_count(&v.shape) <= 2 * type_count(&product->type);
    ref contracted = contracts ? contract_through(g, product, &v) : NO_REF;
    if (contracted != NO_REF)
        return g_reshape(g, contracted, from);
    ref terms = g_view(g, g_reshape(g, gradient, &v.source), &v.shape, v.map);
    return g_reshape(g, g_reduce(g, OP_SUM, terms, v.summed), from);
}

ref transpose_view(graph *g, ref gradient, const view_axis *map, const type *from) {
    uint64_t repeated = view_repeated_axes(map, from->rank, type_at(g, gradient));
    gradient = g_reduce(g, OP_SUM, gradient, repeated);
    for (int a = 0; a < from->rank && from->rank < MAX_RANK; a++) {
        int64_t radix = find_radix(&map[a], type_at(g, gradient));
        if (radix)
            return transpose_digits(g, gradient, map, from, a, radix);
    }
    const type *to = type_at(g, gradient);
    bool has_room = to->rank < MAX_RANK && from->rank + to->rank / 2 < MAX_RANK;
    for (int a = 0; a < from->rank && has_room; a++) {
        for (int j = 0; j < to->rank; j++) {
            int64_t hop = find_hop(&map[a], to, j);
            if (hop)
                return transpose_hops(g, gradient, map, from, j, hop);
        }
    }
    return transpose_solved(g, gradient, map, from);
}

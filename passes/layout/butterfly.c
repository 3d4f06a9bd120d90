// A product with a Fourier matrix takes far fewer operations as butterflies, if its radix has no
// odd factor but one 3 or 5. As in Winograd's transforms, each term is a node of its own, and all
// the results are written out in one stage, so they stay in registers. Another axis of the data
// fills the lanes.
//
// The transposed matrix, which a gradient multiplies by, is that of the other direction.
#include "passes/layout/butterfly.h"

#include "base/integer.h"
#include "ir/graph/fourier.h"
#include "ir/graph/view.h"
#include "ir/target/cpu_tuning.h"
#include "passes/layout/convolution.h"

#include <math.h>

enum { LARGEST_RADIX = 32, LARGEST_ODD_FACTOR = 5, MOST_PARTS = 2 * LARGEST_RADIX + 2 };

// Arithmetic in which NO_REF is zero, and signs are kept aside until an addition takes them.

typedef struct term {
    ref node;
    bool negated;
} term;

typedef struct number {
    term part[2];
} number;

static const term ZERO = {NO_REF, false};

static term negative(term x) { return (term){x.node, !x.negated}; }

static term plus(graph *g, term x, term y) {
    if (x.node == NO_REF || y.node == NO_REF)
        return x.node == NO_REF ? y : x;
    if (x.negated == y.negated)
        return (term){g_binary(g, OP_ADD, x.node, y.node), x.negated};
    return (term){g_binary(g, OP_SUB, x.negated ? y.node : x.node, x.negated ? x.node : y.node)};
}

static term times(graph *g, term x, double factor) {
    if (x.node == NO_REF || fabs(factor) < 1e-9)
        return ZERO;
    if (fabs(factor) < 1 - 1e-9)
        x.node = g_binary(g, OP_MUL, x.node, g_number(g, type_at(g, x.node), fabs(factor)));
    return factor < 0 ? negative(x) : x;
}

static number turned(graph *g, number z, double angle) {
    double c = cos(angle), s = sin(angle);
    if (fabs(fabs(c) - fabs(s)) < 1e-9) { // On a diagonal, the two parts share their factor.
        double sign = copysign(1, c * s);
        return (number){{times(g, plus(g, z.part[0], times(g, z.part[1], -sign)), c),
                         times(g, plus(g, times(g, z.part[0], sign), z.part[1]), c)}};
    }
    return (number){{plus(g, times(g, z.part[0], c), times(g, z.part[1], -s)),
                     plus(g, times(g, z.part[0], s), times(g, z.part[1], c))}};
}

// z + factor w.
static number sum(graph *g, number z, number w, double factor) {
    return (number){{plus(g, z.part[0], times(g, w.part[0], factor)),
                     plus(g, z.part[1], times(g, w.part[1], factor))}};
}

// Terms that mirror each other share their cosine and sine, and so do results.
static void odd_transform(graph *g, const number *in, int stride, int count, double turn,
                          number *out) {
    for (int k = 0; k <= count / 2; k++) {
        number even = *in, odd = {{ZERO, ZERO}};
        for (ptrdiff_t j = 1; j <= count / 2; j++) {
            number z = in[j * stride], w = in[(count - j) * stride];
            even = sum(g, even, sum(g, z, w, 1), cos(turn * (double)j * k / count));
            odd = sum(g, odd, sum(g, z, w, -1), sin(turn * (double)j * k / count));
        }
        odd = (number){{negative(odd.part[1]), odd.part[0]}};
        out[k] = sum(g, even, odd, 1);
        out[(count - k) % count] = sum(g, even, odd, -1);
    }
}

// The transform of `count` numbers that lie `stride` apart. Of real ones, the second half mirrors
// the first.
static void transform(graph *g, const number *in, int stride, int count, double turn, number *out) {
    if (count % 2) {
        odd_transform(g, in, stride, count, turn, out);
        return;
    }
    int half = count / 2;
    transform(g, in, 2 * stride, half, turn, out);
    transform(g, in + stride, 2 * stride, half, turn, out + half);
    for (int k = 0; k < half; k++) {
        number even = out[k], odd = turned(g, out[half + k], turn * k / count);
        for (int p = 0; p < 2; p++) {
            out[k].part[p] = plus(g, even.part[p], odd.part[p]);
            out[half + k].part[p] = plus(g, even.part[p], negative(odd.part[p]));
        }
    }
    bool is_real = true;
    for (int k = 0, at = 0; k < count; k++, at += stride)
        is_real &= in[at].part[1].node == NO_REF;
    for (int k = half + 1; is_real && k < count; k++)
        out[k] = (number){{out[count - k].part[0], negative(out[count - k].part[1])}};
}

// Joins `parts`, each 1 long, along `axis`. It is a tree, so that at a known position only one
// branch of each choice is looked at.
static ref stacked(graph *g, const ref *parts, int count, int axis) {
    if (count == 1)
        return *parts;
    int first = count / 2;
    ref low = stacked(g, parts, first, axis), high = stacked(g, parts + first, count - first, axis);
    type all = type_resized(type_at(g, low), axis, count);
    view_axis map[MAX_RANK];
    view_identity(map, all.rank);
    ref is_low = g_number(g, (type[]){type_as(type_at(g, low), FRIT_BOOL)}, 1);
    is_low = g_view(g, is_low, &all, map);
    low = g_view(g, low, &all, map);
    map[axis].offset = -first;
    return g_where(g, is_low, low, g_view(g, high, &all, map));
}

// Matching.

// The positions along some axes of the matrix, row-major, as offsets into its elements.
typedef struct offsets {
    int count, rank;
    int64_t at[MOST_PARTS];
    int labels[MAX_RANK];
} offsets;

typedef struct product {
    fourier_matrix matrix;
    offsets summed, kept;
    bool transposed;
} product;

static bool add_axis(offsets *o, int label, int64_t size, int64_t stride) {
    if (o->count * size > MOST_PARTS)
        return false;
    o->labels[o->rank++] = label;
    o->count *= (int)size;
    for (int i = o->count - 1; i >= 0; i--)
        o->at[i] = o->at[i / size] + i % size * stride;
    return true;
}

static int axis_with(const uint8_t *labels, const type *t, int label) {
    each_bit (axis, type_long_axes(t))
        if (labels[axis] == label)
            return axis;
    return -1;
}

// Whether `within` stays inside one row of the matrix, and `across` goes by whole rows.
static bool divides(const offsets *within, const offsets *across, int64_t row) {
    bool holds = true;
    for (int i = 0; i < within->count; i++)
        holds &= within->at[i] < row;
    for (int i = 0; i < across->count; i++)
        holds &= across->at[i] % row == 0;
    return holds;
}

static const node *before_reshapes(const graph *g, ref r) {
    while (node_at(g, r)->op == OP_RESHAPE)
        r = node_at(g, r)->in[0];
    return node_at(g, r);
}

static bool matches(const layout *l, const node *n, int side, product *p) {
    const node *operand = node_at(l->old, n->in[side]);
    ref source = operand->op == OP_VIEW ? operand->in[0] : n->in[side];
    const node *marked = before_reshapes(l->old, source);
    if (!is_fourier_matrix(marked) || before_reshapes(l->old, marked->in[0])->op != OP_PARAM)
        return false;
    *p = (product){fourier_matrix_of(marked), {1}, {1}};
    reading x = reading_of(l, n->in[side]);
    const type *whole = type_at(l->g, x.source);
    int64_t row = (int64_t)p->matrix.parts_in * p->matrix.columns;
    bool fits = p->matrix.radix <= LARGEST_RADIX &&
                p->matrix.radix >> __builtin_ctz(p->matrix.radix) <= LARGEST_ODD_FACTOR &&
                view_in_range(x.map, whole, &x.type);
    fits &= type_count(whole) <= 2 * row * p->matrix.rows;
    for (int a = 0; a < whole->rank; a++)
        fits &= x.map[a].offset == 0 && x.map[a].divisor == 1;
    each_bit (axis, type_long_axes(&x.type)) {
        int label = (side ? n->labels.right : n->labels.left)[axis];
        bool is_kept = axis_with(n->labels.result, &n->type, label) >= 0;
        bool in_data = axis_with(side ? n->labels.left : n->labels.right,
                                 type_at(l->old, n->in[!side]), label) >= 0;
        fits = fits && is_kept != in_data &&
               add_axis(is_kept ? &p->kept : &p->summed, label, x.type.dims[axis],
                        reading_stride(l->g, &x, axis));
    }
    p->transposed = !divides(&p->summed, &p->kept, row);
    return fits && (!p->transposed || divides(&p->kept, &p->summed, row));
}

// The part of one of `numbers` that an offset along the matrix's rows, or along its columns, names.
static term *named(number *numbers, const fourier_matrix *m, int64_t offset, bool along_rows) {
    int64_t at = along_rows ? offset / m->parts_in / m->columns : offset;
    int count = along_rows ? m->rows : m->columns;
    return &numbers[at % count % m->radix].part[at / count];
}

// From [others..., summed, lanes] to [others..., kept, lanes].
static ref butterflies(graph *g, const product *p, ref data) {
    int axis = type_at(g, data)->rank - 2;
    number in[LARGEST_RADIX], out[LARGEST_RADIX];
    for (int i = 0; i < LARGEST_RADIX; i++)
        in[i] = (number){{ZERO, ZERO}};
    for (int i = 0; i < p->summed.count; i++) {
        term *place = named(in, &p->matrix, p->summed.at[i], p->transposed);
        *place = plus(g, *place, (term){g_slice(g, data, axis, i, 1)});
    }
    transform(g, in, 1, p->matrix.radix, p->matrix.inverse != p->transposed ? 2 * M_PI : -2 * M_PI,
              out);
    type one = type_resized(type_at(g, data), axis, 1);
    ref parts[MOST_PARTS] = {0};
    for (int i = 0; i < p->kept.count; i++) {
        term y = *named(out, &p->matrix, p->kept.at[i], !p->transposed);
        parts[i] = y.node == NO_REF ? g_number(g, &one, 0)
                   : y.negated      ? g_binary(g, OP_SUB, g_number(g, &one, 0), y.node)
                                    : y.node;
    }
    return in_slabs(g, stacked(g, parts, p->kept.count, axis), BIT(axis));
}

// Axes in the order that the butterflies have them.
typedef struct arrangement {
    int count, axes[MAX_RANK];
} arrangement;

static arrangement arranged(const uint8_t *labels, const type *t, const arrangement *shared,
                            const offsets *own) {
    arrangement a = {0};
    each_bit (axis, (BIT(t->rank) - 1) & ~type_long_axes(t))
        a.axes[a.count++] = axis;
    for (int i = 0; i < shared->count; i++) {
        for (int k = 0; i == shared->count - 1 && k < own->rank; k++)
            a.axes[a.count++] = axis_with(labels, t, own->labels[k]);
        a.axes[a.count++] = axis_with(labels, t, shared->axes[i]);
    }
    return a;
}

// A bit for the summed axis of `x` that is 2 long, if any. Its two positions read the same numbers.
static uint64_t parts_axis(const graph *g, const laid *x, const uint8_t *labels,
                           const offsets *summed) {
    const type *t = type_at(g, x->value);
    for (int axis = 0; axis < t->rank; axis++)
        for (int k = 0; t->dims[axis] == 2 && k < summed->rank; k++)
            if (labels[x->order[axis]] == summed->labels[k])
                return BIT(axis);
    return 0;
}

static bool lay_product(layout *l, ref r, int side, const product *p) {
    graph *g = l->g;
    const node *n = node_at(l->old, r);
    const type *given = type_at(l->old, n->in[side]);
    const uint8_t *labels = side ? n->labels.right : n->labels.left;
    arrangement shared = {0}; // as labels
    type data = {n->type.dtype};
    each_bit (axis, type_long_axes(given))
        if (axis_with(n->labels.result, &n->type, labels[axis]) >= 0) {
            shared.axes[shared.count++] = labels[axis];
            data.dims[data.rank++] = given->dims[axis];
        }
    if (!shared.count || data.rank == MAX_RANK ||
        data.dims[data.rank - 1] < FEWEST_BUTTERFLY_LANES ||
        type_count(&data) * p->matrix.radix < LEAST_BUTTERFLIES || p->kept.count == 1)
        return false;
    data.dims[data.rank] = data.dims[data.rank - 1];
    data.dims[data.rank++ - 1] = p->summed.count;

    arrangement from = arranged(labels, given, &shared, &p->summed);
    laid source = l->nodes[n->in[side]];
    reading in_memory = reading_of(l, n->in[side]);
    // A stage of its own transposes it in blocks, after it is computed, so that there is one array.
    bool transposes = reading_stride(g, &in_memory, from.axes[from.count - 1]) > 2;
    if (transposes && op_is_elementwise(node_at(g, source.value)->op))
        source.value = in_slabs(g, source.value, parts_axis(g, &source, labels, &p->summed));
    ref x = laid_as(g, &source, from.axes);
    x = transposes ? in_slabs(g, x, 0) : x;
    ref y = butterflies(g, p, g_reshape(g, x, &data));

    arrangement to = arranged(n->labels.result, &n->type, &shared, &p->kept);
    type shape = n->type;
    for (int i = 0; i < to.count; i++)
        shape.dims[i] = n->type.dims[l->nodes[r].order[i] = to.axes[i]];
    l->nodes[r].value = g_reshape(g, y, &shape);
    return true;
}

bool lay_butterflies(layout *l, ref r) {
    const node *n = node_at(l->old, r);
    product p;
    for (int side = 0; n->op == OP_CONTRACT && side < 2; side++)
        if (matches(l, n, side, &p))
            return lay_product(l, r, !side, &p);
    return false;
}

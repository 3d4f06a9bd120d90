// A contraction is a convolution if one operand is a view of windows. It is a pointwise one if it
// sums over the channels of data that already has those last, and the gradient of such a one if it
// sums over everything else. Its labels are then sorted into the roles that convolution.h names.
#include "passes/layout/match.h"

#include "base/integer.h"
#include "ir/graph/fourier.h"
#include "ir/graph/view.h"
#include "ir/target/cpu_tuning.h"
#include "passes/derive/rules.h"
#include "passes/layout/convolution.h"

// A sum of windows that a stride has spread out, over a contraction: one that stores columns.
static bool sums_columns(const graph *g, const node *n) {
    const node *view = n->op == OP_SUM ? node_at(g, n->in[0]) : n;
    return n->op == OP_SUM && view->op == OP_VIEW && node_at(g, view->in[0])->op == OP_CONTRACT &&
           type_count(&view->type) > type_count(type_at(g, view->in[0]));
}

bool may_convolve(const graph *g) {
    bool found = false;
    vec_each (n, &g->nodes) {
        if (n->op == OP_SLAB)
            return false;
        found |= sums_columns(g, n) || is_fourier_matrix(n);
        for (int side = 0; n->op == OP_CONTRACT && side < 2; side++)
            found |= node_at(g, n->in[side])->op == OP_VIEW && type_at(g, n->in[side])->rank > 2;
    }
    return found;
}

typedef struct label_list {
    int count, at[MAX_LABELS];
} label_list;

// An operand, and its axis for each label.
typedef struct factor {
    reading reading;
    int axis[MAX_LABELS];
    uint64_t labels; // those longer than 1
    bool is_moved;
} factor;

typedef struct match {
    factor data, weights;
    uint64_t kept; // the result's labels
    int result_axis[MAX_LABELS];
    label_list positions, groups, terms, columns;
} match;

static factor factor_of(const layout *l, const node *n, int side) {
    factor f = {reading_of(l, n->in[side])};
    const uint8_t *labels = side ? n->labels.right : n->labels.left;
    each_bit (axis, type_long_axes(&f.reading.type)) {
        f.axis[labels[axis]] = axis;
        f.labels |= BIT(labels[axis]);
    }
    f.is_moved = laid_is_moved(l->g, &l->nodes[f.reading.node]);
    return f;
}

static int64_t stride_of(const graph *g, const factor *f, int label) {
    return reading_stride(g, &f->reading, f->axis[label]);
}

static int64_t count_of(const factor *f, uint64_t labels) {
    int64_t count = 1;
    each_bit (label, labels)
        count *= f->reading.type.dims[f->axis[label]];
    return count;
}

// Those of `labels` that move along axis `a` of the source.
static uint64_t movers(const factor *f, int a, uint64_t labels) {
    uint64_t moving = 0;
    each_bit (label, labels & f->labels)
        moving |= f->reading.map[a].step[f->axis[label]] ? BIT(label) : 0;
    return moving;
}

typedef enum form { NO_WINDOWS, SUMS_TAPS, KEEPS_TAPS } form;

// Whether a position and a term ever reach the same element of a flat source.
static bool windows_overlap(const factor *f, uint64_t positions, uint64_t terms) {
    each_bit (position, movers(f, 0, positions))
        each_bit (term, movers(f, 0, terms)) {
            int64_t far = abs64(f->reading.map[0].step[f->axis[position]]),
                    near = abs64(f->reading.map[0].step[f->axis[term]]);
            if (far < near * count_of(f, BIT(term)) && near < far * count_of(f, BIT(position)))
                return true;
        }
    return false;
}

// Of the two labels along a sliding axis, the tap is the shorter.
static form form_of(const graph *g, const factor *f, uint64_t positions, uint64_t terms) {
    // A slice of a stored tensor, such as a cache of keys, has all its axes along one.
    if (type_at(g, f->reading.source)->rank == 1 && !windows_overlap(f, positions, terms))
        return NO_WINDOWS;
    int64_t kept = 1, summed = 1;
    for (int a = 0; a < type_at(g, f->reading.source)->rank; a++)
        if (movers(f, a, positions) && movers(f, a, terms)) {
            kept *= count_of(f, movers(f, a, positions));
            summed *= count_of(f, movers(f, a, terms));
        }
    return kept == 1 ? NO_WINDOWS : kept < summed && kept <= MOST_TAPS ? KEEPS_TAPS : SUMS_TAPS;
}

// Whether memory is contiguous along one of `labels`.
static bool runs_along(const graph *g, const factor *f, uint64_t labels) {
    each_bit (label, labels)
        if (stride_of(g, f, label) == 1)
            return true;
    return false;
}

static label_list by_result(const match *m, uint64_t labels) {
    label_list list = {0};
    for (int axis = 0; axis < MAX_RANK; axis++)
        each_bit (label, labels)
            if (m->result_axis[label] == axis)
                list.at[list.count++] = label;
    return list;
}

static label_list by_memory(const graph *g, const factor *f, uint64_t labels) {
    label_list list = {0};
    each_bit (label, labels) {
        int at = list.count++;
        for (; at > 0 && stride_of(g, f, list.at[at - 1]) < stride_of(g, f, label); at--)
            list.at[at] = list.at[at - 1];
        list.at[at] = label;
    }
    return list;
}

typedef struct roles {
    uint64_t positions, groups, terms, columns;
} roles;

// Data that has its channels first can have its positions across the lanes, with no work of its own
// for the layout. That is better for few channels, small depthwise windows, or weights used once.
static bool gains(const graph *g, const match *m, roles r, bool steady, bool is_gradient) {
    const factor *data = &m->data;
    if (!r.columns && r.groups)
        return !is_gradient &&
               (runs_along(g, data, r.groups) || (count_of(data, r.groups) >= FEWEST_COLUMNS &&
                                                  count_of(data, r.terms) > UNROLLED_TAPS));
    if (!r.columns)
        return !is_gradient && data->is_moved;
    return data->is_moved ||
           (count_of(&m->weights, r.columns) >= FEWEST_COLUMNS &&
            (steady || is_gradient || count_of(data, r.positions) >= FEWEST_POSITIONS));
}

// Sorts the labels, and says whether this way round is a convolution that is worth the trouble.
static bool sort_labels(const layout *l, match *m, bool steady, bool *is_gradient) {
    const graph *g = l->g;
    const factor *data = &m->data, *weights = &m->weights;
    uint64_t both = data->labels & weights->labels, terms = both & ~m->kept;
    uint64_t positions = data->labels & ~both, columns = weights->labels & ~both;
    uint64_t groups = both & m->kept;
    form own = form_of(g, data, positions, terms);
    if (!positions || !terms || form_of(g, weights, columns, terms) != NO_WINDOWS ||
        (double)count_of(data, data->labels) * (double)count_of(weights, columns) <
            LEAST_CONVOLUTION)
        return false;
    bool channels_last = runs_along(g, data, groups | (own == KEEPS_TAPS ? positions : terms));
    bool is_pointwise = data->is_moved && !weights->is_moved && channels_last && columns;
    bool by_weights = data->is_moved && weights->is_moved && runs_along(g, data, positions) &&
                      runs_along(g, weights, columns);
    *is_gradient = own == KEEPS_TAPS || (own == NO_WINDOWS && by_weights);
    if (own == NO_WINDOWS && !is_pointwise && !by_weights)
        return false;
    if (!gains(g, m, (roles){positions, groups, terms, columns}, steady, *is_gradient))
        return false;
    m->positions = by_result(m, positions);
    m->groups = by_result(m, groups);
    m->terms = by_memory(g, weights, terms);
    // A transposed convolution may have its taps among the columns, after the channels.
    label_list in_order = m->columns = by_result(m, columns);
    for (int i = 0; i < in_order.count; i++)
        m->columns.at[i] = in_order.at[(i + 1) % in_order.count];
    int shared = m->groups.count + 2;
    return shared + m->terms.count + m->columns.count <= MAX_RANK &&
           shared + m->positions.count + m->columns.count <= MAX_RANK;
}

static label_list joined(const label_list *a, const label_list *b, const label_list *c) {
    label_list all = *a;
    for (int i = 0; i < b->count + c->count; i++)
        all.at[all.count++] = i < b->count ? b->at[i] : c->at[i - b->count];
    return all;
}

// The factor with the axes that `labels` name, in their order.
static reading arranged(const graph *g, const factor *f, label_list labels) {
    reading x = f->reading;
    x.type.rank = labels.count;
    for (int i = 0; i < labels.count; i++)
        x.type.dims[i] = f->reading.type.dims[f->axis[labels.at[i]]];
    for (int a = 0; a < type_at(g, x.source)->rank; a++)
        for (int i = 0; i < MAX_RANK; i++)
            x.map[a].step[i] = i < labels.count ? f->reading.map[a].step[f->axis[labels.at[i]]] : 0;
    return x;
}

// The convolution's result as the node's, which has axes of length 1 as well.
static laid laid_result(graph *g, const match *m, ref result, const type *whole) {
    label_list labels = joined(&m->positions, &m->groups, &m->columns);
    laid x = {0};
    type t = {whole->dtype};
    each_bit (axis, (BIT(whole->rank) - 1) & ~type_long_axes(whole))
        x.order[t.rank++] = axis;
    for (int i = 0; i < labels.count; i++)
        x.order[t.rank++] = m->result_axis[labels.at[i]];
    for (int i = 0; i < t.rank; i++)
        t.dims[i] = whole->dims[x.order[i]];
    x.value = g_reshape(g, result, &t);
    return x;
}

static ref convolve_match(layout *l, const match *m, bool steady) {
    graph *g = l->g;
    reading data = arranged(g, &m->data, joined(&m->positions, &m->groups, &m->terms));
    reading weights = arranged(g, &m->weights, joined(&m->groups, &m->terms, &m->columns));
    convolution c = {data.source,
                     g_view(g, weights.source, &weights.type, weights.map),
                     data.type,
                     .positions = m->positions.count,
                     .groups = m->groups.count,
                     .terms = m->terms.count,
                     .columns = m->columns.count,
                     .steady = steady};
    for (int a = 0; a < type_at(g, c.data)->rank; a++)
        c.map[a] = data.map[a];
    return convolve(g, &c);
}

bool lay_convolution(layout *l, ref r) {
    const node *n = node_at(l->old, r);
    if (n->type.dtype != FRIT_F32 && n->type.dtype != FRIT_F64)
        return false;
    const node *view = sums_columns(l->old, n) ? node_at(l->old, n->in[0]) : NULL;
    ref product = view ? contract_summed_view(l->old, view, n->axes) : r;
    if (product == NO_REF || node_at(l->old, product)->op != OP_CONTRACT)
        return false;
    const node *contraction = node_at(l->old, product);
    for (int side = 0; side < 2; side++) {
        match m = {factor_of(l, contraction, side), factor_of(l, contraction, !side)};
        for (int axis = 0; axis < contraction->type.rank; axis++) {
            int label = contraction->labels.result[axis];
            m.kept |= BIT(label);
            m.result_axis[label] = view ? label : axis;
        }
        bool steady = l->steady[m.weights.reading.node], is_gradient = false;
        if (!sort_labels(l, &m, steady, &is_gradient))
            continue;
        laid x = laid_result(l->g, &m, convolve_match(l, &m, steady), &n->type);
        // What is done with a weight's gradient is best done in the weight's order.
        l->nodes[r] = is_gradient ? laid_in_order(laid_as(l->g, &x, NULL)) : x;
        return true;
    }
    return false;
}

// Direct convolution. The data is padded once, so that its windows are plain addresses and nothing
// is unfolded. The weights are packed into panels as wide as a register tile. The result has the
// channels last, which is the order in which the tile makes them.
#include "passes/layout/convolution.h"

#include "base/integer.h"
#include "ir/graph/view.h"
#include "ir/target/cpu_tuning.h"

#include <string.h>

int64_t count_of_axes(const type *t, int first, int count) {
    int64_t product = 1;
    for (int axis = first; axis < first + count; axis++)
        product *= t->dims[axis];
    return product;
}

int64_t column_count(const graph *g, const convolution *c) {
    return count_of_axes(type_at(g, c->weights), c->groups + c->terms, c->columns);
}

type convolution_type(const graph *g, const convolution *c) {
    type t = c->windows;
    t.rank = first_term(c);
    for (int i = 0; i < c->columns; i++)
        t.dims[t.rank++] = type_at(g, c->weights)->dims[c->groups + c->terms + i];
    return t;
}

int64_t window_stride(const graph *g, const convolution *c, int axis) {
    const type *data = type_at(g, c->data);
    int64_t strides[MAX_RANK], stride = 0;
    type_strides(data, strides);
    for (int a = 0; a < data->rank; a++)
        stride += abs64(c->map[a].step[axis]) * strides[a];
    return stride;
}

int find_slidings(const convolution *c, int data_rank, sliding *found) {
    int count = 0;
    for (int a = 0; a < data_rank; a++) {
        sliding s = {a, -1, -1};
        int movers = 0;
        each_bit (axis, type_long_axes(&c->windows)) {
            if (!c->map[a].step[axis])
                continue;
            movers++;
            s.position = axis < c->positions ? axis : s.position;
            s.tap = axis >= first_term(c) ? axis : s.tap;
        }
        bool alone = movers == 2 && s.position >= 0 && s.tap >= 0;
        for (int other = 0; alone && other < data_rank; other++)
            alone = other == a || (!c->map[other].step[s.position] && !c->map[other].step[s.tap]);
        if (alone)
            found[count++] = s;
    }
    return count;
}

void reverse_taps(graph *g, convolution *c, int tap) {
    int64_t last = c->windows.dims[tap] - 1;
    for (int a = 0; a < type_at(g, c->data)->rank; a++) {
        c->map[a].offset += last * c->map[a].step[tap];
        c->map[a].step[tap] *= -1;
    }
    const type *t = type_at(g, c->weights);
    view_axis flip[MAX_RANK];
    view_identity(flip, t->rank);
    flip[weight_axis(c, tap)].offset = last;
    flip[weight_axis(c, tap)].step[weight_axis(c, tap)] = -1;
    c->weights = g_view(g, c->weights, t, flip);
}

ref in_slabs(graph *g, ref x, uint64_t unrolled) {
    node n = {.op = OP_SLAB, .arity = 1, .in = &x, .type = *type_at(g, x)};
    n.axes = unrolled;
    return node_at(g, x)->op == OP_SLAB ? x : graph_add(g, &n);
}

void put_last(graph *g, convolution *c, int axis) {
    if (window_stride(g, c, axis) == 1)
        return;
    const convolution old = *c;
    int order[MAX_RANK], count = 0;
    for (int last = 0; last < 2; last++)
        for (int a = 0; a < type_at(g, old.data)->rank; a++)
            if ((old.map[a].step[axis] != 0) == last) {
                c->map[count] = old.map[a];
                order[count++] = a;
            }
    // It is stored by itself, since only loads that meet no padding are transposed in blocks.
    c->data = in_slabs(g, g_permute(g, old.data, order), 0);
}

// The windows, as a view that stays inside a stored array.
static ref padded_windows(graph *g, const convolution *c) {
    type padded = *type_at(g, c->data);
    view_axis pad[MAX_RANK], inside[MAX_RANK];
    view_identity(pad, padded.rank);
    for (int a = 0; a < padded.rank; a++) {
        view_span span = view_axis_span(&c->map[a], &c->windows);
        inside[a] = c->map[a];
        if (c->map[a].divisor == 1 && span.low >= 0 && span.high < padded.dims[a])
            continue;
        padded.dims[a] = span.high - span.low + 1;
        pad[a].offset = span.low;
        pad[a].divisor = c->map[a].divisor;
        inside[a].offset -= span.low;
        inside[a].divisor = 1;
    }
    return g_view(g, in_slabs(g, g_view(g, c->data, &padded, pad), 0), &c->windows, inside);
}

// Wide panels load least for each multiplication, but what they overhang is computed too. The width
// is the same for every processor, so that an export for several holds its weights once.
static int64_t panel_width(frit_dtype dtype, int64_t columns) {
    int64_t line = CACHE_LINE / dtype_size(dtype), best = 1;
    for (int lines = 2; lines <= COUNT_OF(PANEL_PRICES); lines++)
        if ((double)round_up(columns, lines * line) * PANEL_PRICES[lines - 1] <=
            (double)round_up(columns, best * line) * PANEL_PRICES[best - 1])
            best = lines;
    return best * line;
}

// The weights as [groups, panels, terms, width].
static ref panels_of(graph *g, const convolution *c, int64_t width) {
    type flat = *type_at(g, c->weights), packed = flat;
    int column = c->groups + c->terms;
    flat.dims[column] = column_count(g, c);
    flat.rank = column + 1;
    view_axis map[MAX_RANK];
    for (int a = 0; a < column; a++) {
        int to = a + (a >= c->groups);
        map[a] = (view_axis){.divisor = 1};
        map[a].step[to] = 1;
        packed.dims[to] = flat.dims[a];
    }
    map[column] = (view_axis){.divisor = 1};
    map[column].step[c->groups] = width;
    map[column].step[column + 1] = 1;
    packed.dims[c->groups] = ceil_div(flat.dims[column], width);
    packed.dims[column + 1] = width;
    packed.rank = column + 2;
    return in_slabs(g, g_view(g, g_reshape(g, c->weights, &flat), &packed, map), c->unrolled);
}

// Appends the labels from `first` up to `end`.
static int put_labels(uint8_t *labels, int count, int first, int end) {
    while (first < end)
        labels[count++] = (uint8_t)first++;
    return count;
}

// With one column, each group's sum has a lane to itself.
static ref convolve_depthwise(graph *g, convolution *c) {
    put_last(g, c, first_term(c) - 1);
    contraction_labels labels = {0};
    int rank = c->windows.rank, order[MAX_RANK];
    put_labels(labels.left, 0, 0, rank);
    put_labels(labels.result, 0, 0, first_term(c));
    put_labels(labels.right, put_labels(labels.right, 0, first_term(c), rank), c->positions,
               first_term(c));
    type plain = *type_at(g, c->weights);
    plain.rank = c->groups + c->terms;
    for (int i = 0; i < plain.rank; i++)
        order[i] = weight_axis(c, labels.right[i]);
    ref weights = in_slabs(g, g_permute(g, g_reshape(g, c->weights, &plain), order), 0);
    ref sums = g_contract(g, padded_windows(g, c), weights, &labels, first_term(c));
    return g_reshape(g, in_slabs(g, sums, 0), (type[]){convolution_type(g, c)});
}

static bool sums_channels(const graph *g, const convolution *c) {
    sliding all[MAX_RANK];
    return find_slidings(c, type_at(g, c->data)->rank, all) < c->terms;
}

ref convolve_directly(graph *g, const convolution *c) {
    int64_t columns = column_count(g, c);
    if (columns == 1 && c->groups &&
        (window_stride(g, c, first_term(c) - 1) == 1 || !sums_channels(g, c)))
        return convolve_depthwise(g, (convolution[]){*c});
    int64_t width = panel_width(c->windows.dtype, columns);
    int rank = c->windows.rank, kept = first_term(c), panel = rank, lane = rank + 1;
    contraction_labels labels = {0};
    put_labels(labels.left, 0, 0, rank);
    int count = put_labels(labels.right, 0, c->positions, kept);
    labels.right[count++] = (uint8_t)panel;
    labels.right[put_labels(labels.right, count, kept, rank)] = (uint8_t)lane;
    // Groups that stay apart afterwards go first, so that each product writes one run of memory.
    int first = c->unrolled ? c->positions : 0, order[MAX_RANK];
    count = put_labels(labels.result, put_labels(labels.result, 0, first, kept), 0, first);
    put_labels(labels.result, count, panel, lane + 1);
    ref windows = padded_windows(g, c);
    ref sums = in_slabs(g, g_contract(g, windows, panels_of(g, c, width), &labels, kept + 2), 0);
    type wide = type_resized(type_at(g, sums), kept, round_up(columns, width));
    wide.rank = kept + 1;
    for (int axis = 0; axis <= kept; axis++)
        order[axis < kept ? labels.result[axis] : kept] = axis;
    sums = g_permute(g, g_slice(g, g_reshape(g, sums, &wide), kept, 0, columns), order);
    return g_reshape(g, sums, (type[]){convolution_type(g, c)});
}

ref convolve(graph *g, const convolution *c) {
    ref result = convolve_by_phases(g, c);
    if (result == NO_REF)
        result = convolve_by_winograd(g, c);
    return result == NO_REF ? convolve_directly(g, c) : result;
}

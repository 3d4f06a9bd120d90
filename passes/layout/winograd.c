// Winograd's F(2, 3). Two neighbouring results of a window of three take four multiplications
// instead of six:
//
//     m0 = (d0 - d2) g0                     y0 = m0 + m1 + m2
//     m1 = (d1 + d2) (g0 + g1 + g2) / 2     y1 = m1 - m2 - m3
//     m2 = (d2 - d1) (g0 - g1 + g2) / 2
//     m3 = (d1 - d3) g2
//
// Along two axes that is 16 instead of 36. The data's sums serve every column and the results' sums
// every channel, so they cost little, and each of the 16 products is an ordinary contraction over
// the channels. y0 does not read d3, nor y1 d0, so a NaN reaches no result that it would not have.
//
// The gradient by the weights is the transpose of this: the same sums of the data, times sums of
// the incoming gradient, added up over all the tiles.
#include "base/integer.h"
#include "ir/graph/view.h"
#include "ir/target/cpu_tuning.h"
#include "passes/layout/convolution.h"
#include "passes/layout/square.h"

#include <math.h>

enum { RESULTS = 2, TAPS = 3, POINTS = 4, MOST_AXES = 2 };

static void transform_data(graph *g, const ref *d, ref *out) {
    out[0] = g_binary(g, OP_SUB, d[0], d[2]);
    out[1] = g_binary(g, OP_ADD, d[1], d[2]);
    out[2] = g_binary(g, OP_SUB, d[2], d[1]);
    out[3] = g_binary(g, OP_SUB, d[1], d[3]);
}

static void transform_weights(graph *g, const ref *w, ref *out) {
    ref ends = g_binary(g, OP_ADD, w[0], w[2]), half = g_number(g, type_at(g, ends), 0.5);
    out[0] = w[0];
    out[1] = g_binary(g, OP_MUL, g_binary(g, OP_ADD, ends, w[1]), half);
    out[2] = g_binary(g, OP_MUL, g_binary(g, OP_SUB, ends, w[1]), half);
    out[3] = w[2];
}

static void transform_products(graph *g, const ref *m, ref *out) {
    out[0] = g_binary(g, OP_ADD, g_binary(g, OP_ADD, m[0], m[1]), m[2]);
    out[1] = g_binary(g, OP_SUB, g_binary(g, OP_SUB, m[1], m[2]), m[3]);
}

static void transpose_products(graph *g, const ref *y, ref *out) {
    out[0] = y[0];
    out[1] = g_binary(g, OP_ADD, y[0], y[1]);
    out[2] = g_binary(g, OP_SUB, y[0], y[1]);
    out[3] = g_unary(g, OP_NEG, y[1]);
}

static void transpose_weights(graph *g, const ref *u, ref *out) {
    ref half = g_number(g, type_at(g, u[0]), 0.5);
    ref middle = g_binary(g, OP_MUL, g_binary(g, OP_ADD, u[1], u[2]), half);
    out[0] = g_binary(g, OP_ADD, u[0], middle);
    out[1] = g_binary(g, OP_MUL, g_binary(g, OP_SUB, u[1], u[2]), half);
    out[2] = g_binary(g, OP_ADD, middle, u[3]);
}

typedef struct winograd {
    convolution c;
    int axes, channel;
    sliding at[MAX_RANK];
    int points[MOST_AXES]; // the axes that the products have after the positions
} winograd;

static bool applies(const graph *g, winograd *w) {
    const convolution *c = &w->c;
    w->axes = find_slidings(c, type_at(g, c->data)->rank, w->at);
    if (w->axes < 1 || w->axes > MOST_AXES || c->groups || c->terms != w->axes + 1 ||
        c->columns != 1 || c->positions + w->axes + 2 > MAX_RANK ||
        w->at[0].position > w->at[w->axes - 1].position)
        return false;
    uint64_t terms = (BIT(c->terms) - 1) << first_term(c);
    for (int i = 0; i < w->axes; i++) {
        const sliding *s = &w->at[i];
        const view_axis *axis = &c->map[s->axis];
        if (axis->divisor != 1 || axis->step[s->position] != 1 || abs64(axis->step[s->tap]) != 1 ||
            c->windows.dims[s->tap] != TAPS)
            return false;
        terms &= ~BIT(s->tap);
        w->points[i] = c->positions + i;
    }
    w->channel = next_bit(terms, 0);
    return true;
}

// Compares times, in multiplications of a vector. A slab takes at most `widest` channels at once.
static bool pays(const graph *g, const winograd *w, double widest) {
    const convolution *c = &w->c;
    double results = (double)count_of_axes(&c->windows, 0, c->positions), tiles = results;
    double taps = 1, points = 1;
    for (int i = 0; i < w->axes; i++) {
        int64_t length = c->windows.dims[w->at[i].position];
        tiles *= (double)ceil_div(length, RESULTS) / (double)length;
        taps *= TAPS;
        points *= POINTS;
    }
    const type *weights = type_at(g, c->weights);
    double channels = fmin((double)c->windows.dims[w->channel], widest);
    double columns = fmin((double)weights->dims[weights->rank - 1], widest);
    double weight = c->steady ? STEADY_WEIGHT_PRICE : FRESH_WEIGHT_PRICE;
    return points *
               (tiles * (1 + TRANSFORM_PRICE / channels + TRANSFORM_PRICE / columns) + weight) <
           taps * (results + weight);
}

// The data as [positions, channels], padded to whole tiles.
static ref padded_data(graph *g, const winograd *w) {
    const convolution *c = &w->c;
    const type *data = type_at(g, c->data);
    type to = c->windows;
    to.dims[c->positions] = to.dims[w->channel];
    to.rank = c->positions + 1;
    for (int i = 0; i < w->axes; i++)
        to.dims[w->at[i].position] = round_up(to.dims[w->at[i].position], RESULTS) + TAPS - 1;
    view_axis map[MAX_RANK];
    for (int a = 0; a < data->rank; a++) {
        map[a] = (view_axis){c->map[a].offset, c->map[a].divisor};
        for (int axis = 0; axis < to.rank; axis++)
            map[a].step[axis] = c->map[a].step[axis < c->positions ? axis : w->channel];
    }
    return in_slabs(g, g_view(g, c->data, &to, map), 0);
}

static const int FIRST_AXES[] = {0, 1};

// As [points, tiles, channels].
static ref data_points(graph *g, const winograd *w) {
    ref padded = padded_data(g, w);
    type tiles = *type_at(g, padded);
    view_axis map[MAX_RANK];
    int along[MOST_AXES] = {0};
    view_identity(map, tiles.rank);
    for (int i = 0; i < w->axes; i++) {
        int p = along[i] = w->at[i].position;
        tiles.dims[p] = (tiles.dims[p] - TAPS + 1) / RESULTS;
        map[p].step[p] = RESULTS;
    }
    square d = square_of_views(g, padded, &tiles, map, along, w->axes, POINTS);
    ref points = square_stacked(g, (square[]){square_transformed(g, &d, transform_data, POINTS)},
                                FIRST_AXES);
    return in_slabs(g, points, BIT(w->axes) - 1);
}

// As [points, channels, columns].
static ref weight_points(graph *g, const winograd *w) {
    int taps[MOST_AXES] = {0};
    for (int i = 0; i < w->axes; i++)
        taps[i] = weight_axis(&w->c, w->at[i].tap);
    square s = square_of_slices(g, w->c.weights, taps, w->axes, TAPS);
    return square_stacked(g, (square[]){square_transformed(g, &s, transform_weights, POINTS)},
                          FIRST_AXES);
}

static ref results_of(graph *g, const winograd *w, ref products) {
    square m = square_of_slices(g, products, w->points, w->axes, POINTS);
    type whole = convolution_type(g, &w->c), even = whole;
    int within[MOST_AXES] = {0};
    for (int i = 0; i < w->axes; i++) {
        within[i] = w->at[i].position + 1 + i;
        even.dims[w->at[i].position] = round_up(even.dims[w->at[i].position], RESULTS);
    }
    ref y = square_stacked(g, (square[]){square_transformed(g, &m, transform_products, RESULTS)},
                           within);
    y = in_slabs(g, y, bits_of(within, w->axes));
    view_axis same[MAX_RANK];
    view_identity(same, whole.rank);
    return g_view(g, g_reshape(g, y, &even), &whole, same);
}

// The view of `x` whose axis i is its axis order[i], as the windows of `c`.
static void take_windows(const graph *g, convolution *c, ref x, const int *order) {
    c->data = x;
    c->windows = *type_at(g, x);
    for (int i = 0; i < c->windows.rank; i++)
        c->windows.dims[i] = type_at(g, x)->dims[order[i]];
    view_permute(c->map, c->windows.rank, order);
}

static ref forwards(graph *g, winograd *w) {
    int positions = w->c.positions, order[MAX_RANK] = {0};
    for (int i = 0; i < w->axes; i++)
        if (w->c.map[w->at[i].axis].step[w->at[i].tap] < 0)
            reverse_taps(g, &w->c, w->at[i].tap);
    put_last(g, &w->c, w->channel);
    convolution products = {.positions = positions,
                            .groups = w->axes,
                            .terms = 1,
                            .columns = 1,
                            .unrolled = BIT(w->axes) - 1};
    for (int i = 0; i <= positions + w->axes; i++)
        order[i] = i < positions ? w->axes + i : i < positions + w->axes ? i - positions : i;
    take_windows(g, &products, data_points(g, w), order);
    products.weights = weight_points(g, w);
    return results_of(g, w, convolve_directly(g, &products));
}

// The windows with their positions and terms changed round. If `c` is the gradient of a convolution
// by its weights, that gives the windows of the convolution itself.
static convolution changed_round(const graph *g, const convolution *c) {
    convolution other = *c;
    other.positions = c->terms;
    other.terms = c->positions;
    for (int i = 0; i < c->windows.rank; i++) {
        int from = (i + c->positions) % c->windows.rank;
        other.windows.dims[i] = c->windows.dims[from];
        for (int a = 0; a < type_at(g, c->data)->rank; a++)
            other.map[a].step[i] = c->map[a].step[from];
    }
    return other;
}

// As [points, tiles, columns].
static ref gradient_points(graph *g, const winograd *w) {
    type tiles = *type_at(g, w->c.weights);
    view_axis map[MAX_RANK];
    int along[MOST_AXES] = {0};
    view_identity(map, tiles.rank);
    for (int i = 0; i < w->axes; i++) {
        int p = along[i] = w->at[i].position;
        tiles.dims[p] = ceil_div(tiles.dims[p], RESULTS);
        map[p].step[p] = RESULTS;
    }
    square y = square_of_views(g, w->c.weights, &tiles, map, along, w->axes, RESULTS);
    return square_stacked(g, (square[]){square_transformed(g, &y, transpose_products, POINTS)},
                          FIRST_AXES);
}

// `w` is changed round, so its "weights" are the incoming gradient.
static ref by_weights(graph *g, winograd *w) {
    // Sharing the forward pass's sums would keep four times the data until now.
    w->c.data = g_tagged(g, OP_DISTINCT, w->c.data);
    put_last(g, &w->c, w->channel);
    convolution products = {.positions = 1,
                            .groups = w->axes,
                            .terms = w->c.positions,
                            .columns = 1,
                            .unrolled = BIT(w->axes) - 1};
    int order[MAX_RANK] = {w->axes + products.terms}, taps[MOST_AXES] = {0};
    for (int i = 0; i < order[0]; i++)
        order[i + 1] = i;
    take_windows(g, &products, data_points(g, w), order);
    products.weights = gradient_points(g, w);
    square u = square_of_slices(g, convolve_directly(g, &products), (int[]){1, 2}, w->axes, POINTS);
    for (int i = 0; i < w->axes; i++)
        taps[i] = w->at[i].tap - w->c.positions;
    ref sums =
        square_stacked(g, (square[]){square_transformed(g, &u, transpose_weights, TAPS)}, taps);
    return in_slabs(g, sums, bits_of(taps, w->axes));
}

ref convolve_by_winograd(graph *g, const convolution *c) {
    winograd w = {*c};
    if (applies(g, &w))
        return pays(g, &w, INFINITY) ? forwards(g, &w) : NO_REF;
    if (c->groups)
        return NO_REF;
    w.c = changed_round(g, c);
    w.c.steady = false;
    if (!applies(g, &w) || w.axes != MOST_AXES || w.at[0].tap > w.at[1].tap)
        return NO_REF;
    for (int i = 0; i < w.axes; i++)
        if (w.c.map[w.at[i].axis].step[w.at[i].tap] < 0)
            return NO_REF;
    return pays(g, &w, GRADIENT_CHANNELS) ? by_weights(g, &w) : NO_REF;
}

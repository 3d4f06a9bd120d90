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
#include "base/integer.h"
#include "ir/graph/view.h"
#include "ir/target/cpu_tuning.h"
#include "passes/layout/convolution.h"

enum { RESULTS = 2, TAPS = 3, POINTS = 4, MOST_AXES = 2 };

// Values of one type, in a line or a square. A line is the first row.
typedef struct square {
    ref at[POINTS][POINTS];
    int axes, size;
} square;

typedef void line_transform(graph *g, const ref *in, ref *out);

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

static int row_count(const square *s) { return s->axes == 1 ? 1 : s->size; }

static square transformed(graph *g, const square *s, line_transform *transform, int size) {
    square rows = {.axes = s->axes, .size = size}, both = rows;
    for (int i = 0; i < row_count(s); i++)
        transform(g, s->at[i], rows.at[i]);
    if (s->axes == 1)
        return rows;
    for (int j = 0; j < size; j++) {
        ref in[POINTS] = {0}, out[POINTS];
        for (int i = 0; i < s->size; i++)
            in[i] = rows.at[i][j];
        transform(g, in, out);
        for (int i = 0; i < size; i++)
            both.at[i][j] = out[i];
    }
    return both;
}

// The views of `x` through `map`, moved on by up to `size` along some axes of `x`.
static square pieces(graph *g, ref x, const type *to, const view_axis *map, const int *along,
                     int axes, int size) {
    square s = {.axes = axes, .size = size};
    for (int i = 0; i < row_count(&s); i++)
        for (int j = 0; j < size; j++) {
            view_axis moved[MAX_RANK];
            for (int a = 0; a < type_at(g, x)->rank; a++)
                moved[a] = map[a];
            moved[along[0]].offset += i;
            moved[along[axes - 1]].offset += j;
            s.at[i][j] = g_view(g, x, to, moved);
        }
    return s;
}

// The same for axes that the views do not have.
static square slices(graph *g, ref x, const int *along, int axes, int size) {
    const type *from = type_at(g, x);
    type to = {from->dtype};
    view_axis map[MAX_RANK];
    for (int a = 0; a < from->rank; a++) {
        map[a] = (view_axis){.divisor = 1};
        if (a == along[0] || a == along[axes - 1])
            continue;
        map[a].step[to.rank] = 1;
        to.dims[to.rank++] = from->dims[a];
    }
    return pieces(g, x, &to, map, along, axes, size);
}

static uint64_t bits_of(const int *along, int axes) { return BIT(along[0]) | BIT(along[axes - 1]); }

static ref one_of(graph *g, const ref *parts, int count, int axis) {
    type numbers = type_as(type_at(g, parts[0]), FRIT_I64);
    ref chosen = parts[0], position = g_iota(g, &numbers, axis);
    for (int i = 1; i < count; i++)
        chosen =
            g_where(g, g_binary(g, OP_EQ, position, g_number(g, &numbers, i)), parts[i], chosen);
    return chosen;
}

// One value of them all, whose new axes are `along`. Where it is stored, those must be unrolled, so
// that its stage computes the whole square at once and shares the sums.
static ref stacked(graph *g, const square *s, const int *along) {
    const type *part = type_at(g, s->at[0][0]);
    uint64_t added = bits_of(along, s->axes);
    type to = {part->dtype, part->rank + s->axes};
    view_axis map[MAX_RANK];
    for (int axis = 0, a = 0; axis < to.rank; axis++) {
        to.dims[axis] = added & BIT(axis) ? s->size : part->dims[a];
        if (added & BIT(axis))
            continue;
        map[a] = (view_axis){.divisor = 1};
        map[a++].step[axis] = 1;
    }
    ref rows[POINTS] = {0}, row[POINTS] = {0};
    for (int i = 0; i < row_count(s); i++) {
        for (int j = 0; j < s->size; j++)
            row[j] = g_view(g, s->at[i][j], &to, map);
        rows[i] = one_of(g, row, s->size, along[s->axes - 1]);
    }
    return one_of(g, rows, row_count(s), along[0]);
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

// Cycles, in units of one multiplication of a vector.
static bool pays(const graph *g, const winograd *w) {
    const convolution *c = &w->c;
    double results = (double)count_of_axes(&c->windows, 0, c->positions), tiles = results;
    double taps = 1, points = 1;
    for (int i = 0; i < w->axes; i++) {
        int64_t length = c->windows.dims[w->at[i].position];
        tiles *= (double)ceil_div(length, RESULTS) / (double)length;
        taps *= TAPS;
        points *= POINTS;
    }
    double channels = (double)c->windows.dims[w->channel], columns = (double)column_count(g, c);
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
    square d = pieces(g, padded, &tiles, map, along, w->axes, POINTS);
    ref points = stacked(g, (square[]){transformed(g, &d, transform_data, POINTS)}, FIRST_AXES);
    return in_slabs(g, points, BIT(w->axes) - 1);
}

// As [points, channels, columns].
static ref weight_points(graph *g, const winograd *w) {
    int taps[MOST_AXES] = {0};
    for (int i = 0; i < w->axes; i++)
        taps[i] = weight_axis(&w->c, w->at[i].tap);
    square s = slices(g, w->c.weights, taps, w->axes, TAPS);
    return stacked(g, (square[]){transformed(g, &s, transform_weights, POINTS)}, FIRST_AXES);
}

static ref results_of(graph *g, const winograd *w, ref products) {
    square m = slices(g, products, w->points, w->axes, POINTS);
    type whole = convolution_type(g, &w->c), even = whole;
    int within[MOST_AXES] = {0};
    for (int i = 0; i < w->axes; i++) {
        within[i] = w->at[i].position + 1 + i;
        even.dims[w->at[i].position] = round_up(even.dims[w->at[i].position], RESULTS);
    }
    ref y = stacked(g, (square[]){transformed(g, &m, transform_products, RESULTS)}, within);
    y = in_slabs(g, y, bits_of(within, w->axes));
    view_axis same[MAX_RANK];
    view_identity(same, whole.rank);
    return g_view(g, g_reshape(g, y, &even), &whole, same);
}

ref convolve_by_winograd(graph *g, const convolution *c) {
    winograd w = {*c};
    if (!applies(g, &w) || !pays(g, &w))
        return NO_REF;
    for (int i = 0; i < w.axes; i++)
        if (c->map[w.at[i].axis].step[w.at[i].tap] < 0)
            reverse_taps(g, &w.c, w.at[i].tap);
    put_last(g, &w.c, w.channel);
    convolution products = {.data = data_points(g, &w),
                            .positions = c->positions,
                            .groups = w.axes,
                            .terms = 1,
                            .columns = 1,
                            .unrolled = BIT(w.axes) - 1};
    products.weights = weight_points(g, &w);
    const type *data = type_at(g, products.data);
    int order[MAX_RANK];
    products.windows = *data;
    for (int i = 0; i < data->rank; i++) {
        order[i] = i < c->positions ? w.axes + i : i < data->rank - 1 ? i - c->positions : i;
        products.windows.dims[i] = data->dims[order[i]];
    }
    view_permute(products.map, data->rank, order);
    return results_of(g, &w, convolve_directly(g, &products));
}

// The larger steps of random graphs: variations on the patterns for which the compiler has
// schedules of their own, at sizes that reach those schedules.
#include "ir/graph/view.h"
#include "ir/target/cpu_tuning.h"
#include "passes/derive/differentiate.h"
#include "tests/support/random_maker.h"

#include <math.h>

static frit_dtype float_dtype(const maker *m) {
    return dtype_is_float(m->dtype) ? m->dtype : FRIT_F32;
}

// A matrix of nearly as many elements as the program allows, or a batch of them.
static type large_matrices(maker *m) {
    type t = {float_dtype(m), 3, {1 + draw_below(m, 3), 1, 1}};
    int64_t side = (int64_t)sqrt((double)m->most_elements / (double)t.dims[0]);
    t.dims[1] = side / 2 + 1 + draw_below(m, side);
    t.dims[2] = one_in(m, 2) ? t.dims[1] : side / 4 + 1 + draw_below(m, side);
    for (int axis = one_in(m, 3) ? 1 : 3; axis < 3; axis++)
        t.dims[axis] = round_up(t.dims[axis], 16);
    return t;
}

static ref fresh_or_recent(maker *m, const type *t) {
    return one_in(m, 3) ? draw_operand(m, t) : draw_param(m, t, false);
}

static ref softmax_along(graph *g, ref x, int axis) {
    const type *t = type_at(g, x);
    ref top = g_broadcast(g, g_reduce(g, OP_AMAX, x, BIT(axis)), t);
    ref weights = g_unary(g, OP_EXP, g_binary(g, OP_SUB, x, top));
    return g_binary(g, OP_DIV, weights, g_broadcast(g, g_reduce(g, OP_SUM, weights, BIT(axis)), t));
}

ref draw_softmax(maker *m) {
    ref x = draw_subject(m, OP_EXP, 1);
    return softmax_along(m->g, x, draw_axis(m, x));
}

// Compares the positions along the last two axes: a triangle, shifted or the other way round.
static ref triangle(maker *m, const type *shape) {
    type t = type_as(shape, one_in(m, 2) ? FRIT_I32 : FRIT_I64);
    int flipped = one_in(m, 4);
    ref left = g_iota(m->g, &t, t.rank - 1 - flipped);
    ref right = g_iota(m->g, &t, t.rank - 2 + flipped);
    if (one_in(m, 3)) {
        ref shift = g_number(m->g, &t, (double)draw_below(m, 80) - 20);
        right = g_binary(m->g, one_in(m, 4) ? OP_SUB : OP_ADD, right, shift);
    }
    return g_binary(m->g, one_in(m, 4) ? OP_LT : OP_LE, left, right);
}

static ref masked(maker *m, ref x, double fill) {
    const type *t = type_at(m->g, x);
    ref mask = triangle(m, t);
    if (one_in(m, 6))
        mask = g_binary(m->g, OP_AND, mask, triangle(m, t));
    ref other = g_number(m->g, t, fill);
    return one_in(m, 6) ? g_where(m->g, mask, other, x) : g_where(m->g, mask, x, other);
}

ref draw_attention(maker *m) {
    graph *g = m->g;
    type scores = large_matrices(m);
    type query = type_resized(&scores, 2, min64(ANY_OF(m, m->sizes), 33));
    type key = type_resized(&query, 1, scores.dims[2]);
    ref q = fresh_or_recent(m, &query);
    ref s = g_einsum(g, "abd,acd->abc", q, draw_param(m, &key, false));
    s = g_binary(g, OP_MUL, s, g_number(g, &scores, 0.25));
    ref weights = softmax_along(g, one_in(m, 4) ? s : masked(m, s, -INFINITY), 2);
    if (one_in(m, 4))
        vec_push(g->arena, &m->pool, weights);
    return g_einsum(g, "abc,acd->abd", weights, fresh_or_recent(m, &key));
}

ref draw_masked_rows(maker *m) {
    type t = large_matrices(m);
    ref x = fresh_or_recent(m, &t);
    int axis = one_in(m, 4) ? 1 : 2;
    if (one_in(m, 2))
        return softmax_along(m->g, masked(m, x, -INFINITY), axis);
    x = masked(m, x, 0);
    ref total = g_broadcast(m->g, g_reduce(m->g, OP_SUM, x, BIT(axis)), &t);
    return g_reduce(m->g, one_in(m, 2) ? OP_SUM : OP_AMAX, g_binary(m->g, OP_MUL, x, total),
                    BIT(axis));
}

ref draw_product(maker *m) {
    type left = large_matrices(m);
    type right = type_resized(&left, 1, 1 + draw_below(m, 40));
    ref x = fresh_or_recent(m, &left);
    ref y = draw_param(m, &right, false);
    return g_einsum(m->g, one_in(m, 2) ? "abc,adc->abd" : "abc,adc->db", x, y);
}

// One or two products in any layout, each with a bias and an activation.
ref draw_layer(maker *m) {
    static const char *const equations[] = {"abc,cd->abd", "abc,dc->abd", "abc,acd->abd",
                                            "abc,adc->adb", "abc,abd->acd"};
    type t = large_matrices(m);
    ref x = fresh_or_recent(m, &t);
    for (int count = 1 + one_in(m, 2); count > 0; count--) {
        const char *equation = ANY_OF(m, equations);
        int64_t width =
            one_in(m, 2) ? 1 + draw_below(m, t.dims[2]) : min64(ANY_OF(m, m->sizes), 130);
        type weights = {.dtype = t.dtype};
        for (const char *label = equation + 4; *label != '-'; label++)
            weights.dims[weights.rank++] = *label == 'd' ? width : t.dims[*label - 'a'];
        x = g_einsum(m->g, equation, x, fresh_or_recent(m, &weights));
        t = *type_at(m->g, x);
        type row = type_reduced(&t, one_in(m, 4) ? BIT(2) : BIT(0) | BIT(1));
        x = g_binary(m->g, OP_ADD, x, g_broadcast(m->g, draw_param(m, &row, false), &t));
        x = one_in(m, 2) ? g_unary(m->g, OP_TANH, x)
                         : g_binary(m->g, OP_MAX, x, g_number(m->g, &t, 0));
        vec_push(m->g->arena, &m->pool, x);
    }
    return x;
}

// Reductions of one value along different axes, as in the gradient of a normalisation.
ref draw_both_ways(maker *m) {
    type t = large_matrices(m);
    ref x = fresh_or_recent(m, &t);
    for (int64_t count = 2 + draw_below(m, 3); count > 0; count--) {
        uint64_t axes = 1 + (uint64_t)draw_below(m, 7);
        ref reduced = g_reduce(m->g, one_in(m, 4) ? OP_AMAX : OP_SUM, x, axes);
        vec_push(m->g->arena, &m->pool, reduced);
        if (one_in(m, 2))
            x = g_binary(m->g, OP_SUB, x, g_broadcast(m->g, reduced, &t));
    }
    return x;
}

// The image `x` with two more axes, along each window.
static ref windows_of(maker *m, ref x, int64_t width, int64_t stride, int64_t padding) {
    type windows = *type_at(m->g, x);
    view_axis map[MAX_RANK];
    view_identity(map, 4);
    for (int axis = 2; axis < 4; axis++) {
        windows.dims[axis] = max64(windows.dims[axis] + 2 * padding - width, 0) / stride + 1;
        map[axis].offset = -padding;
        map[axis].step[axis] = stride;
        map[axis].step[windows.rank] = 1;
        windows.dims[windows.rank++] = width;
    }
    return g_view(m->g, x, &windows, map);
}

ref draw_convolution(maker *m) {
    type image = {m->dtype == FRIT_BOOL ? FRIT_F32 : m->dtype, 4, {1 + draw_below(m, 2), 1, 1, 1}};
    for (int axis = 3; axis > 0; axis--)
        image.dims[axis] = min64(draw_resized(m, &image, axis).dims[axis], 30);
    int64_t width = 1 + draw_below(m, 3);
    int64_t stride = 1 + draw_below(m, 2);
    int64_t padding = draw_below(m, width);
    type filters = {image.dtype, 4, {min64(ANY_OF(m, m->sizes), 20), image.dims[1], width, width}};
    ref x = windows_of(m, draw_operand(m, &image), width, stride, padding);
    return g_einsum(m->g, "abcdef,gbef->agcd", x, draw_param(m, &filters, false));
}

// The first is large enough for passes/layout. The others may be depthwise, or pools.
static ref network_layer(maker *m, ref x, bool first) {
    static const int64_t widths[] = {3, 3, 3, 2, 4, 1, 1, 1};
    const type image = *type_at(m->g, x);
    int64_t width = widths[draw_below(m, first ? 5 : COUNT_OF(widths))];
    int64_t stride = one_in(m, 4) ? 2 : 1;
    ref windows = windows_of(m, x, width, stride, one_in(m, 4) ? 0 : width / 2);
    int64_t kind = first ? 0 : draw_below(m, 6);
    if (kind == 5) {
        ref pooled = g_reduce(m->g, one_in(m, 2) ? OP_AMAX : OP_SUM, windows, BIT(4) | BIT(5));
        type t = *type_at(m->g, pooled);
        t.rank = 4;
        return g_reshape(m->g, pooled, &t);
    }
    if (kind == 4) {
        type filters = {image.dtype, 3, {image.dims[1], width, width}};
        return g_einsum(m->g, "abcdef,bef->abcd", windows, draw_param(m, &filters, false));
    }
    int64_t enough = ceil_div(LEAST_CONVOLUTION, type_count(type_at(m->g, windows)));
    int64_t channels = min64(max64(enough, FEWEST_COLUMNS), 48) + draw_below(m, 9);
    type filters = {image.dtype, 4, {channels, image.dims[1], width, width}};
    return g_einsum(m->g, "abcdef,gbef->agcd", windows, draw_param(m, &filters, false));
}

// The data is finite and of one scale, because Winograd's error is not that of a plain sum, which
// is all that the judge allows. Later steps bring the special values.
void draw_network(maker *m) {
    static const int64_t channels[] = {8, 16, 16, 20, 32};
    bool specials = m->specials;
    m->specials = false;
    type image = {float_dtype(m), 4, {1 + one_in(m, 3)}};
    image.dims[1] = ANY_OF(m, channels);
    image.dims[2] = 6 + draw_below(m, 9);
    image.dims[3] = 6 + draw_below(m, 9);
    ref y = draw_param(m, &image, false);
    for (int64_t i = 0, count = 1 + draw_below(m, 3); i < count; i++) {
        y = network_layer(m, i ? g_unary(m->g, OP_ATAN, y) : y, i == 0);
        vec_push(m->g->arena, &m->pool, y);
    }
    if (one_in(m, 4)) {
        const ref *inputs = arena_copy(m->g->arena, m->g->params.at, 2, sizeof(ref));
        ref seed = draw_param(m, (type[]){*type_at(m->g, y)}, false);
        const ref *gradients = reverse_mode(&(subgraph){m->g, inputs, 2, &y, 1}, &seed);
        vec_push(m->g->arena, &m->pool, gradients[1]);
        vec_push(m->g->arena, &m->pool, gradients[0]);
        fill_added_params(m);
    }
    m->specials = specials;
    m->most_elements = 2 * type_count(type_at(m->g, vec_last(&m->pool)));
}

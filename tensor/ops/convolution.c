// Convolution. All the windows of a tensor are one view of it, with padding as the view's zeros, so
// a convolution is a contraction of that view with the weights, and nothing is unfolded in memory.
#include "tensor/ops/contract.h"
#include "tensor/ops/window.h"

#include <frit/nn.h>
#include <inttypes.h>

int64_t window_setting(frit_dims list, int axis, int rank, int64_t otherwise, int64_t least,
                       const char *name) {
    REQUIRE(list.count == 0 || list.count == 1 || list.count == rank,
            "the %s has %d entries for %d dimensions", name, list.count, rank);
    int64_t setting = list.count ? list.at[list.count == 1 ? 0 : axis] : otherwise;
    REQUIRE(fixed_size(setting, "a window's setting") >= least && setting <= INT32_MAX,
            "the %s must be from %" PRId64 " to 2^31 - 1, not %" PRId64, name, least, setting);
    return setting;
}

void read_window(window *w, int i, const frit_conv_options *o) {
    w->stride[i] = window_setting(o->stride, i, w->rank, 1, 1, "stride");
    w->dilation[i] = window_setting(o->dilation, i, w->rank, 1, 1, "dilation");
    w->before[i] = window_setting(o->padding, i, w->rank, 0, 0, "padding");
    w->after[i] = window_setting(o->padding_after, i, w->rank, w->before[i], 0, "padding");
}

void require_channels(const value *x, int rank) {
    REQUIRE(x->type.rank == rank + 1 || x->type.rank == rank + 2,
            "it needs %d dimensions, or %d with a batch, not %s", rank + 1, rank + 2, NAME_OF(x));
}

int64_t window_reach(const window *w, int i) {
    return size_product(w->size[i] - 1, w->dilation[i]) + 1;
}

int64_t window_count(const window *w, int i, int64_t size) {
    int64_t stride = w->stride[i], span = window_reach(w, i) - w->after[i];
    if (w->overhang) // The last window must still start before the padding.
        span = max64(span - stride + 1, 1);
    int64_t room = size_sum(size, w->before[i] - span);
    return size_sum(size_quotient(room, stride), 1);
}

window_view windows_of(const value *x, const window *w) {
    window_view view = {x->type, identity_map(x->type.rank)};
    for (int i = 0; i < w->rank; i++) {
        int axis = x->type.rank - w->rank + i;
        view.type.dims[axis] = window_count(w, i, x->type.dims[axis]);
        REQUIRE(size_less(0, view.type.dims[axis]) && size_less(0, x->type.dims[axis]),
                "a window that spans %" PRId64 " does not fit dimension %d of %s",
                window_reach(w, i), axis, NAME_OF(x));
        view.map[axis].offset = -w->before[i];
        view.map[axis].step[axis] = w->stride[i];
        view.map[axis].step[view.type.rank] = w->dilation[i];
        push_axis(&view.type, w->size[i]);
    }
    return view;
}

static window kernel_window(const value *weight, const frit_conv_options *o, int rank) {
    window w = {.rank = rank};
    for (int i = 0; i < rank; i++) {
        w.size[i] = weight->type.dims[2 + i];
        REQUIRE(w.size[i] > 0, "the weight %s has an empty kernel", NAME_OF(weight));
        read_window(&w, i, o);
        if (o->same) {
            REQUIRE(w.stride[i] == 1 && !w.before[i] && !w.after[i],
                    "`same` allows no stride or other padding");
            w.before[i] = (window_reach(&w, i) - 1) / 2;
            w.after[i] = window_reach(&w, i) / 2;
        }
    }
    return w;
}

enum { BATCH, GROUP, INPUT, OUTPUT, POSITION, TAP = POSITION + MAX_WINDOW_RANK };

static void push_labels(axis_labels *labels, int first, int count) {
    for (int i = 0; i < count; i++)
        push_label(labels, first + i);
}

value *v_correlate(value *x, value *weight, const window *w, int64_t groups) {
    int channel = x->type.rank - w->rank - 1;
    window_view view = windows_of(x, w);
    type t = type_resized(&view.type, channel, weight->type.dims[0]);
    t.rank = x->type.rank;

    labelled data = {0}, kernel = {.value = weight};
    push_labels(&data.labels, BATCH, channel);
    if (groups > 1) {
        x = v_split_axis(x, channel, groups);
        view = windows_of(x, w);
        kernel.value = v_split_axis(weight, 0, groups);
        push_label(&data.labels, GROUP);
        push_label(&kernel.labels, GROUP);
    }
    data.value = v_view(x, &view.type, view.map);
    axis_labels wanted = data.labels;
    push_label(&data.labels, INPUT);
    push_labels(&data.labels, POSITION, w->rank);
    push_labels(&data.labels, TAP, w->rank);
    push_label(&kernel.labels, OUTPUT);
    push_label(&kernel.labels, INPUT);
    push_labels(&kernel.labels, TAP, w->rank);
    push_label(&wanted, OUTPUT);
    push_labels(&wanted, POSITION, w->rank);
    return v_reshape(v_contract(data, kernel, &wanted), &t);
}

static frit_tensor convolve(int rank, frit_tensor x, frit_tensor weight, frit_tensor bias,
                            const frit_conv_options *options) {
    frit_conv_options o = options ? *options : (frit_conv_options){0};
    value *v = take(x), *k = take_like(weight, v, "weight");
    value *b = take_optional_like(bias, v, "bias");
    require_kind(v->type.dtype, ON_NUMBER);
    require_channels(v, rank);
    int channel = v->type.rank - rank - 1;
    int64_t groups = fixed_size(o.groups ? o.groups : 1, "the number of groups");
    for (int i = 0; i < k->type.rank; i++)
        fixed_size(k->type.dims[i], "a size of the weight");
    fixed_size(v->type.dims[channel], "the number of channels");
    REQUIRE(k->type.rank == rank + 2 && groups > 0 && k->type.dims[0] % groups == 0 &&
                size_product(k->type.dims[1], groups) == v->type.dims[channel],
            "the weight %s is not [out, channels / groups, kernel...] for %s in %" PRId64 " groups",
            NAME_OF(k), NAME_OF(v), groups);
    REQUIRE(!b || (b->type.rank == 1 && b->type.dims[0] == k->type.dims[0]),
            "the bias %s does not fit the weight %s", NAME_OF(b), NAME_OF(k));
    REQUIRE(!o.output_padding.count, "only a transposed convolution has an output padding");
    window w = kernel_window(k, &o, rank);
    value *y = v_correlate(widened(v), widened(k), &w, groups);
    return result_like(b ? v_add(y, v_along(widened(b), channel, y->type.rank)) : y, v);
}

#define CONVOLUTION(rank)                                                                          \
    frit_tensor frit_conv##rank##d(frit_tensor x, frit_tensor weight, frit_tensor bias,            \
                                   const frit_conv_options *options) {                             \
        OPERATION();                                                                               \
        return convolve(rank, x, weight, bias, options);                                           \
    }

CONVOLUTION(1)
CONVOLUTION(2)
CONVOLUTION(3)

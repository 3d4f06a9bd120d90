// Transposed convolution. With stride s, position s q + r of the result is the sum over j of
// x[q - j] w[s j + r]. So each *phase* r is a plain convolution with every s-th tap. The phases are
// computed as further output channels and then interleaved, and nothing multiplies an inserted
// zero.
#include "tensor/ops/window.h"

#include <inttypes.h>

typedef struct transposed {
    value *x, *weight; // the weight is [groups, channels / groups, out / groups, kernel...]
    int64_t groups;
    int first_axis; // of the positions of x
    window steps;   // of the plain convolutions
    int64_t phases[MAX_WINDOW_RANK];
    int64_t first_q[MAX_WINDOW_RANK], q_count[MAX_WINDOW_RANK]; // those that are not all cropped
    int64_t first_r[MAX_WINDOW_RANK], r_count[MAX_WINDOW_RANK]; // the phases being computed
} transposed;

// The current phases, which have equally many taps, as [batch, groups, r..., out, q...]. Where the
// channels come last in memory, the phases are then interleaved already.
static value *convolve_phases(transposed *t) {
    enum { GROUP, INPUT, OUTPUT, KERNEL };
    const type *w = &t->weight->type;
    int rank = t->steps.rank, channel = t->first_axis - 1;
    type taps = {.rank = 1, .dims = {t->groups}};
    type y = type_resized(&t->x->type, channel, t->groups);
    y.rank = t->first_axis;
    view_axis *map = NEW_ARRAY(operation_arena(), view_axis, w->rank);
    for (int a = 0; a < w->rank; a++)
        map[a] = (view_axis){.divisor = 1};
    map[GROUP].step[0] = map[OUTPUT].step[1 + rank] = map[INPUT].step[2 + rank] = 1;
    for (int i = 0; i < rank; i++) {
        map[KERNEL + i].step[taps.rank] = 1;
        push_axis(&taps, t->r_count[i]);
        push_axis(&y, t->r_count[i]);
    }
    push_axis(&taps, w->dims[OUTPUT]);
    push_axis(&y, w->dims[OUTPUT]);
    push_axis(&taps, w->dims[INPUT]);
    window *s = &t->steps;
    for (int i = 0; i < rank; i++) {
        s->size[i] = ceil_div(w->dims[KERNEL + i] - t->first_r[i], t->phases[i]);
        s->before[i] = window_reach(s, i) - 1 - t->first_q[i];
        s->after[i] = fixed_size(size_difference(t->q_count[i], t->x->type.dims[t->first_axis + i]),
                                 "the padding") +
                      t->first_q[i];
        map[KERNEL + i].offset = t->first_r[i] + (s->size[i] - 1) * t->phases[i];
        map[KERNEL + i].step[taps.rank] = -t->phases[i];
        push_axis(&taps, s->size[i]);
        push_axis(&y, t->q_count[i]);
    }
    if (!type_count(&taps))
        return v_zeros(&y);
    value *kernel = v_merge_axes(v_view(t->weight, &taps, map), 0, 2 + rank);
    return v_reshape(v_correlate(t->x, kernel, s, t->groups), &y);
}

// Along axis i, the first `kernel % stride` phases have one tap more than the others.
static value *all_phases(transposed *t, int i) {
    if (i == t->steps.rank)
        return convolve_phases(t);
    int64_t bounds[] = {0, t->weight->type.dims[3 + i] % t->phases[i], t->phases[i]};
    value *parts[2];
    int count = 0;
    for (int k = !bounds[1]; k < 2; k++) {
        t->first_r[i] = bounds[k];
        t->r_count[i] = bounds[k + 1] - bounds[k];
        parts[count++] = all_phases(t, i + 1);
    }
    return v_cat(parts, count, t->first_axis + i);
}

// x with `stride` - 1 zeros between its elements.
static value *spread_out(value *x, int axis, int64_t stride) {
    view_axis *map = identity_map(x->type.rank);
    map[axis].divisor = stride;
    int64_t size = size_sum(size_product(size_sum(x->type.dims[axis], -1), stride), 1);
    return v_view(x, (type[]){type_resized(&x->type, axis, size)}, map);
}

// Chooses the phases along axis i, and returns the length of the result there.
static int64_t plan_axis(transposed *t, window *w, int i, const frit_conv_options *o) {
    int axis = t->first_axis + i;
    w->size[i] = t->weight->type.dims[3 + i];
    read_window(w, i, o);
    int64_t extra = window_setting(o->output_padding, i, w->rank, 0, 0, "output padding");
    REQUIRE(extra < max64(w->stride[i], w->dilation[i]),
            "the output padding must be less than the stride or the dilation");
    int64_t size = t->x->type.dims[axis], tail = window_reach(w, i) + extra - w->after[i];
    int64_t length = size_sum(size_product(size_sum(size, -1), w->stride[i]), tail - w->before[i]);
    REQUIRE(w->size[i] > 0 && size_less(0, size) && size_at_most(0, length),
            "dimension %d of %s leaves the result no positions", axis, NAME_OF(t->x));
    // A kernel that is dilated too has no such phases.
    t->phases[i] = w->dilation[i] == 1 ? w->stride[i] : 1;
    if (t->phases[i] != w->stride[i])
        t->x = spread_out(t->x, axis, w->stride[i]);
    t->steps.stride[i] = 1;
    t->steps.dilation[i] = w->dilation[i];
    t->first_q[i] = w->before[i] / t->phases[i];
    t->q_count[i] =
        size_sum(t->x->type.dims[axis], -floor_div(-tail, t->phases[i]) - 1 - t->first_q[i]);
    return length;
}

static frit_tensor convolve(int rank, frit_tensor x, frit_tensor weight, frit_tensor bias,
                            const frit_conv_options *options) {
    frit_conv_options o = options ? *options : (frit_conv_options){0};
    value *v = take(x), *k = take_like(weight, v, "weight"),
          *b = take_optional_like(bias, v, "bias");
    require_kind(v->type.dtype, ON_NUMBER);
    require_channels(v, rank);
    REQUIRE(!o.same, "`same` is not for a transposed convolution");
    int first = v->type.rank - rank;
    int64_t groups = fixed_size(o.groups ? o.groups : 1, "the number of groups");
    for (int i = 0; i < k->type.rank; i++)
        fixed_size(k->type.dims[i], "a size of the weight");
    REQUIRE(k->type.rank == rank + 2 && groups > 0 && k->type.dims[0] % groups == 0 &&
                k->type.dims[0] == fixed_size(v->type.dims[first - 1], "the number of channels"),
            "the weight %s is not [channels, out / groups, kernel...] for %s in %" PRId64 " groups",
            NAME_OF(k), NAME_OF(v), groups);
    int64_t channels = size_product(k->type.dims[1], groups);
    REQUIRE(!b || (b->type.rank == 1 && b->type.dims[0] == channels),
            "the bias %s does not fit the weight %s", NAME_OF(b), NAME_OF(k));

    transposed t = {widened(v), v_split_axis(widened(k), 0, groups), groups, first, {.rank = rank}};
    window w = {.rank = rank};
    type shape = type_resized(&v->type, first - 1, channels);
    for (int i = 0; i < rank; i++)
        shape.dims[first + i] = plan_axis(&t, &w, i, &o);
    if (!type_count((type[]){type_padded(&shape)}))
        return result(v_zeros(&shape));
    value *y = v_merge_axes(v_move_axis(all_phases(&t, 0), first + rank, first), first - 1, 2);
    for (int i = 0; i < rank; i++)
        y = v_move_axis(y, first + rank + i, first + 2 * i);
    for (int i = 0; i < rank; i++)
        y = v_merge_axes(y, first + i, 2);
    for (int i = 0; i < rank; i++)
        y = v_slice(y, first + i, w.before[i] % t.phases[i], shape.dims[first + i]);
    return result_like(b ? v_add(y, v_along(widened(b), first - 1, y->type.rank)) : y, v);
}

#define TRANSPOSED_CONVOLUTION(rank)                                                               \
    frit_tensor frit_conv_transpose##rank##d(frit_tensor x, frit_tensor weight, frit_tensor bias,  \
                                             const frit_conv_options *options) {                   \
        OPERATION();                                                                               \
        return convolve(rank, x, weight, bias, options);                                           \
    }

TRANSPOSED_CONVOLUTION(1)
TRANSPOSED_CONVOLUTION(2)
TRANSPOSED_CONVOLUTION(3)

// Sliding windows over the last axes of a value, for convolution and pooling.
#pragma once

#include "tensor/ops/promote.h"

#include <frit/nn.h>

enum { MAX_WINDOW_RANK = 3 };

// Element k of window i is at i * stride + k * dilation - before, along each axis.
typedef struct window {
    int rank;
    int64_t size[MAX_WINDOW_RANK], stride[MAX_WINDOW_RANK], dilation[MAX_WINDOW_RANK];
    int64_t before[MAX_WINDOW_RANK], after[MAX_WINDOW_RANK];
    bool overhang; // whether a last window may reach past the padding
} window;

// Entry `axis` of a user's list, which may have one entry for all of the `rank` axes or none.
int64_t window_setting(frit_dims list, int axis, int rank, int64_t otherwise, int64_t least,
                       const char *name);
// Reads the stride, the dilation and the padding along axis i. `w->size` is the caller's to set.
void read_window(window *w, int i, const frit_conv_options *o);
// Fails unless `x` is [channels, positions...] or a batch of that.
void require_channels(const value *x, int rank);

typedef struct window_view {
    type type; // [leading axes..., windows..., elements of a window...]
    view_axis *map;
} window_view;

window_view windows_of(const value *x, const window *w);
// The elements of x from the first of a window to its last, along axis i.
int64_t window_reach(const window *w, int i);
int64_t window_count(const window *w, int i, int64_t size);

// The reverse of cutting into windows. `axis` and the next are [windows, elements of a window], and
// become one that has at each position the sum of what lies there. It may end in extra zeros.
value *v_overlap_add(value *x, int axis, int64_t stride, int64_t dilation);

// The sums of the windows of x, each times `weight` [out, channels / groups, window...].
value *v_correlate(value *x, value *weight, const window *w, int64_t groups);

// The row-major position of each element within the last `rank` axes of x.
value *v_places_in_channel(const value *x, int rank);
// The least of `places` along `axes` at which `windows` has its `maxima`, or the greatest at which
// it has NaN, as i64.
value *v_place_of(value *maxima, value *windows, value *places, uint64_t axes);

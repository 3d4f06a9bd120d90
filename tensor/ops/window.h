// Sliding windows over the last axes of a value, for convolution and pooling.
#pragma once

#include "tensor/ops/promote.h"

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
// Fails unless `x` is [channels, positions...] or a batch of that.
void require_channels(const value *x, int rank);

typedef struct window_view {
    type type; // [leading axes..., windows..., elements of a window...]
    view_axis *map;
} window_view;

window_view windows_of(const value *x, const window *w);

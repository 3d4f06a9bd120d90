// A convolution, with its axes sorted by what they do. Its gradients have the same form: by the
// weights, the window's taps are the positions, and the incoming gradient takes the weights' place.
#pragma once

#include "ir/graph/build.h"

// result[positions, groups, columns] =
//     sum over terms of windows[positions, groups, terms] * weights[groups, terms, columns]
// where each of those words stands for any number of axes, and `windows` is a view of `data`.
typedef struct convolution {
    ref data, weights;
    type windows;
    view_axis map[MAX_RANK];
    int positions, groups, terms, columns; // how many axes of each
    bool steady;                           // the weights are packed once for many runs
    uint64_t unrolled;                     // those of their groups that are best computed together
} convolution;

// An axis of the data that a position and a term move together.
typedef struct sliding {
    int axis;          // of the data
    int position, tap; // axes of the windows
} sliding;

static inline int first_term(const convolution *c) { return c->positions + c->groups; }
// The axis of the weights for one of the windows that is a group or a term.
static inline int weight_axis(const convolution *c, int axis) { return axis - c->positions; }

// The product of the sizes of `count` axes of `t`, from `first`.
int64_t count_of_axes(const type *t, int first, int count);
int64_t column_count(const graph *g, const convolution *c);
type convolution_type(const graph *g, const convolution *c);
// How far a step along an axis of the windows goes in the data's memory.
int64_t window_stride(const graph *g, const convolution *c, int axis);
// Lists them in the data's order, and returns how many there are.
int find_slidings(const convolution *c, int data_rank, sliding *found);
// The same sum with its taps in the opposite order.
void reverse_taps(graph *g, convolution *c, int tap);
// The same sum with its data stored so that `axis` of the windows runs along memory.
void put_last(graph *g, convolution *c, int axis);
// An OP_SLAB.
ref in_slabs(graph *g, ref x, uint64_t unrolled);

// Each of these gives the result. convolve chooses among the others.
ref convolve(graph *g, const convolution *c);
ref convolve_directly(graph *g, const convolution *c);
// These two return NO_REF if they do not apply, or would be slower.
ref convolve_by_phases(graph *g, const convolution *c);
ref convolve_by_winograd(graph *g, const convolution *c);

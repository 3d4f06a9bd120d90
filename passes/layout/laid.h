// What the parts of the layout pass share: where each node of the old graph is in the new one.
#pragma once

#include "ir/graph/build.h"

// A node's elements with its axes in another order: axis i of `value` is the node's axis order[i].
typedef struct laid {
    ref value;
    int order[MAX_RANK];
} laid;

typedef struct layout {
    graph *old;         // a copy with the same numbers, which matching may add to
    graph *g;           // the one being built
    const bool *steady; // of the old nodes
    laid *nodes;
} layout;

laid laid_in_order(ref value);
// Its node with the axes in `order`, or as they were if that is NULL.
ref laid_as(graph *g, const laid *x, const int *order);
// Whether its memory is in another order than the node's.
bool laid_is_moved(const graph *g, const laid *x);

// A node as a view of the memory that it reads.
typedef struct reading {
    ref node; // the one that has the memory, in the old graph
    ref source;
    type type;
    view_axis map[MAX_RANK];
} reading;

reading reading_of(const layout *l, ref r);
// How far a step along one of its axes goes in that memory.
int64_t reading_stride(const graph *g, const reading *x, int axis);
// Whether two of its axes take overlapping or interleaved steps along one of the source.
bool reading_has_windows(const graph *g, const reading *x);

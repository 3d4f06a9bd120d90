// The state of the generator of random graphs, and its draws. C leaves the order of a call's
// arguments open, so no call has two arguments that draw.
#pragma once

#include "base/integer.h"
#include "ir/graph/build.h"
#include "ir/graph/recurrence.h"
#include "tests/support/random_graph.h"

enum { PALETTE = 4, MOST_RANK = 5 };

typedef struct maker {
    sample *sample;
    graph *g;
    uint64_t state;
    int_vec pool;
    int64_t sizes[PALETTE], most_elements;
    frit_dtype dtype; // of most values
    bool specials;    // whether the data has NaN, infinities and extremes
    int favourite;    // picks a step that this program takes often
    bool loops;       // whether it may draw loops and branches,
    bool bounded;     // and whether each needs a limit on its steps
    // If `g` is a body: the maker around it, and the recurrence that it will be the body of.
    struct maker *outer;
    recurrence_builder *loop;
} maker;

uint64_t draw_bits(maker *m);
int64_t draw_below(maker *m, int64_t n);
bool one_in(maker *m, int n);
type draw_axes(maker *m, type t, int axes);
type draw_resized(maker *m, const type *t, int axis);
ref draw_recent(maker *m);
// `x` as a `t`. Axes of equal size are matched; the rest are cut, padded or broadcast.
ref draw_fitted(maker *m, ref x, const type *t);
ref draw_operand(maker *m, const type *t);
// A recent value that `o` accepts, with at least `rank` axes.
ref draw_subject(maker *m, op o, int rank);
ref draw_param(maker *m, const type *t, bool by_value);
// Gives data to the parameters that a pass has added, which nothing reads.
void fill_added_params(maker *m);
// A size for one more axis of `t`, that keeps it within the limit.
int64_t draw_size(maker *m, const type *t);
type draw_type(maker *m);
int draw_axis(maker *m, ref x);
void draw_step(maker *m, bool only_elementwise);

// Adds the results of a loop or a branch to the pool.
void draw_loop(maker *m);

ref draw_softmax(maker *m);
ref draw_attention(maker *m);
ref draw_masked_rows(maker *m);
ref draw_product(maker *m);
ref draw_layer(maker *m);
ref draw_both_ways(maker *m);
ref draw_convolution(maker *m);
// Adds a few layers of a convolutional network to the pool, and perhaps its gradients.
void draw_network(maker *m);

// Replaces the finished program by one with sizes that are known only at run time.
void draw_lengths(maker *m);

#define ANY_OF(m, list) ((list)[draw_below((m), COUNT_OF(list))])

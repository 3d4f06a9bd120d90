// Seeded random graphs, with data, for testing whatever runs or rewrites a graph. All of it lives
// in the given arena, and must be called inside arena_try.
#pragma once

#include "ir/graph/graph.h"
#include "runtime/program/program.h"

// A graph and what to run it on.
typedef struct sample {
    graph *graph;
    VEC(void *) params; // row-major, in host memory
    int_vec replaces;   // as in plan_options
    size_policy sizes;
    VEC(weight_kind) weights; // as in plan_options, or empty
} sample;

typedef struct sample_options {
    int steps;             // of each program, of a few nodes each; 0 for a random number
    int64_t most_elements; // in any value; 0 for mostly small programs and some large ones
    bool elementwise;      // only elementwise primitives and movement
    bool loops;            // many loops and branches, nested, batched and differentiated
    bool lengths;          // sizes that are known only at run time
    bool weights;          // most parameters are weights, so there is a prepare phase
    bool networks;         // each starts with convolutions that are worth another layout
    size_policy sizes;
} sample_options;

// The `count` programs whose seeds start at `seed`, side by side in one graph, so that one compiler
// run serves them all. Their checks all pass.
sample random_sample(arena *a, uint64_t seed, int count, sample_options options);

// What a node's elements must be. A correct implementation is within `slack` of `data`: with none
// it has the same bits or is also NaN, and with infinite slack it may be anything.
typedef struct expected {
    const type *type;
    char *data;
    double *slack;
    unsigned origin; // what kinds of work made it: see random_slack.h
} expected;

// One for each node, by ref.
const expected *expect_nodes(arena *a, const sample *s);
// Describes the first element of `actual` that is not as expected, or returns NULL.
const char *first_mismatch(arena *a, const expected *e, const void *actual);

// A judge says what is wrong with the way something treats a sample, or returns NULL.
typedef const char *judge(arena *a, const sample *s);
// The simplified graph, in the evaluator.
judge judge_simplify;
// A program on `d`. Host arrays end at an unreadable page, and parameters must stay as they were.
const char *judge_on_device(arena *a, const sample *s, device d);
judge judge_cpu;
// With a bad index added, a run on the CPU says so and has written no parameter.
judge judge_bad_index;
// The bits on the CPU are the same with other threads, with kernels general in their sizes, and
// with weights that are not settled.
judge judge_repeatable;
// The bits on the CPU are the same interpreted as compiled.
judge judge_interpreted;
// For elementwise samples: the bits on the CPU are the same fused as one node at a time.
judge judge_unfused;

// A sample that `j` also faults, as small as can be found.
sample shrink_sample(arena *a, sample s, judge *j);
// Judges programs together, and if they fail, describes the smallest failing graph. Else NULL.
// Unlike the rest, it needs no arena_try.
const char *judge_programs(arena *a, judge *j, uint64_t seed, int count, sample_options options);

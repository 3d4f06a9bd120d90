// A program is a plan with its kernels loaded. It is counted, and any number of threads may run it
// at once. Nothing in it changes, except that kernels are replaced by faster ones with the same
// bits.
#pragma once

#include "passes/plan/plan.h"
#include "runtime/device/device.h"

typedef struct program program;

// Plans `g` and finds, compiles or prepares to interpret its kernels. Keeps nothing of `g`.
// `replaces` and `weights` are as in plan_options. With weights it may have a `preparation`, and
// then takes the parameters that that makes too.
frit_status program_with_weights(const graph *g, device d, const int *replaces, size_policy sizes,
                                 const weight_kind *weights, program **result);
static inline frit_status program_new(const graph *g, device d, const int *replaces,
                                      size_policy sizes, program **result) {
    return program_with_weights(g, d, replaces, sizes, NULL, result);
}
program *program_retain(program *p);
void program_release(program *p); // accepts NULL
// Hands a reference to `a`.
void program_hold(arena *a, program *p);

// `p`, or the faster program that has taken its place and lasts as long. That has a preparation of
// its own.
program *program_latest(program *p);

// As plan.in_place.
bool program_in_place(const program *p, int output);

// Runs on row-major arrays in the device's memory, aligned to their elements; by-value parameters
// are in host memory. An output overlaps nothing else unless it is in place. If it fails, no
// parameter has been written. Allocates nothing once its kernels are compiled and the thread has
// run it before.
frit_status program_run(program *p, void *const *params, void *const *outputs);

// The preparation of a plan for any target, to run on `d`. It lasts as long as `a`.
const struct preparation *program_preparation(arena *a, const plan *p, device d);

// The plan that program_new would make, with nothing compiled, and the source of one of its
// steps, specialised to its sizes. Both run inside arena_try. The reference device has no plans
// of its own, and shows the CPU's.
plan *program_plan_with_weights(arena *a, const graph *g, device d, const int *replaces,
                                size_policy sizes, const weight_kind *weights);
static inline plan *program_plan(arena *a, const graph *g, device d, const int *replaces,
                                 size_policy sizes) {
    return program_plan_with_weights(a, g, d, replaces, sizes, NULL);
}
const char *program_source(arena *a, const step *s, device d);

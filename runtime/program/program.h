// A program is a plan with its kernels loaded. It is counted, and any number of threads may run it
// at once. Nothing in it changes, except that kernels are replaced by faster ones with the same
// bits.
#pragma once

#include "passes/plan/plan.h"
#include "runtime/device/device.h"

typedef struct program program;

// Plans `g` and finds, compiles or prepares to interpret its kernels. Keeps nothing of `g`.
// `replaces` is as in plan_options.
frit_status program_new(const graph *g, device d, const int *replaces, size_policy sizes,
                        program **result);
program *program_retain(program *p);
void program_release(program *p); // accepts NULL

// As plan.in_place.
bool program_in_place(const program *p, int output);

// Runs on row-major arrays in the device's memory, aligned to their elements; by-value parameters
// are in host memory. An output overlaps nothing else unless it is in place. If it fails, no
// parameter has been written. Allocates nothing once its kernels are compiled and the thread has
// run it before.
frit_status program_run(program *p, void *const *params, void *const *outputs);

// The plan that program_new would make, with nothing compiled, and the source of one of its
// steps, specialised to its sizes. Both run inside arena_try. The reference device has no plans
// of its own, and shows the CPU's.
plan *program_plan(arena *a, const graph *g, device d, const int *replaces, size_policy sizes);
const char *program_source(arena *a, const step *s, device d);

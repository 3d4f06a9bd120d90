// What people are told about a kernel: its name, what went into it, and how much it moves and does.
#pragma once

#include "passes/lower/point.h"
#include "passes/plan/memory.h"
#include "passes/straight/straight.h"

// The steps for the kernels of one group, which it also names.
void describe_kernels(arena *a, const graph *g, const group *from, const kernel_vec *kernels,
                      unplaced_steps *steps);
// The same for the kernel of the recurrence `call`.
void describe_recurrence(arena *a, const graph *g, ref call, const point_program *program,
                         kernel *k, unplaced_steps *steps);
// The same for a kernel that is all of `g`.
void describe_straight(arena *a, const graph *g, const straight_code *code, unplaced_steps *steps);

// What `g` computes, in the order of the graph.
int_vec group_nodes(arena *a, const group *g);

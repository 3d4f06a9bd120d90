// The plan cache: from the structure of a job straight to a program, before any pass has run.
#pragma once

#include "tensor/realize/job.h"

// The most programs that it keeps, and the most nodes in all their graphs.
enum { MAX_PLANS = 1024, MAX_PLANNED_NODES = 1 << 19 };

// A program for `j`, with a reference, or NULL.
program *plan_cache_find(plan_key key);
void plan_cache_insert(plan_key key, program *p, int nodes);
// What else, beside its structure, decides the program for a job on `d`.
uint64_t plan_settings(device d);

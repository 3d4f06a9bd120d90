// Running a job: finding its program, giving it memory, and storing its results in their values.
#pragma once

#include "tensor/realize/job.h"

// Releases the lock while it plans and runs. If it fails, no value has changed.
void job_run(const job *j);
// Gives a pending value its memory, and lets go of what it no longer needs.
void value_store(value *v, memory *m, int64_t offset);
// Does so only if the plan cache has its program, and returns whether it had.
bool job_run_if_planned(const job *j);

// Running a program on a GPU.
#pragma once

#include "runtime/device/backend.h"

// As the functions of the same jobs in `backend`.
void cuda_prepare(program *p, const plan *source);
frit_status cuda_run(program *p, void *const *params, void *const *outputs);

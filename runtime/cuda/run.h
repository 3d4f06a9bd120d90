// Running a program on a GPU.
#pragma once

#include "runtime/device/backend.h"

// As the functions of the same purposes in `backend`.
bool cuda_library_refuses(arena *a, int index, const plan *source);
void cuda_prepare(program *p, const plan *source);
frit_status cuda_run(program *p, void *const *params, void *const *outputs);

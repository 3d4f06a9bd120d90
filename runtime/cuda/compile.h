// Compiling CUDA source with NVRTC, which needs no GPU.
#pragma once

#include "runtime/device/backend.h"

// As the functions of the same purposes in `toolchain`.
digest nvrtc_identify(arena *a, const target *t);
void nvrtc_compile(arena *a, const target *t, build *builds, int count);

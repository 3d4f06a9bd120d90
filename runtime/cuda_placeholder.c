#include "runtime/backend.h"
static frit_status absent(int index) { return fail(FRIT_ERROR_DEVICE, "no cuda:%d", index); }
static void nothing(void) {}
const backend cuda_backend = {.open = absent, .trim = nothing};

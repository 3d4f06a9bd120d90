// The CUDA source of an export.
#include "codegen/export/bundle.h"

bundle_needs bundle_print_cuda(text *out, const bundle *b) {
    (void)out;
    arena_fail(b->arena, FRIT_ERROR_INTERNAL, "the CUDA source printer is missing");
}

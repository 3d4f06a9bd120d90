// What differs between processors in generated C: which prelude files come first, and the
// compiler's options.
#include "codegen/c/emitter.h"
#include "codegen/prelude.h"

#define PORTABLE_FILES                                                                             \
    "types.h", "vector.h", "arithmetic.h", "convert.h", "sort.h", "coefficients.h",                \
        "exponential.h", "logarithm.h", "trigonometry.h", NULL

// The loops are already vectorised, and the compiler's own attempts would only take time.
#define COMMON_FLAGS                                                                               \
    "-std=c11", "-O2", "-ffp-contract=off", "-fno-math-errno", "-fno-tree-vectorize",              \
        "-fno-stack-protector", NULL
#define AVX2_FLAGS "-mavx2", "-mfma", "-mf16c"

static const struct {
    const char *files[12], *flags[16];
} processors[] = {
    [ISA_BASELINE] = {{PORTABLE_FILES}, {COMMON_FLAGS}},
    [ISA_NEON] = {{"neon.h", PORTABLE_FILES}, {COMMON_FLAGS}},
    [ISA_AVX2] = {{"avx2.h", "x86.h", PORTABLE_FILES}, {AVX2_FLAGS, COMMON_FLAGS}},
    [ISA_AVX512] = {{"avx512.h", "x86.h", PORTABLE_FILES},
                    {"-mavx512f", "-mavx512bw", "-mavx512dq", "-mavx512vl", AVX2_FLAGS,
                     COMMON_FLAGS}},
};

bool c_is_x86(const target *t) { return t->isa == ISA_AVX2 || t->isa == ISA_AVX512; }

const char *const *c_flags(const target *t) { return processors[t->isa].flags; }

void c_unit(text *out, const target *t, const char *kernels) {
    prelude_print(out, processors[t->isa].files, kernels);
    text_printf(out, "\n%s", kernels);
}

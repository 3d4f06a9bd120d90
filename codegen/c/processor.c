// One table, with a row for each instruction set.
#include "codegen/c/processor.h"

// A list of files starts with those that only an export takes.
enum { EXPORT_FILE_COUNT = 3 };
#define FILES(...)                                                                                 \
    { "export.h", "export_files.h", "export_refusals.h", __VA_ARGS__ }
#define PORTABLE_FILES                                                                             \
    "types.h", "vector.h", "arithmetic.h", "convert.h", "sort.h", "coefficients.h",                \
        "exponential.h", "logarithm.h", "trigonometry.h", NULL

// The loops are already vectorised, and the compiler's own attempts would only take time.
#define COMMON_FLAGS                                                                               \
    "-std=c11", "-O2", "-ffp-contract=off", "-fno-math-errno", "-fno-tree-vectorize",              \
        "-fno-stack-protector", NULL
#define AVX2_FLAGS "-mavx2", "-mfma", "-mf16c"

static const struct {
    const char *files[15], *flags[16];
} processors[] = {
    [ISA_BASELINE] = {FILES(PORTABLE_FILES), {COMMON_FLAGS}},
    [ISA_NEON] = {FILES("neon.h", PORTABLE_FILES), {COMMON_FLAGS}},
    [ISA_AVX2] = {FILES("avx2.h", "x86.h", PORTABLE_FILES), {AVX2_FLAGS, COMMON_FLAGS}},
    [ISA_AVX512] = {FILES("avx512.h", "x86.h", PORTABLE_FILES),
                    {"-mavx512f", "-mavx512bw", "-mavx512dq", "-mavx512vl", AVX2_FLAGS,
                     COMMON_FLAGS}},
};

bool c_is_x86(const target *t) { return t->isa == ISA_AVX2 || t->isa == ISA_AVX512; }

const char *c_architecture(const target *t) { return c_is_x86(t) ? "__x86_64__" : "__aarch64__"; }

const char *c_suffix(const target *t) {
    return t->isa == ISA_AVX512 ? "_avx512" : t->isa == ISA_AVX2 ? "_avx2" : "_neon";
}

const char *const c_common_files[] = FILES("types.h", NULL);

const char *const *c_flags(const target *t) { return processors[t->isa].flags; }

// The -m options as pragmas, which hold to the end of the file.
void c_enable_features(text *out, const target *t) {
    if (!c_is_x86(t))
        return;
    text list = {.arena = out->arena};
    for (const char *const *flag = c_flags(t); (*flag)[1] == 'm'; flag++)
        text_printf(&list, "%s%s", list.length ? "," : "", *flag + 2);
    text_printf(
        out,
        "#if defined(__clang__)\n"
        "#pragma clang attribute push(__attribute__((target(\"%s\"))), apply_to = function)\n"
        "#else\n#pragma GCC target(\"%s\")\n#pragma GCC "
        "optimize(\"no-tree-vectorize\")\n#endif\n\n",
        list.data, list.data);
}

void c_end_features(text *out, const target *t) {
    if (c_is_x86(t))
        text_put(out, "\n#if defined(__clang__)\n#pragma clang attribute pop\n#endif\n");
}

const char *const *c_prelude_files(const target *t, bool for_export) {
    static const char *const every[] =
        FILES("neon.h", "avx2.h", "avx512.h", "x86.h", PORTABLE_FILES);
    return (t ? processors[t->isa].files : every) + (for_export ? 0 : EXPORT_FILE_COUNT);
}

// What differs between processors in generated C: which prelude files come first, and the
// compiler's options.
#include "codegen/c/emitter.h"
#include "codegen/source/prelude.h"
#include "ir/target/cpu_tuning.h"

// A list of files starts with those that only an export takes.
enum { EXPORT_FILE_COUNT = 2 };
#define FILES(...)                                                                                 \
    { "export.h", "export_files.h", __VA_ARGS__ }
#define PORTABLE_FILES                                                                             \
    "types.h", "vector.h", "arithmetic.h", "convert.h", "sort.h", "coefficients.h",                \
        "exponential.h", "logarithm.h", "trigonometry.h", NULL

// The loops are already vectorised, and the compiler's own attempts would only take time.
#define COMMON_FLAGS                                                                               \
    "-std=c11", "-O2", "-ffp-contract=off", "-fno-math-errno", "-fno-tree-vectorize",              \
        "-fno-stack-protector", NULL
#define AVX2_FLAGS "-mavx2", "-mfma", "-mf16c"

static const struct {
    const char *files[14], *flags[16];
} processors[] = {
    [ISA_BASELINE] = {FILES(PORTABLE_FILES), {COMMON_FLAGS}},
    [ISA_NEON] = {FILES("neon.h", PORTABLE_FILES), {COMMON_FLAGS}},
    [ISA_AVX2] = {FILES("avx2.h", "x86.h", PORTABLE_FILES), {AVX2_FLAGS, COMMON_FLAGS}},
    [ISA_AVX512] = {FILES("avx512.h", "x86.h", PORTABLE_FILES),
                    {"-mavx512f", "-mavx512bw", "-mavx512dq", "-mavx512vl", AVX2_FLAGS,
                     COMMON_FLAGS}},
};

bool c_is_x86(const target *t) { return t->isa == ISA_AVX2 || t->isa == ISA_AVX512; }

const char *const *c_flags(const target *t) { return processors[t->isa].flags; }

// Scheduling interleaves the chains of the math functions, which gcc otherwise leaves in order. In
// a very long block it only spills registers, and gcc inlines nothing between functions that differ
// in such an option, so the choice is the whole unit's.
static void print_opening(text *out, const source_vec *sources) {
    bool has_long_block = false;
    vec_each (s, sources)
        has_long_block |= (*s)->longest_block >= LONG_BLOCK;
    text_put(out, prelude_file("opening.h"));
    if (!has_long_block)
        text_put(out, "#if !defined(__clang__)\n#pragma GCC optimize(\"schedule-insns\", "
                      "\"sched-pressure\")\n#endif\n");
    text_put(out, "\n");
}

void c_unit(text *out, const target *t, const char *kernels, const source_vec *sources) {
    kernels = c_with_tiles(out->arena, t, kernels, sources);
    print_opening(out, sources);
    prelude_print(out, processors[t->isa].files + EXPORT_FILE_COUNT, kernels);
    text_printf(out, "\n%s", kernels);
}

// The -m options as pragmas, which hold to the end of the file.
static void print_features(text *out, const target *t) {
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

void c_export_unit(text *out, const target *t, const char *code, const source_vec *sources) {
    code = c_with_tiles(out->arena, t, code, sources);
    text_put(out, "#ifdef _OPENMP\n#include <omp.h>\n#endif\n\n");
    text_put(out, "#if __FLT_EVAL_METHOD__ == 2\n#error \"The x87 rounds too late: build this with "
                  "-msse2 -mfpmath=sse.\"\n#endif\n");
    print_opening(out, sources);
    if (t->isa != ISA_BASELINE)
        text_printf(
            out, "#ifndef %s\n#error \"This file was exported for another processor.\"\n#endif\n",
            c_is_x86(t) ? "__x86_64__" : "__aarch64__");
    if (c_is_x86(t))
        print_features(out, t);
    prelude_print(out, processors[t->isa].files, code);
    text_printf(out, "\n%s", code);
    if (c_is_x86(t))
        text_put(out, "\n#if defined(__clang__)\n#pragma clang attribute pop\n#endif\n");
}

const prelude *c_export_prelude(arena *a) {
    static const char *const files[] =
        FILES("neon.h", "avx2.h", "avx512.h", "x86.h", PORTABLE_FILES);
    return prelude_index(a, files);
}

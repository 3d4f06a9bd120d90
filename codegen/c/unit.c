// Putting kernels into a translation unit, after what they need of the prelude.
#include "codegen/c/emitter.h"
#include "codegen/source/prelude.h"
#include "ir/target/cpu_tuning.h"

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

// `code`, after the routines that `sources` call.
static const char *with_routines(arena *a, const target *t, const char *code,
                                 const source_vec *sources) {
    kernel_source whole = {.text.arena = a};
    map defined = {0};
    vec_each (s, sources)
        vec_each (r, &(*s)->routines)
            if (add_word(a, &defined, (*r)->name))
                (*r)->print(&(emitter){a, .target = t, .source = &whole, .lanes = (*r)->lanes}, *r);
    text_put(&whole.text, code);
    return text_string(&whole.text);
}

void c_unit(text *out, const target *t, const char *kernels, const source_vec *sources) {
    kernels = with_routines(out->arena, t, kernels, sources);
    print_opening(out, sources);
    prelude_print(out, c_prelude_files(t, false), kernels);
    text_printf(out, "\n%s", kernels);
}

void c_export_unit(text *out, const target *t, const char *code, const source_vec *sources) {
    code = with_routines(out->arena, t, code, sources);
    text_put(out, "#ifdef _OPENMP\n#include <omp.h>\n#endif\n\n");
    text_put(out, "#if __FLT_EVAL_METHOD__ == 2\n#error \"The x87 rounds too late: build this with "
                  "-msse2 -mfpmath=sse.\"\n#endif\n");
    print_opening(out, sources);
    if (t->isa != ISA_BASELINE)
        text_printf(
            out, "#ifndef %s\n#error \"This file was exported for another processor.\"\n#endif\n",
            c_is_x86(t) ? "__x86_64__" : "__aarch64__");
    c_enable_features(out, t);
    prelude_print(out, c_prelude_files(t, true), code);
    text_printf(out, "\n%s", code);
    c_end_features(out, t);
}

const prelude *c_export_prelude(arena *a) { return prelude_index(a, c_prelude_files(NULL, true)); }

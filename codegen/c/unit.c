// Putting kernels into a translation unit, after what they need of the prelude.
#include "codegen/c/emitter.h"
#include "codegen/source/prelude.h"
#include "ir/target/cpu_tuning.h"

// Scheduling interleaves the chains of the math functions, which gcc otherwise leaves in order. In
// a very long block it only spills registers, and gcc inlines nothing between functions that differ
// in such an option, so the choice is the whole unit's.
static void print_scheduling(text *out, const source_vec *sources) {
    bool has_long_block = false;
    vec_each (s, sources)
        has_long_block |= (*s)->longest_block >= LONG_BLOCK;
    if (!has_long_block)
        text_put(out, "#if !defined(__clang__)\n#pragma GCC optimize(\"schedule-insns\", "
                      "\"sched-pressure\")\n#endif\n");
    text_put(out, "\n");
}

// `code`, after the routines that `sources` call. Their names are added to `defined`.
static const char *with_routines(arena *a, const target *t, const char *code,
                                 const source_vec *sources, map *defined) {
    kernel_source whole = {.text.arena = a};
    vec_each (s, sources)
        vec_each (r, &(*s)->routines)
            if (add_word(a, defined, (*r)->name))
                (*r)->print(&(emitter){a, .target = t, .source = &whole, .lanes = (*r)->lanes}, *r);
    text_put(&whole.text, code);
    return text_string(&whole.text);
}

void c_unit(text *out, const target *t, const char *kernels, const source_vec *sources) {
    kernels = with_routines(out->arena, t, kernels, sources, &(map){0});
    text_put(out, prelude_file("opening.h"));
    print_scheduling(out, sources);
    prelude_print(out, c_prelude_files(t, false), kernels);
    text_printf(out, "\n%s", kernels);
}

static void print_variant(text *out, common_pieces *common, c_variant *v, bool is_last) {
    const target *t = v->target;
    const char *code = with_routines(out->arena, t, v->code, &v->sources, &v->defined);
    if (!is_last)
        text_printf(out,
                    "\n// For %s processors.\n#ifdef %s\n#if !defined(__clang__)\n"
                    "#pragma GCC push_options\n#endif\n",
                    c_suffix(t) + 1, c_architecture(t));
    print_scheduling(out, &v->sources);
    c_enable_features(out, t);
    prelude_print_variant(out, common, c_prelude_files(t, true), code, &v->defined,
                          is_last ? "" : c_suffix(t));
    c_end_features(out, t);
    if (!is_last)
        text_put(out, "\n#if !defined(__clang__)\n#pragma GCC pop_options\n#endif\n#endif\n\n");
}

void c_export_unit(text *out, const char *data, c_variant *variants, int count) {
    text_put(out, "#ifdef _OPENMP\n#include <omp.h>\n#endif\n\n");
    text_put(out, "#if __FLT_EVAL_METHOD__ == 2\n#error \"The x87 rounds too late: build this with "
                  "-msse2 -mfpmath=sse.\"\n#endif\n");
    text_put(out, prelude_file("opening.h"));
    const target *least = variants[count - 1].target;
    if (least->isa != ISA_BASELINE)
        text_printf(
            out, "#ifndef %s\n#error \"This file was exported for another processor.\"\n#endif\n",
            c_architecture(least));
    text_put(out, "\n");
    text own = {.arena = out->arena};
    common_pieces common = {out, c_common_files};
    for (int i = 0; i < count; i++)
        print_variant(&own, &common, &variants[i], i == count - 1);
    text_printf(out, "\n%s%s", data, text_string(&own));
}

const prelude *c_export_prelude(arena *a) { return prelude_index(a, c_prelude_files(NULL, true)); }

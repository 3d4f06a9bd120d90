// The CUDA source of an export: the kernels that the library would compile, in a namespace, and a C
// entry point that starts them on a stream. It waits only for the verdict of its checks.
#include "base/integer.h"
#include "codegen/cuda/cuda.h"
#include "codegen/export/bundle.h"
#include "codegen/source/prelude.h"

#include <inttypes.h>
#include <xxhash.h>

enum { ALIGNMENT = 64 };

typedef struct writer {
    const bundle *b;
    text kernels, steps, codes;
    map names; // of the kernels printed so far, by a hash of their text
    int check_count;
    const char *fault;
} writer;

static const char *print_kernel(writer *w, const kernel *k) {
    arena *a = w->b->arena;
    const kernel_source *source = cuda_kernel_source(a, k);
    text plain = {.arena = a};
    source_fill(&plain, source, "", NULL);
    map_value *name = map_slot(a, &w->names, XXH3_64bits(plain.data, plain.length));
    if (!name->constant) {
        name->constant = arena_printf(a, "kernel%zu_%.40s", w->names.count - 1, k->name);
        source_fill(&w->kernels, source, name->constant, NULL);
    }
    return name->constant;
}

static void print_attempt(writer *w, const char *call) {
    text_printf(&w->steps, "    if (!frit_exported::%s)\n        return %s_CUDA_ERROR;\n", call,
                w->b->macro);
}

static void print_launch(writer *w, const step *s) {
    const bundle *b = w->b;
    const kernel *k = s->kernel;
    text call = {.arena = b->arena};
    text_printf(&call, "launch(frit_exported::%s, %" PRId64 ", %d, %" PRId64 ", stream,",
                print_kernel(w, k), k->tasks, k->gpu->threads, k->scratch_bytes);
    for (int i = 0; i < k->arguments.count; i++)
        text_printf(&call, "%s%s%s,", i % 4 ? " " : "\n            ",
                    k->arguments.at[i].array->space == SPACE_VALUE ? "*" : "",
                    bundle_address(b, b->plan, s->homes[i]));
    text_printf(&call, "\n            frit_exported::size_list<1>{}, %s, %d)",
                k->checks.count ? w->fault : "nullptr", w->check_count);
    print_attempt(w, call.data);
    vec_each (c, &k->checks)
        text_printf(&w->codes, ", %s", bundle_failure(b, *c));
    w->check_count += k->checks.count;
}

static void print_copy(writer *w, const home *homes, int64_t bytes) {
    const bundle *b = w->b;
    if (bytes)
        print_attempt(w, arena_printf(b->arena, "copy_bytes(%s, %s, %" PRId64 ", stream)",
                                      bundle_address(b, b->plan, homes[0]),
                                      bundle_address(b, b->plan, homes[1]), bytes));
}

static void print_verdict(writer *w) {
    text_printf(&w->steps,
                "    static const unsigned char frit_codes[] = {%s_CUDA_ERROR%s};\n"
                "    if (int failed = frit_exported::verdict(%s, frit_codes, stream))\n"
                "        return failed;\n",
                w->b->macro, text_string(&w->codes), w->fault);
}

static void print_steps(writer *w) {
    const bundle *b = w->b;
    const plan *p = b->plan;
    int checked = 0;
    for (int i = 0; i < p->steps.count; i++)
        checked = p->steps.at[i].kernel && p->steps.at[i].kernel->checks.count ? i + 1 : checked;
    if (checked)
        print_attempt(w, arena_printf(b->arena, "clear_fault(%s, stream)", w->fault));
    for (int i = 0; i < p->steps.count; i++) {
        if (p->steps.at[i].kernel)
            print_launch(w, &p->steps.at[i]);
        else
            print_copy(w, p->steps.at[i].homes, p->steps.at[i].bytes);
        if (i + 1 == checked)
            print_verdict(w);
    }
    for (int output = b->result_count; output < p->graph->outputs.count; output++) {
        int param = b->replaces[output];
        if (!p->in_place[output])
            print_copy(w, (home[]){{HOME_PARAM, param}, {HOME_OUTPUT, output}},
                       type_bytes(b->params[param].type));
    }
    if (b->draws)
        text_printf(&w->steps, "    random[1] += %" PRIu64 "u;\n", b->draws);
}

// A misaligned access would ruin the caller's context, so it is refused first.
static void print_opening(text *out, const bundle *b) {
    bundle_print_prototype(out, b, arena_printf(b->arena, "int %s(", b->name));
    text_put(
        out,
        " {\n    [[maybe_unused]] char *memory = (char *)workspace + -(uintptr_t)workspace % 64;\n"
        "    (void)stream;\n");
    entry_arguments list = bundle_arguments(b);
    vec_each (argument, &list)
        if (argument->slot || argument->element[0] != 'u') // all but `random`
            text_printf(out, "    if ((uintptr_t)%s %% 16)\n        return %s_CUDA_ERROR;\n",
                        argument->name, b->macro);
    for (const slot *s = b->params; s < b->params + b->param_count; s++)
        if (s->kind == SLOT_CONSTANT)
            text_printf(out,
                        "    const void *%s = "
                        "frit_exported::device_address(frit_exported::constants::%s);\n"
                        "    if (!%s)\n        return %s_CUDA_ERROR;\n",
                        s->name, s->name, s->name, b->macro);
}

bundle_needs bundle_print_cuda(text *out, const bundle *b) {
    static const char *const files[] = {"cuda_export.h", "cuda.h", "cuda_math.h", "cuda_ptx.h",
                                        NULL};
    arena *a = b->arena;
    int64_t fault_at = bundle_memory_bytes(b, b->plan);
    writer w = {b,
                {.arena = a},
                {.arena = a},
                {.arena = a},
                .fault = arena_printf(a, "memory + %" PRId64, fault_at)};
    text entry = {.arena = a}, checks = {.arena = a};
    print_steps(&w);
    print_opening(&entry, b);
    text_printf(&entry, "%s    return 0;\n}\n", text_string(&w.steps));
    bundle_print_file_checks(&checks, b);

    text_printf(out,
                "// %s, as frit exported it for nvcc and sm_75 or later, in C++17.\n"
                "#include \"%s.h\"\n\n#include <cuda_runtime.h>\n\nnamespace frit_exported {\n\n",
                b->name, b->name);
    prelude_print(out, files, arena_printf(a, "%s%s", text_string(&w.kernels), entry.data));
    text_printf(out, "%s\nnamespace constants {\n", text_string(&w.kernels));
    bundle_print_constants(out, b, "alignas(16) static __device__");
    text_printf(out, "}\n}\n\n%s", entry.data);
    prelude_print(out, (const char *const[]){"export_files.h", NULL}, text_string(&checks));
    text_put(out, text_string(&checks));
    return (bundle_needs){.workspace = fault_at + 2 * ALIGNMENT, .threads = 1};
}

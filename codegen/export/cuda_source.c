// The CUDA source of an export: the kernels that the library would compile, in a namespace, and a C
// entry point that starts them on a stream. It waits only for the headers of its data files and for
// the verdict of its checks.
#include "base/integer.h"
#include "codegen/cuda/cuda.h"
#include "codegen/export/bundle.h"
#include "codegen/source/prelude.h"

#include <inttypes.h>
#include <xxhash.h>

enum { ALIGNMENT = 64 };

typedef struct writer {
    const bundle *b;
    text kernels, codes;
    map names; // of the kernels printed so far, by a hash of their text
    int check_count;
    bool awaits_verdict;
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

static void print_attempt(const writer *w, text *out, const char *call) {
    text_printf(out, "    if (!frit_exported::%s)\n        return %s_CUDA_ERROR;\n", call,
                w->b->macro);
}

static void print_launch(writer *w, text *out, const step *s) {
    const bundle *b = w->b;
    const kernel *k = s->kernel;
    text call = {.arena = b->arena};
    text_printf(&call, "launch(frit_exported::%s, %" PRId64 ", %d, %" PRId64 ", stream,",
                print_kernel(w, k), k->tasks, k->gpu->threads, k->scratch_bytes);
    for (int i = 0; i < k->arguments.count; i++)
        text_printf(&call, "%s%s%s,", i % 4 ? " " : "\n            ",
                    k->arguments.at[i].array->space == SPACE_VALUE ? "*" : "",
                    bundle_address(b, b->edition.plan, s->homes[i]));
    text_printf(&call, "\n            frit_exported::size_list<1>{}, %s, %d)",
                k->checks.count ? w->fault : "nullptr", w->check_count);
    print_attempt(w, out, call.data);
    vec_each (c, &k->checks)
        text_printf(&w->codes, ", %s", bundle_failure(b, *c));
    w->check_count += k->checks.count;
    w->awaits_verdict |= k->checks.count > 0;
}

static void print_verdict(writer *w, text *out) {
    if (w->awaits_verdict)
        text_printf(out,
                    "    static const unsigned char frit_codes[] = {%s_CUDA_ERROR%s};\n"
                    "    if (int failed = frit_exported::verdict(%s, frit_codes, stream))\n"
                    "        return failed;\n",
                    w->b->macro, text_string(&w->codes), w->fault);
    w->awaits_verdict = false;
}

// Nothing is overwritten until the verdict is in.
static void print_step(void *context, text *out, const step *s) {
    writer *w = context;
    const bundle *b = w->b;
    if (s->destructive)
        print_verdict(w, out);
    if (s->kind == STEP_KERNEL)
        print_launch(w, out, s);
    else if (s->bytes)
        print_attempt(w, out,
                      arena_printf(b->arena, "copy_bytes(%s, %s, %" PRId64 ", stream)",
                                   bundle_address(b, b->edition.plan, s->homes[0]),
                                   bundle_address(b, b->edition.plan, s->homes[1]), s->bytes));
}

static const char *flag_is_true(void *context, const char *address) {
    writer *w = context;
    w->awaits_verdict = true;
    return arena_printf(w->b->arena, "frit_exported::goes_on(%s, %s, stream)", address, w->fault);
}

static const char *copy_statement(void *context, const char *to, const char *from,
                                  const char *bytes) {
    const bundle *b = ((writer *)context)->b;
    return arena_printf(b->arena,
                        "if (!frit_exported::copy_bytes(%s, %s, %s, stream)) return %s_CUDA_ERROR;",
                        to, from, bytes, b->macro);
}

static void print_steps(writer *w, text *out) {
    bool may_fail = false;
    vec_each (s, &w->b->edition.plan->steps)
        may_fail |= s->may_fail;
    if (may_fail)
        print_attempt(w, out, arena_printf(w->b->arena, "clear_fault(%s, stream)", w->fault));
    step_printer printer = {print_step, flag_is_true, copy_statement, w};
    bundle_print_padding(out, w->b, printer);
    bundle_print_steps(out, w->b, w->b->edition.plan, printer);
    print_verdict(w, out);
    bundle_print_unpadding(out, w->b, printer);
}

static void print_file_guard(text *out, const bundle *b, const data_file *file) {
    if (file->bytes)
        text_printf(out,
                    "    if (int failed = frit_exported::file_verdict(%s, 0x%016" PRIx64
                    "u, stream))\n"
                    "        return failed < 0 ? %s_CUDA_ERROR : %s_BAD_FILE;\n",
                    file->role, file->fingerprint, b->macro, b->macro);
}

// A misaligned access would ruin the caller's context, so it is refused first.
static void print_opening(text *out, const bundle *b) {
    bundle_print_prototype(out, b, arena_printf(b->arena, "int %s(", b->name));
    text_put(
        out,
        " {\n    [[maybe_unused]] char *memory = (char *)workspace + -(uintptr_t)workspace % 64;\n"
        "    (void)stream;\n");
    bundle_print_size_checks(out, b);
    entry_arguments list = bundle_arguments(b);
    vec_each (argument, &list)
        if (argument->port || argument->element[0] != 'u') // all but `random`
            text_printf(out, "    if ((uintptr_t)%s %% 16)\n        return %s_CUDA_ERROR;\n",
                        argument->name, b->macro);
    bundle_print_overlap_check(out, b, false);
    print_file_guard(out, b, &b->weights);
    print_file_guard(out, b, &b->state);
    for (const port *s = b->params; s < b->params + b->param_count; s++)
        if (s->kind == PORT_CONSTANT)
            text_printf(out,
                        "    const void *%s = "
                        "frit_exported::device_address(frit_exported::constants::%s);\n"
                        "    if (!%s)\n        return %s_CUDA_ERROR;\n",
                        s->name, s->name, s->name, b->macro);
}

bundle_needs bundle_print_cuda(text *out, const bundle *b) {
    static const char *const files[] = {"cuda_export.h",
                                        "export_files.h",
                                        "export_refusals.h",
                                        "cuda.h",
                                        "cuda_math.h",
                                        "cuda_ptx.h",
                                        NULL};
    arena *a = b->arena;
    int64_t fault_at = bundle_memory_bytes(b, b->edition.plan);
    writer w = {
        b, {.arena = a}, {.arena = a}, .fault = arena_printf(a, "memory + %" PRId64, fault_at)};
    text entry = {.arena = a}, checks = {.arena = a};
    bundle_print_size_helpers(&entry, b);
    print_opening(&entry, b);
    print_steps(&w, &entry);
    bundle_print_ending(&entry, b);
    bundle_print_file_checks(&checks, b);

    bundle_print_notice(out, b->name, "nvcc and sm_75 or later, in C++17");
    text_printf(out,
                "#include \"%s.h\"\n\n#include <cuda_runtime.h>\n\nnamespace frit_exported {\n\n",
                b->name);
    prelude_print(out, files, arena_printf(a, "%s%s", text_string(&w.kernels), entry.data));
    text_printf(out, "%s\nnamespace constants {\n", text_string(&w.kernels));
    bundle_print_constants(out, b, "alignas(16) static __device__");
    text_printf(out, "}\n}\n\n%s", entry.data);
    prelude_print(out, (const char *const[]){"export_files.h", NULL}, text_string(&checks));
    text_put(out, text_string(&checks));
    return (bundle_needs){.workspace = fault_at + 2 * ALIGNMENT, .threads = 1};
}

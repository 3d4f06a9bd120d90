// The C source of an export: the kernels that the library would compile, with every size filled in,
// and an entry point that calls them in the order of the plan. An export for several kinds of
// processor has all that for each, and the plainest entry point first looks for a better one.
#include "codegen/c/c.h"
#include "codegen/export/bundle.h"
#include "codegen/source/prelude.h"

#include "base/integer.h"

#include <inttypes.h>
#include <string.h>

enum {
    ALIGNMENT = 64,
    SCRATCH_GAP = 128,     // keeps one thread's prefetches off the next one's lines
    SHARED_WORK = 1 << 19, // bytes and flops that are worth waking threads for
};

// How a plan divides its workspace.
typedef struct workspace_use {
    int64_t scratch_at, scratch_stride, bytes;
    bool parallel;
} workspace_use;

typedef struct writer {
    const bundle *b;
    text kernels, entries;
    map known; // a kernel's name, by a hash of its text
    c_variant *variant;
    bool is_public;   // it is the last edition
    const plan *plan; // the one being printed
    workspace_use use;
} writer;

static int64_t work_of(const plan *p) {
    double work = 1;
    vec_each (s, &p->steps)
        work +=
            ((double)s->bytes + (double)s->flops) * (s->kind == STEP_LOOP ? (double)s->passes : 1);
    return work < 1e18 ? (int64_t)work : (int64_t)1e18;
}

// Threads do better on a block each than together on one, unless a block is much work.
static bool may_share(const bundle *b, const plan *p) {
    return p != b->edition.block_plan || work_of(p) > 16 * (int64_t)SHARED_WORK;
}

static workspace_use workspace_use_of(const bundle *b, const plan *p) {
    workspace_use l = {.scratch_at = bundle_memory_bytes(b, p)};
    step_list all = steps_list(b->arena, &p->steps);
    vec_each (s, &all)
        l.parallel |= (*s)->kernel ? (*s)->kernel->tasks > 1
                                   : (*s)->kind == STEP_COPY && (*s)->bytes >= SHARED_WORK;
    l.parallel &= may_share(b, p);
    l.scratch_stride = p->scratch_bytes ? round_up(p->scratch_bytes, ALIGNMENT) + SCRATCH_GAP : 0;
    l.bytes = ALIGNMENT + l.scratch_at + l.scratch_stride * (l.parallel ? b->threads : 1);
    return l;
}

// Equal kernels, as of a model's repeated layers, are printed once.
static const char *kernel_name(writer *w, const kernel *k) {
    arena *a = w->b->arena;
    const kernel_source *source = c_kernel_source(a, k, &w->b->edition.target);
    text nameless = {.arena = a};
    source_fill(&nameless, source, "", NULL);
    uint64_t key = 0;
    for (size_t i = 0; i < nameless.length; i++)
        key = hash_mix(key, (unsigned char)nameless.data[i]);
    for (;; key++) {
        map_value *slot = map_slot(a, &w->known, key);
        const char **known = slot->pointer; // its text and its name
        if (!known) {
            known = slot->pointer = NEW_ARRAY(a, const char *, 2);
            known[0] = nameless.data;
            known[1] = arena_printf(a, "kernel%d_%.40s", w->variant->sources.count, k->name);
            vec_push(a, &w->variant->sources, source);
            add_word(a, &w->variant->defined, known[1]);
            source_fill(&w->kernels, source, known[1], NULL);
        }
        if (strcmp(known[0], nameless.data) == 0)
            return known[1];
    }
}

static void print_failures(text *out, const bundle *b, const kernel *k) {
    const check *first = k->checks.at[0];
    text_put(out, "    if (failed.check)\n        return ");
    for (int i = 1; i < k->checks.count; i++)
        if (k->checks.at[i]->kind != first->kind)
            text_printf(out, "failed.check == %d ? %s : ", i + 1,
                        bundle_failure(b, k->checks.at[i]));
    text_printf(out, "%s;\n", bundle_failure(b, first));
}

// Each call has a block of its own, so that the stack does not grow with the number of calls.
static void print_call(writer *w, text *out, const step *s) {
    const bundle *b = w->b;
    const plan *p = w->plan;
    const workspace_use l = w->use;
    const kernel *k = s->kernel;
    text_put(out, "    {\n        void *arguments[] = {");
    for (int i = 0; i < k->arguments.count; i++) {
        const char *separator = i % 3 ? ", " : ",\n                             ";
        text_printf(out, "%s%s", i ? separator : "", bundle_address(b, p, s->homes[i]));
    }
    const char *name = kernel_name(w, k), *fault = k->checks.count ? "&failed" : "0";
    const char *scratch = arena_printf(b->arena, "memory + %" PRId64, l.scratch_at);
    const char *tasks =
        k->counts_tasks
            ? arena_printf(b->arena, "tasks_with_work(%s, arguments, %s)", name, scratch)
            : arena_printf(b->arena, "%" PRId64, k->tasks);
    if (k->tasks == 1 || !l.parallel)
        text_printf(out, "};\n        %s(arguments, 0, 0, %" PRId64 ", %s, %s);\n    }\n", name,
                    k->tasks, scratch, fault);
    else
        text_printf(out,
                    "};\n        share_tasks(%s, arguments, %s, %s, %s_THREADS,\n"
                    "                    %s, %" PRId64 ", %s);\n    }\n",
                    name, tasks, k->even_split ? "EVEN_SHARES" : "SMALL_CHUNKS", b->macro, scratch,
                    l.scratch_stride, fault);
    if (k->checks.count)
        print_failures(out, b, k);
}

static void print_copy(text *out, const bundle *b, const plan *p, const home *homes,
                       int64_t bytes) {
    const char *to = bundle_address(b, p, homes[0]), *from = bundle_address(b, p, homes[1]);
    bool overlap = homes[1].kind == HOME_CURSOR ||
                   (homes[0].kind == HOME_WORKSPACE && homes[1].kind == HOME_WORKSPACE &&
                    abs64(homes[0].at - homes[1].at) < bytes);
    if (bytes >= SHARED_WORK && !overlap && may_share(b, p))
        text_printf(out, "    share_copy(%s, %s, %" PRId64 ", %s_THREADS);\n", to, from, bytes,
                    b->macro);
    else if (bytes)
        text_printf(out, "    __builtin_memmove(%s, %s, %" PRId64 ");\n", to, from, bytes);
}

static void print_step(void *context, text *out, const step *s) {
    writer *w = context;
    if (s->kind == STEP_KERNEL)
        print_call(w, out, s);
    else
        print_copy(out, w->b, w->plan, s->homes, s->bytes);
}

static const char *flag_is_true(void *context, const char *address) {
    return arena_printf(((writer *)context)->b->arena, "*(char *)(%s)", address);
}

static const char *copy_statement(void *context, const char *to, const char *from,
                                  const char *bytes) {
    return arena_printf(((writer *)context)->b->arena, "__builtin_memcpy(%s, %s, (size_t)(%s));",
                        to, from, bytes);
}

static void print_file_guard(text *out, const bundle *b, const data_file *file) {
    if (file->bytes)
        text_printf(out,
                    "    if (!file_fits(%s, 0x%016" PRIx64 "u))\n        return %s_BAD_FILE;\n",
                    file->role, file->fingerprint, b->macro);
}

// An argument goes unused if it is empty or makes no difference.
static void print_declarations(text *out, const bundle *b) {
    entry_arguments list = bundle_arguments(b);
    text_put(out, "    char *memory OPTIONAL = aligned_memory(workspace);\n"
                  "    kernel_fault failed OPTIONAL = {0, 0};\n");
    vec_each (argument, &list)
        if (argument->port)
            text_printf(out, "    (void)%s;\n", argument->name);
}

static void print_refusals(text *out, const bundle *b, bool batch) {
    text_printf(out, "    if (products_go_unrounded())\n        return %s_BAD_BUILD;\n", b->macro);
    bundle_print_overlap_check(out, b, batch);
}

// `role` ends the entry point's name, and `first` is what it takes before the usual arguments.
static void print_dispatch(writer *w, const char *role, const char *first) {
    const bundle *b = w->b;
    text arguments = {.arena = b->arena};
    text_put(&arguments, first);
    for (const port *s = b->params; s < b->params + b->param_count; s++)
        if (s->kind == PORT_SIZE)
            text_printf(&arguments, "%s, ", s->name);
    entry_arguments list = bundle_arguments(b);
    vec_each (argument, &list)
        text_printf(&arguments, "%s, ", argument->name);
    for (const edition *e = b->editions.at; w->is_public && e < &vec_last(&b->editions); e++)
        text_printf(
            &w->entries,
            "#ifdef %s\n    if (can_run%s())\n        return %s%s%s(%sworkspace);\n#endif\n",
            c_architecture(&e->target), c_suffix(&e->target), b->name, role, c_suffix(&e->target),
            text_string(&arguments));
}

static const char *linkage(const writer *w) {
    return w->is_public && !w->b->is_routine ? "" : "static ";
}

static void print_entry(writer *w, const plan *p, const char *opening) {
    text *out = &w->entries;
    w->plan = p;
    w->use = workspace_use_of(w->b, p);
    bundle_print_prototype(out, w->b, opening);
    text_put(out, " {\n");
    if (p != w->b->edition.block_plan)
        print_dispatch(w, "", "");
    bundle_print_size_checks(out, w->b);
    print_file_guard(out, w->b, &w->b->weights);
    print_file_guard(out, w->b, &w->b->state);
    if (p != w->b->edition.block_plan)
        print_refusals(out, w->b, false);
    print_declarations(out, w->b);
    step_printer printer = {print_step, flag_is_true, copy_statement, w};
    bundle_print_padding(out, w->b, printer);
    bundle_print_steps(out, w->b, p, printer);
    bundle_print_unpadding(out, w->b, printer);
    bundle_print_ending(out, w->b);
}

// The arguments for the examples from number `example` on, from the array `arguments`.
static const char *example_arguments(const bundle *b) {
    entry_arguments list = bundle_arguments(b);
    text out = {.arena = b->arena};
    for (int i = 0; i < list.count; i++) {
        text_printf(&out, "\n            (%s *)arguments[%d]", list.at[i].element, i);
        if (list.at[i].port)
            text_printf(&out, " + example * %" PRId64, type_count(list.at[i].port->type));
        text_put(&out, ",");
    }
    return text_string(&out);
}

static void print_batch_entry(writer *w, bundle_needs *needs) {
    const bundle *b = w->b;
    text *out = &w->entries;
    workspace_use l = workspace_use_of(b, b->edition.block_plan);
    int64_t stride = round_up(l.bytes, ALIGNMENT);
    needs->threads = b->threads;
    needs->batch_workspace = max64(max64(needs->batch_workspace, needs->workspace),
                                   stride * (l.parallel ? 1 : b->threads));
    text_printf(out, "\n// The function of %d examples.\n", b->block);
    print_entry(w, b->edition.block_plan, arena_printf(b->arena, "static int %s_block(", b->name));

    const char *shifted = example_arguments(b);
    text_printf(out,
                "\nKERNEL(%s_blocks) {\n    for (i64 example = first_task * %d; example < end_task "
                "* %d; example += %d)\n"
                "        report(fault, %s_block(%s scratch), 0);\n}\n\n",
                b->name, b->block, b->block, b->block, b->name, shifted);

    // Under a name that no variable below can hide.
    text_printf(out, "static __typeof__(%s) *const %s_single = %s;\n\n", b->name, b->name, b->name);
    bundle_print_prototype(
        out, b, arena_printf(b->arena, "%sint %s_batch(size_t count, ", linkage(w), b->name));
    text_put(out, " {\n");
    print_dispatch(w, "_batch", "count, ");
    print_refusals(out, b, true);
    text_put(out, "    void *arguments[] = {");
    entry_arguments list = bundle_arguments(b);
    vec_each (argument, &list)
        text_printf(out, "(void *)%s, ", argument->name);
    text_printf(out,
                "0};\n    kernel_fault failed = {0, 0};\n    i64 blocks = (i64)(count / %d);\n",
                b->block);
    const char *threads =
        l.parallel ? "1"
                   : arena_printf(b->arena, "blocks < %" PRId64 " ? 1 : %s_THREADS",
                                  ceil_div(SHARED_WORK, work_of(b->edition.block_plan)), b->macro);
    text_printf(out,
                "    share_tasks(%s_blocks, arguments, blocks, SMALL_CHUNKS, %s,\n                "
                "workspace, %" PRId64 ", &failed);\n",
                b->name, threads, stride);
    text_printf(
        out,
        "    if (blocks > 0 && count %% %d > 0) { // one more block, which overlaps the last\n"
        "        size_t example = count - %d;\n        report(&failed, %s_block(%s workspace), "
        "0);\n    }\n",
        b->block, b->block, b->name, shifted);
    text_printf(
        out,
        "    for (size_t example = 0; blocks == 0 && example < count; example++)\n"
        "        report(&failed, %s_single(%s workspace), 0);\n    return (int)failed.check;\n}\n",
        b->name, shifted);
}

// Adds what the edition that `b` is printing takes to `needs`.
static void print_edition(const bundle *b, bool is_public, c_variant *variant,
                          bundle_needs *needs) {
    arena *a = b->arena;
    writer w = {b, {.arena = a}, {.arena = a}, .variant = variant, .is_public = is_public};
    workspace_use l = workspace_use_of(b, b->edition.plan);
    needs->workspace = max64(needs->workspace, l.bytes);
    needs->threads = l.parallel ? b->threads : needs->threads;
    print_entry(&w, b->edition.plan, arena_printf(a, "%sint %s(", linkage(&w), b->name));
    if (b->edition.block_plan)
        print_batch_entry(&w, needs);
    if (is_public)
        bundle_print_file_checks(&w.entries, b);
    static const char *const roles[] = {"", "_block", "_blocks", "_single", "_batch"};
    for (int i = 0; i < COUNT_OF(roles); i++)
        add_word(a, &variant->defined, arena_printf(a, "%s%s", b->name, roles[i]));
    variant->code =
        arena_printf(a, "%s%s%s%s", variant->code ? variant->code : "", variant->code ? "\n" : "",
                     text_string(&w.kernels), text_string(&w.entries));
}

void bundle_print_together(text *out, const bundle *const *bundles, int count,
                           bundle_needs *needs) {
    int editions = bundles[0]->editions.count;
    c_variant *variants = NEW_ARRAY(out->arena, c_variant, editions);
    text data = {.arena = out->arena};
    for (int k = 0; k < count; k++) {
        const bundle *b = bundles[k];
        needs[k] = (bundle_needs){.threads = 1};
        for (int i = 0; i < editions; i++) {
            bundle one = *b;
            one.edition = b->editions.at[i];
            variants[i].target = &b->editions.at[i].target;
            print_edition(&one, i == editions - 1, &variants[i], &needs[k]);
        }
        if (b->is_routine)
            bundle_print_macros(&data, b, needs[k]);
        bundle_print_constants(&data, b,
                               b->is_routine ? "__attribute__((unused, aligned(64))) static const"
                                             : "__attribute__((unused)) static const");
        bundle_print_size_helpers(&data, b);
    }
    c_export_unit(out, text_string(&data), variants, editions);
}

bundle_needs bundle_print_c(text *out, const bundle *b) {
    bundle_print_notice(out, b->name, bundle_purpose(b));
    text_printf(out,
                "// It needs gcc or clang, and uses OpenMP if it is built with it.\n"
                "#include \"%s.h\"\n\n",
                b->name);
    bundle_needs needs;
    bundle_print_together(out, &b, 1, &needs);
    return needs;
}

// Making a program: plan the graph, print each kernel as a template, get those compiled, and keep
// only what running needs. The plan and everything that the passes made are then thrown away.
#include "runtime/program/program.h"

#include "base/integer.h"
#include "ir/reference/evaluate.h"
#include "runtime/cache/kernel_cache.h"
#include "runtime/cache/lookup.h"
#include "runtime/host/counters.h"
#include "runtime/host/settings.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum { MOST_NAME_BYTES = 200 };

typedef struct request {
    program *program;
    const graph *graph;
    const int *replaces;
    size_policy sizes;
    arena *scratch;
} request;

static target target_of(arena *a, device d) {
    target t;
    arena_require(a, device_target(d, &t));
    return t;
}

static plan *plan_for(arena *a, const graph *g, device d, target *t, const int *replaces,
                      size_policy sizes) {
    const plan_options options = {.replaces = replaces,
                                  .fixed_shapes = sizes == SIZES_FIXED,
                                  .keep_tails = sizes == SIZES_GENERAL};
    plan *made = plan_graph(a, g, t, &options);
    if (!t->gpu.library || !backend_of(d)->library_refuses(a, d.index, made))
        return made;
    t->gpu.library = false;
    return plan_graph(a, g, t, &options);
}

plan *program_plan(arena *a, const graph *g, device d, const int *replaces, size_policy sizes) {
    return plan_for(a, g, d, arena_copy(a, (const target[]){target_of(a, d)}, 1, sizeof(target)),
                    replaces, sizes);
}

const char *program_source(arena *a, const step *s, device d) {
    if (s->kind != STEP_KERNEL)
        return "// No code is generated for this step.\n";
    const target t = target_of(a, d);
    text out = {.arena = a};
    source_fill(&out, backend_of(d)->toolchain.emit(a, s->kernel, &t), s->kernel->name, NULL);
    return text_string(&out);
}

static void print_plan(arena *a, const plan *p, device d) {
    text out = {.arena = a};
    step_list all = steps_list(a, &p->steps);
    text_printf(&out, "frit: a plan of %d steps and %" PRId64 " bytes of workspace, for\n",
                all.count, p->workspace_bytes);
    graph_print(&out, p->graph);
    vec_each (at, &all) {
        const step *s = *at;
        text_printf(&out, "step %d: %s, %" PRId64 " bytes, %" PRId64 " flops", s->number,
                    step_name(s), s->bytes, s->flops);
        if (s->kind == STEP_LOOP)
            text_printf(&out, ", around the next %d", steps_list(a, &s->body).count);
        if (s->kernel)
            text_printf(&out, ", %" PRId64 " tasks", s->kernel->tasks);
        text_printf(&out, "%s%s\n", s->boundary ? "; " : "", s->boundary ? s->boundary : "");
        if (s->kernel)
            s->kernel->print_schedule(&out, s->kernel->schedule);
        if (s->kernel && frit_get_debug() >= DEBUG_LOOPS)
            kernel_print(&out, s->kernel);
        if (s->kernel && frit_get_debug() >= DEBUG_SOURCE)
            text_put(&out, program_source(a, s, d));
    }
    (void)fputs(text_string(&out), stderr);
}

static void keep_step(program *p, const step *s) {
    const kernel *k = s->kernel;
    launch *l = &p->launches[s->number];
    l->activity = (activity){.name = "(copy)", .bytes = s->bytes, .flops = s->flops};
    p->most_arguments = (int)max64(p->most_arguments, s->home_count);
    if (!k)
        return;
    l->activity.name = arena_printf(&p->arena, "%.*s", MOST_NAME_BYTES, k->name);
    l->tasks = k->tasks;
    l->even_split = k->even_split;
    check *checks = NEW_ARRAY(&p->arena, check, k->checks.count);
    for (int i = 0; i < k->checks.count; i++)
        checks[i] = *k->checks.at[i];
    l->checks = checks;
    l->check_count = k->checks.count;
    p->parallel |= k->tasks > 1;
}

static void keep_kernel(program *p, launch *l, const kernel_request *r) {
    int count = 0;
    for (int h = 0; r->general && h < r->source->holes.count; h++)
        count += r->general[h];
    int64_t *sizes = NEW_ARRAY(&p->arena, int64_t, count);
    l->size_count = source_sizes(r->source, r->general, sizes);
    l->sizes = sizes;
    l->entry = r->entry;
    l->activity.identity = r->template_hash.low64;
}

static void load_kernels(arena *a, program *p, const step_list *steps, const target *t,
                         size_policy sizes) {
    kernel_request *requests = NEW_ARRAY(a, kernel_request, p->launch_count);
    launch **users = NEW_ARRAY(a, launch *, p->launch_count);
    int count = 0;
    vec_each (s, steps)
        if ((*s)->kind == STEP_KERNEL) {
            users[count] = &p->launches[(*s)->number];
            requests[count++] =
                kernel_request_new(p->backend->toolchain.emit(a, (*s)->kernel, t), t);
        }
    lookup_kernels(a, &p->arena, p->device, t, sizes, requests, count);
    for (int i = 0; i < count; i++)
        keep_kernel(p, users[i], &requests[i]);
}

static void compile_graph(arena *a, void *context) {
    const request *r = context;
    program *p = r->program;
    target t = target_of(a, p->device);
    const plan *source = plan_for(a, r->graph, p->device, &t, r->replaces, r->sizes);
    if (frit_get_debug() >= DEBUG_GRAPH)
        print_plan(a, source, p->device);
    p->workspace_bytes = source->workspace_bytes;
    p->scratch_bytes = source->scratch_bytes;
    p->in_place = arena_copy(&p->arena, source->in_place, p->output_count, sizeof(bool));
    p->steps = steps_copy(&p->arena, &source->steps);
    p->cursor_count = source->cursor_count;
    step_list all = steps_list(a, &source->steps);
    p->launch_count = all.count;
    p->launches = NEW_ARRAY(&p->arena, launch, p->launch_count);
    vec_each (s, &all)
        keep_step(p, *s);
    load_kernels(a, p, &all, &t, r->sizes);
    if (p->backend->prepare)
        p->backend->prepare(p, source);
}

// The evaluator writes its outputs last, so each can take the memory that it replaces.
static void keep_graph(program *p, const request *r) {
    p->graph = graph_copy(&p->arena, r->graph);
    bool *in_place = NEW_ARRAY(&p->arena, bool, p->output_count);
    for (int i = 0; r->replaces && i < p->output_count; i++)
        in_place[i] = r->replaces[i] >= 0;
    p->in_place = in_place;
}

static void fill_program(arena *kept, void *context) {
    request *r = context;
    if (r->program->device.kind == DEVICE_REFERENCE)
        keep_graph(r->program, r);
    else
        arena_require(kept, arena_try(r->scratch, compile_graph, r));
}

frit_status program_new(const graph *g, device d, const int *replaces, size_policy sizes,
                        program **result) {
    program *p = malloc(sizeof *p);
    if (!p)
        return fail_memory();
    *p = (program){.references = 1,
                   .device = d,
                   .backend = backend_of(d),
                   .param_count = g->params.count,
                   .output_count = g->outputs.count};
    counter_add(FRIT_COUNTER_PLANS, 1);
    arena scratch = {0};
    frit_status status =
        arena_try(&p->arena, fill_program, &(request){p, g, replaces, sizes, &scratch});
    arena_free(&scratch);
    if (status == FRIT_OK)
        *result = p;
    else
        program_release(p);
    return status;
}

program *program_retain(program *p) {
    atomic_fetch_add_explicit(&p->references, 1, memory_order_relaxed);
    return p;
}

void program_release(program *p) {
    if (!p || --p->references > 0)
        return;
    arena_free(&p->arena);
    free(p);
}

bool program_in_place(const program *p, int output) { return p->in_place[output]; }

frit_status program_run(program *p, void *const *params, void *const *outputs) {
    if (p->graph) {
        TRY(interrupt_check());
        return evaluate_polling(p->graph, (const void *const *)params, outputs, interrupt_check);
    }
    return p->backend->run(p, params, outputs);
}

void frit_empty_cache(void) {
    kernel_cache_trim(0);
    cpu_backend.trim();
    cuda_backend.trim();
}

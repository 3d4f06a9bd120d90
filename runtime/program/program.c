// Making a program: plan the graph, print each kernel as a template, look those up, and keep
// only what running needs. The plan and everything that the passes made are then thrown away.
#include "runtime/program/program.h"

#include "base/integer.h"
#include "ir/reference/evaluate.h"
#include "runtime/cache/candidate.h"
#include "runtime/cache/kernel_cache.h"
#include "runtime/cache/lookup.h"
#include "runtime/cache/size_history.h"
#include "runtime/host/counters.h"
#include "runtime/host/progress.h"
#include "runtime/host/seen.h"
#include "runtime/host/settings.h"
#include "runtime/interpret/interpret.h"
#include "runtime/program/preparation.h"
#include "runtime/program/specialise.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    MOST_NAME_BYTES = 200,
    FUNCTION_URGENCY = 8, // a compiled function is meant to run often, so its time counts this much
};

typedef struct request {
    program *program;
    const graph *graph;
    const int *replaces;
    size_policy sizes;
    const weight_kind *weights;
    arena *scratch;
} request;

static target target_of(arena *a, device d) {
    target t;
    arena_require(a, device_target(d, &t));
    return t;
}

static plan *plan_for(arena *a, const graph *g, device d, target *t, const int *replaces,
                      size_policy sizes, const weight_kind *weights) {
    const plan_options options = {.replaces = replaces,
                                  .fixed_shapes = sizes == SIZES_FIXED || sizes == SIZES_MANY,
                                  .general = sizes_are_general(sizes),
                                  .weights = weights};
    plan *made = plan_graph(a, g, t, &options);
    if (!t->gpu.library || !backend_of(d)->library_refuses(a, d.index, made))
        return made;
    t->gpu.library = false;
    return plan_graph(a, g, t, &options);
}

plan *program_plan_with_weights(arena *a, const graph *g, device d, const int *replaces,
                                size_policy sizes, const weight_kind *weights) {
    return plan_for(a, g, d, arena_copy(a, (const target[]){target_of(a, d)}, 1, sizeof(target)),
                    replaces, sizes, weights);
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
    l->counts_tasks = k->counts_tasks;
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

// The kernels of a plan, and the launch of each.
typedef struct needs {
    kernel_request *requests;
    launch **users;
    int count;
} needs;

static needs print_kernels(arena *a, program *p, const step_list *steps, const target *t) {
    needs n = {NEW_ARRAY(a, kernel_request, p->launch_count),
               NEW_ARRAY(a, launch *, p->launch_count)};
    map printed = {0}; // Steps may share a kernel.
    vec_each (s, steps)
        if ((*s)->kind == STEP_KERNEL) {
            const kernel *k = (*s)->kernel;
            n.users[n.count] = &p->launches[(*s)->number];
            map_value *first = map_slot(a, &printed, (uintptr_t)k);
            n.requests[n.count] =
                first->pointer ? *(kernel_request *)first->pointer
                               : kernel_request_new(k, p->backend->toolchain.emit(a, k, t), t);
            first->pointer = &n.requests[n.count++];
        }
    return n;
}

// Launches of one kernel with the same sizes share their register code.
static void translate_kernels(arena *a, program *p, needs n, const target *t) {
    int64_t start = clock_now();
    map codes = {0};
    for (int i = 0; i < n.count; i++) {
        kernel_request exact = n.requests[i];
        if (exact.entry)
            continue;
        exact.general = NULL;
        map_value *known = map_slot(a, &codes, kernel_request_key(&exact).low64);
        if (!known->constant)
            known->constant = interpreter_translate(a, &p->arena, exact.kernel, t);
        n.users[i]->code = known->constant;
        p->register_bytes = max64(p->register_bytes, n.users[i]->code->register_bytes);
        n.users[i]->candidate = exact.candidate;
    }
    p->interprets = codes.count > 0;
    if (codes.count)
        profiler_count(FRIT_COUNTER_PLAN_NS, "(planning) translating for the interpreter", start);
}

static void load_kernels(arena *a, program *p, needs n, const target *t, size_policy sizes) {
    lookup_kernels(a, &p->arena, p->device, t, sizes, n.requests, n.count);
    for (int i = 0; i < n.count; i++)
        keep_kernel(p, n.users[i], &n.requests[i]);
    p->urgency = sizes == SIZES_FIXED || sizes == SIZES_MANY ? FUNCTION_URGENCY : 1;
    translate_kernels(a, p, n, t);
}

// Why `g` needs a plan, as a row of the profile.
static const char *reason_to_plan(const graph *g) {
    graph_outline outline = graph_outline_of(g);
    uint64_t sized = hash_mix(outline.structure, outline.sizes);
    bool known = seen_before(outline.structure), known_sizes = seen_before(sized);
    bool known_settings = seen_before(hash_mix(sized, (uint64_t)settings_epoch()));
    counter_add(FRIT_COUNTER_PLANS_FOR_NEW_SIZES, known && !known_sizes);
    return !known            ? "(planning) a new graph"
           : !known_sizes    ? "(planning) again, for new sizes"
           : !known_settings ? "(planning) again, after a setting changed"
                             : "(planning) again, for other constants or views, or no longer kept";
}

static const program_maker maker = {program_with_weights, program_run, program_release};

const preparation *program_preparation(arena *a, const plan *p, device d) {
    return preparation_new(a, p, d, maker);
}

static void compile_graph(arena *a, void *context) {
    const request *r = context;
    program *p = r->program;
    int64_t start = clock_now();
    target t = target_of(a, p->device);
    const plan *source = plan_for(a, r->graph, p->device, &t, r->replaces, r->sizes, r->weights);
    if (frit_get_debug() >= DEBUG_GRAPH)
        print_plan(a, source, p->device);
    p->isa = t.isa;
    p->param_count = source->graph->params.count;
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
    needs kernels = print_kernels(a, p, &all, &t);
    profiler_count(FRIT_COUNTER_PLAN_NS, reason_to_plan(r->graph), start);
    load_kernels(a, p, kernels, &t, r->sizes);
    if (p->backend->prepare)
        p->backend->prepare(p, source);
    p->preparation = preparation_new(&p->arena, source, p->device, maker);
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
    if (r->program->device.kind == DEVICE_CPU && sizes_are_general(r->sizes))
        specialise_later(r->program, r->graph, r->replaces, r->sizes, r->weights, maker);
}

static void show_planning(void) { progress_show("planning"); }

frit_status program_with_weights(const graph *g, device d, const int *replaces, size_policy sizes,
                                 const weight_kind *weights, program **result) {
    program *p = malloc(sizeof *p);
    if (!p)
        return fail_memory();
    *p = (program){.references = 1,
                   .device = d,
                   .backend = backend_of(d),
                   .param_count = g->params.count,
                   .output_count = g->outputs.count};
    counter_add(FRIT_COUNTER_PLANS, 1);
    arena scratch = {.on_growth = show_planning};
    progress_begin();
    frit_status status =
        arena_try(&p->arena, fill_program, &(request){p, g, replaces, sizes, weights, &scratch});
    arena_free(&scratch);
    progress_end();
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

static void release_program(void *p) { program_release(p); }

void program_hold(arena *a, program *p) { arena_defer(a, release_program, p); }

program *program_latest(program *p) { return p->specialiser ? specialised(p) : p; }

bool program_in_place(const program *p, int output) { return p->in_place[output]; }

frit_status program_run(program *p, void *const *params, void *const *outputs) {
    if (p->graph) {
        TRY(interrupt_check());
        return evaluate_polling(p->graph, (const void *const *)params, outputs, interrupt_check);
    }
    return (p->specialiser ? specialise_and_run : p->backend->run)(p, params, outputs);
}

void frit_empty_cache(void) {
    candidates_trim(0);
    kernel_cache_trim(0);
    cpu_backend.trim();
    cuda_backend.trim();
}

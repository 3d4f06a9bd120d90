// Making a program: plan the graph, print each kernel as a template, get those compiled, and keep
// only what running needs. The plan and everything that the passes made are then thrown away.
#include "runtime/program/program.h"

#include "base/integer.h"
#include "ir/reference/evaluate.h"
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

static plan *plan_for(arena *a, const graph *g, const target *t, const int *replaces,
                      size_policy sizes) {
    const plan_options options = {.replaces = replaces,
                                  .fixed_shapes = sizes == SIZES_FIXED,
                                  .keep_tails = sizes == SIZES_GENERAL};
    return plan_graph(a, g, t, &options);
}

plan *program_plan(arena *a, const graph *g, device d, const int *replaces, size_policy sizes) {
    return plan_for(a, g, arena_copy(a, (const target[]){target_of(a, d)}, 1, sizeof(target)),
                    replaces, sizes);
}

const char *program_source(arena *a, const kernel *k, device d) {
    const target t = target_of(a, d);
    const kernel_source *source = backend_of(d)->toolchain.emit(a, k, &t);
    if (!source)
        return "// A library call, with no generated code.\n";
    text out = {.arena = a};
    source_fill(&out, source, k->name, NULL);
    return text_string(&out);
}

static void print_plan(arena *a, const plan *p, device d) {
    text out = {.arena = a};
    text_printf(&out, "frit: a plan of %d steps and %" PRId64 " bytes of workspace, for\n",
                p->steps.count, p->workspace_bytes);
    graph_print(&out, p->graph);
    for (int i = 0; i < p->steps.count; i++) {
        const step *s = &p->steps.at[i];
        text_printf(&out, "step %d: %s, %" PRId64 " bytes, %" PRId64 " flops", i,
                    s->kernel ? s->kernel->name : "copy", s->bytes, s->flops);
        if (s->kernel)
            text_printf(&out, ", %" PRId64 " tasks", s->kernel->tasks);
        text_printf(&out, "%s%s\n", s->boundary ? "; " : "", s->boundary ? s->boundary : "");
        if (s->kernel && frit_get_debug() >= DEBUG_LOOPS)
            kernel_print(&out, s->kernel);
        if (s->kernel && frit_get_debug() >= DEBUG_SOURCE)
            text_put(&out, program_source(a, s->kernel, d));
    }
    (void)fputs(text_string(&out), stderr);
}

static void keep_step(program *p, launch *l, const step *s) {
    const kernel *k = s->kernel;
    l->argument_count = k ? k->arguments.count : 2;
    l->homes = arena_copy(&p->arena, s->homes, l->argument_count, sizeof(home));
    l->destructive = s->destructive;
    l->activity = (activity){.name = "(copy)", .bytes = s->bytes, .flops = s->flops};
    p->most_arguments = (int)max64(p->most_arguments, l->argument_count);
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
    p->kernel_count++;
    p->parallel |= k->tasks > 1;
    p->has_checks |= k->checks.count > 0;
}

static void keep_member(program *p, launch *l, const member *m) {
    int count = 0;
    for (int h = 0; m->general && h < m->source->holes.count; h++)
        count += m->general[h];
    int64_t *sizes = NEW_ARRAY(&p->arena, int64_t, count);
    l->size_count = source_sizes(m->source, m->general, sizes);
    l->sizes = sizes;
    l->entry = m->entry;
    l->activity.identity = m->family.low64;
}

static void load_kernels(arena *a, program *p, const plan *source, const target *t,
                         size_policy sizes) {
    member *members = NEW_ARRAY(a, member, p->launch_count);
    launch **users = NEW_ARRAY(a, launch *, p->launch_count);
    int count = 0;
    for (int i = 0; i < p->launch_count; i++) {
        const kernel *k = source->steps.at[i].kernel;
        const kernel_source *emitted = k ? p->backend->toolchain.emit(a, k, t) : NULL;
        if (emitted) {
            users[count] = &p->launches[i];
            members[count++] = member_new(emitted, t);
        }
    }
    supply_kernels(a, &p->arena, p->device, t, sizes, members, count);
    for (int i = 0; i < count; i++)
        keep_member(p, users[i], &members[i]);
}

static void compile_graph(arena *a, void *context) {
    const request *r = context;
    program *p = r->program;
    const target t = target_of(a, p->device);
    const plan *source = plan_for(a, r->graph, &t, r->replaces, r->sizes);
    if (frit_get_debug() >= DEBUG_GRAPH)
        print_plan(a, source, p->device);
    p->workspace_bytes = source->workspace_bytes;
    p->scratch_bytes = source->scratch_bytes;
    p->in_place = arena_copy(&p->arena, source->in_place, p->output_count, sizeof(bool));
    p->launch_count = source->steps.count;
    p->launches = NEW_ARRAY(&p->arena, launch, p->launch_count);
    for (int i = 0; i < p->launch_count; i++)
        keep_step(p, &p->launches[i], &source->steps.at[i]);
    load_kernels(a, p, source, &t, r->sizes);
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
    for (ref n = 0; n < p->graph->nodes.count; n++)
        p->has_checks |=
            node_at(p->graph, n)->op == OP_CHECK || node_at(p->graph, n)->op == OP_CALL;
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
bool program_has_checks(const program *p) { return p->has_checks; }

frit_status program_run(program *p, void *const *params, void *const *outputs) {
    if (p->graph) {
        TRY(interrupt_check());
        return evaluate_graph(p->graph, (const void *const *)params, outputs);
    }
    counter_add(FRIT_COUNTER_KERNELS, p->kernel_count);
    return p->backend->run(p, params, outputs);
}

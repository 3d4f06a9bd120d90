// Names and summaries come from the primitives in a group and never from sizes, so that kernels
// which differ only in size have the same text.
#include "passes/plan/describe.h"

#include "base/integer.h"
#include "ir/loop/gpu.h"

#include <stdlib.h>

enum { OPS_IN_NAME = 4 };

static int compare_refs(const void *a, const void *b) { return *(const int *)a - *(const int *)b; }

int_vec group_nodes(arena *a, const group *g) {
    int_vec nodes = {0};
    vec_each (s, &g->stages)
        vec_each (r, &(*s)->nodes)
            vec_push(a, &nodes, *r);
    if (nodes.count)
        qsort(nodes.at, (size_t)nodes.count, sizeof(int), compare_refs);
    int distinct = 0;
    vec_each (r, &nodes)
        if (distinct == 0 || nodes.at[distinct - 1] != *r)
            nodes.at[distinct++] = *r;
    nodes.count = distinct;
    return nodes;
}

static bool does_work(op o) { return ops[o].cost > 0 || o == OP_UPDATE; }
static bool stands_out(op o) {
    return does_work(o) && (ops[o].cost > 3 || ops[o].rule > RULE_SELECT);
}

// The names of the first `most` distinct primitives that are `wanted`, or NULL if there are none.
static const char *list_ops(arena *a, const graph *g, const int_vec *nodes, bool (*wanted)(op),
                            int most, const char *separator) {
    text list = {.arena = a};
    bool seen[OP_COUNT] = {0};
    vec_each (r, nodes) {
        op o = node_at(g, *r)->op;
        if (wanted(o) && !seen[o] && most-- > 0)
            text_printf(&list, "%s%s", list.length ? separator : "", ops[o].name);
        seen[o] = true;
    }
    return list.data;
}

static int float_operations(const expr_vec *exprs, bool only_in_loops) {
    int count = 0;
    vec_each (e, exprs)
        if ((*e)->kind == X_OP && ((*e)->vars || !only_in_loops) && dtype_is_float((*e)->dtype))
            count += (*e)->op == OP_FMA ? 2 : 1;
    return count;
}

static int64_t group_flops(const group *g) {
    double flops = 0;
    vec_each (at, &g->stages) {
        const stage *s = *at;
        int each =
            s->combine == OP_COUNT ? 0 : s->results.count * (s->results.at[0].factor ? 2 : 1);
        each += stage_is_product(s) ? 0 : float_operations(&s->exprs, true);
        flops += s->points * each;
    }
    return flops < 9e18 ? (int64_t)flops : INT64_MAX;
}

static int64_t kernel_bytes(const kernel *k, const map *traffic) {
    int64_t total = 0;
    vec_each (argument, &k->arguments) {
        const array *used = argument->array;
        const map_value *bytes = map_find(traffic, (uint64_t)used->id);
        if (used->space == SPACE_MEMORY)
            total += bytes ? bytes->number : used->count * dtype_size(used->dtype);
    }
    return total;
}

void describe_kernels(arena *a, const graph *g, const group *from, const kernel_vec *kernels,
                      unplaced_steps *steps) {
    int_vec nodes = group_nodes(a, from);
    map traffic = group_traffic(a, from, from->extent);
    const char *name = list_ops(a, g, &nodes, stands_out, OPS_IN_NAME, "_");
    const char *summary = list_ops(a, g, &nodes, does_work, OP_COUNT, ", ");
    name = name ? name : list_ops(a, g, &nodes, does_work, OPS_IN_NAME, "_");
    for (int i = 0; i < kernels->count; i++) {
        kernel *k = kernels->at[i];
        k->name = arena_printf(a, "%s%s", name ? name : "copy", i ? "_rest" : "");
        k->summary =
            arena_printf(a, "%s%s", i ? "the rest of: " : "", summary ? summary : "a copy");
        step s = {.kind = k->gpu && k->gpu->product ? STEP_LIBRARY : STEP_KERNEL,
                  .kernel = k,
                  .bytes = kernel_bytes(k, &traffic),
                  .flops = i ? 0 : group_flops(from),
                  .may_fail = k->checks.count > 0,
                  .graph = g,
                  .nodes = nodes,
                  .boundary = i + 1 < kernels->count ? "the next kernel finishes its work"
                                                     : from->boundary};
        add_kernel_step(a, steps, s, from);
    }
}

void describe_recurrence(arena *a, const graph *g, ref call, const point_program *program,
                         kernel *k, unplaced_steps *steps) {
    const graph *body = node_at(g, call)->callee->body;
    int_vec nodes = {0};
    for (ref r = 0; r < body->nodes.count; r++)
        vec_push(a, &nodes, r);
    const char *name = list_ops(a, body, &nodes, stands_out, OPS_IN_NAME, "_");
    const char *summary = list_ops(a, body, &nodes, does_work, OP_COUNT, ", ");
    k->name = name ? arena_printf(a, "loop_%s", name) : "loop";
    k->summary = arena_printf(a, "a loop over: %s", summary ? summary : "copies");
    int64_t passes =
        program->flags ? min64(program->form->steps, USUAL_STEPS) : program->form->steps;
    double flops =
        float_operations(&program->exprs, false) * (double)program->points * (double)passes;
    step s = {STEP_KERNEL,
              .kernel = k,
              .bytes = kernel_bytes(k, &(map){0}),
              .flops = flops < 9e18 ? (int64_t)flops : INT64_MAX,
              .may_fail = k->checks.count > 0,
              .graph = g,
              .body_graph = body,
              .boundary = "it is a loop"};
    vec_push(a, &s.nodes, call);
    add_kernel_step(a, steps, s, NULL);
}

void describe_straight(arena *a, const graph *g, const straight_code *code, unplaced_steps *steps) {
    kernel *k = code->kernel;
    step s = {STEP_KERNEL,          .kernel = k, .bytes = kernel_bytes(k, &(map){0}),
              .flops = code->flops, .graph = g,  .boundary = "it is the whole function"};
    for (ref r = 0; r < g->nodes.count; r++)
        vec_push(a, &s.nodes, r);
    const char *summary = list_ops(a, g, &s.nodes, does_work, OP_COUNT, ", ");
    k->name = "straight";
    k->summary = arena_printf(a, "what constants leave of: %s", summary ? summary : "copies");
    add_kernel_step(a, steps, s, NULL);
}

// A carry lives in its result's array. If the body cannot overwrite it there, the steps take turns
// between that array and a second one, so nothing is copied until the loop ends. Rows are read and
// stacked where they lie, through cursors.
#include "passes/plan/repeat.h"

#include "base/integer.h"
#include "ir/graph/recurrence.h"
#include "ir/loop/gpu.h"
#include "passes/cpu/panels.h"

// The position among a loop's arrays of one of the body's parameters or outputs, and of a second
// array that goes with it, or -1. A carry takes turns between the two. A row is copied through it.
typedef struct binding {
    int array, second;
} binding;

typedef struct repeated_body {
    const plan *plan;
    const recurrence *form;
    binding *params, *outputs;
    int workspace;
} repeated_body;

static bool is_home(home a, home b) { return a.kind == b.kind && a.at == b.at; }

static bool needs_alignment(arena *a, const plan *body, home h) {
    step_list all = steps_list(a, &body->steps);
    vec_each (at, &all) {
        const step *s = *at;
        vec_each (c, &s->cursors)
            if (is_home(c->base[0], h) || is_home(c->base[1], h))
                return true;
        for (int i = 0; s->kernel && i < s->home_count; i++)
            if (is_home(s->homes[i], h) &&
                gpu_needs_alignment(s->kernel->gpu, s->kernel->arguments.at[i].array))
                return true;
    }
    return false;
}

static int use_array(arena *a, unplaced_step *loop, const array *used, bool read, bool written) {
    vec_push(a, &loop->arrays, (kernel_argument){used, read, written});
    return loop->arrays.count - 1;
}

static int use_new_array(pool *p, unplaced_step *loop, const type *t) {
    return use_array(p->arena, loop, array_new(p, SPACE_MEMORY, t->dtype, type_count(t)), true,
                     true);
}

// A GPU's kernels may want their arrays to start on a boundary that rows do not keep to.
static int second_for_rows(pool *p, unplaced_step *loop, const plan *body, home h,
                           const target *t) {
    const graph *g = body->graph;
    const type *row = type_at(g, (h.kind == HOME_PARAM ? g->params.at : g->outputs.at)[h.at]);
    bool misfits = t->isa == ISA_CUDA && type_bytes(row) % GPU_VECTOR_BYTES &&
                   needs_alignment(p->arena, body, h);
    return misfits ? use_new_array(p, loop, row) : -1;
}

// What the loop gives the body as parameter `i`. Panels that the body asks for are asked for in
// turn.
static const array *operand_for(pool *p, const staged_call *call, const plan *body, int i) {
    if (!body->recipes.count || i < body->recipes.at[0].first)
        return call->operands[i];
    const recipe *r = &body->recipes.at[i - body->recipes.at[0].first];
    panels *layout = arena_copy(p->arena, r->packed->panels, 1, sizeof *layout);
    layout->source = call->operands[r->sources[0]];
    array *packed = array_new(p, SPACE_MEMORY, r->packed->dtype, r->packed->count);
    packed->panels = layout;
    return packed;
}

void repeat_add(pool *p, const graph *g, const staged_call *call, const plan *body, const char *why,
                const target *t, unplaced_steps *steps) {
    arena *a = p->arena;
    const recurrence *form = recurrence_of(node_at(g, call->node));
    int param_count = body->graph->params.count, output_count = body->graph->outputs.count;
    repeated_body *r = NEW(a, repeated_body);
    *r = (repeated_body){body, form, NEW_ARRAY(a, binding, param_count),
                         NEW_ARRAY(a, binding, output_count)};
    unplaced_step loop = {{STEP_LOOP, .may_fail = true, .passes = form->steps, .graph = g,
                           .body_graph = body->graph, .boundary = why},
                          .repeats = r};
    vec_push(a, &loop.step.nodes, call->node);
    for (int i = 0; i < output_count; i++) {
        bool is_carry = i < form->carries;
        if (is_carry && call->operands[i])
            add_copy_step(a, steps, call->results[i], call->operands[i], "a loop then changes it");
        r->outputs[i].array = use_array(a, &loop, call->results[i], is_carry, true);
        r->outputs[i].second =
            !is_carry ? second_for_rows(p, &loop, body, (home){HOME_OUTPUT, i}, t)
            : body->in_place[i]
                ? -1
                : use_new_array(p, &loop, type_at(body->graph, body->graph->params.at[i]));
    }
    for (int i = form->carries; i < param_count; i++) {
        r->params[i].array = use_array(a, &loop, operand_for(p, call, body, i),
                                       body->uses_param[i] || role_of(form, i) == ROLE_ROWS, false);
        r->params[i].second = role_of(form, i) == ROLE_ROWS
                                  ? second_for_rows(p, &loop, body, (home){HOME_PARAM, i}, t)
                                  : -1;
    }
    r->workspace = use_new_array(p, &loop, &(type){FRIT_U8, 1, {max64(body->workspace_bytes, 1)}});
    vec_each (s, &body->steps) {
        int64_t times = s->kind == STEP_LOOP ? min64(s->passes, USUAL_STEPS) : 1;
        loop.step.bytes =
            min64(loop.step.bytes + min64(s->bytes, MAX_ELEMENTS) * times, MAX_ELEMENTS);
        loop.step.flops =
            min64(loop.step.flops + min64(s->flops, MAX_ELEMENTS) * times, MAX_ELEMENTS);
    }
    vec_push(a, steps, loop);
}

// What the homes of a body's steps become.
typedef struct binder {
    arena *arena;
    step *loop;
    home *params, *outputs;
    int64_t workspace;
} binder;

static home add_cursor(const binder *b, cursor c) {
    vec_push(b->arena, &b->loop->cursors, c);
    return (home){HOME_CURSOR, b->loop->cursors.count - 1};
}

static home bound(const binder *b, home h) {
    switch (h.kind) {
    case HOME_PARAM: return b->params[h.at];
    case HOME_OUTPUT: return b->outputs[h.at];
    case HOME_CURSOR: return (home){HOME_CURSOR, h.at + b->loop->cursors.count};
    default: return (home){HOME_WORKSPACE, h.at + b->workspace};
    }
}

static void bind_step(const binder *b, step *s) {
    home *homes = NEW_ARRAY(b->arena, home, s->home_count);
    for (int i = 0; i < s->home_count; i++)
        homes[i] = bound(b, s->homes[i]);
    s->homes = homes;
    s->destructive = false;
    s->first_cursor += b->loop->cursors.count;
    vec_each (c, &s->cursors) {
        c->base[0] = bound(b, c->base[0]);
        c->base[1] = bound(b, c->base[1]);
    }
}

static void add_placed_copy(arena *a, step_vec *steps, home to, home from, const type *t) {
    vec_push(a, steps,
             (step){STEP_COPY, .homes = arena_copy(a, (home[]){to, from}, 2, sizeof to),
                    .home_count = 2, .bytes = type_bytes(t)});
}

static home add_row_cursor(const binder *b, const recurrence *form, home rows, const type *row) {
    int64_t bytes = type_bytes(row);
    return add_cursor(b, form->reverse ? (cursor){{rows, rows}, (form->steps - 1) * bytes, -bytes}
                                       : (cursor){{rows, rows}, 0, bytes});
}

// Appends the loop to `steps`, and then what brings each carry back from its second array.
static void bind_loop(arena *a, step loop, const repeated_body *r, step_vec *steps) {
    const graph *g = r->plan->graph;
    const home *homes = loop.homes;
    binder b = {a, &loop, NEW_ARRAY(a, home, g->params.count), NEW_ARRAY(a, home, g->outputs.count),
                homes[r->workspace].at};
    step_vec stacking = {0}, after = {0};
    for (int i = r->form->carries; i < g->params.count; i++) {
        const type *t = type_at(g, g->params.at[i]);
        home whole = homes[r->params[i].array];
        b.params[i] =
            role_of(r->form, i) == ROLE_ROWS ? add_row_cursor(&b, r->form, whole, t) : whole;
        if (r->params[i].second >= 0) {
            add_placed_copy(a, &loop.body, homes[r->params[i].second], b.params[i], t);
            b.params[i] = homes[r->params[i].second];
        }
    }
    for (int i = 0; i < g->outputs.count; i++) {
        const type *t = type_at(g, g->outputs.at[i]);
        bool has_second = r->outputs[i].second >= 0;
        home own = homes[r->outputs[i].array],
             second = has_second ? homes[r->outputs[i].second] : own;
        if (i >= r->form->carries) {
            home row = add_row_cursor(&b, r->form, own, t);
            b.outputs[i] = has_second ? second : row;
            if (has_second)
                add_placed_copy(a, &stacking, row, second, t);
        } else if (has_second) {
            b.params[i] = add_cursor(&b, (cursor){{own, second}});
            b.outputs[i] = add_cursor(&b, (cursor){{second, own}});
            add_placed_copy(a, &after, own, b.params[i], t);
        } else {
            b.params[i] = b.outputs[i] = own;
        }
    }
    step_list inside = steps_list(a, &r->plan->steps);
    vec_each (s, &inside)
        bind_step(&b, *s);
    vec_each (s, &r->plan->steps)
        vec_push(a, &loop.body, *s);
    vec_each (s, &stacking)
        vec_push(a, &loop.body, *s);
    loop.homes = b.params;
    loop.home_count = r->form->conditional;
    vec_push(a, steps, loop);
    vec_each (s, &after)
        vec_push(a, steps, *s);
}

void repeat_bind(arena *a, const unplaced_steps *steps, plan *result) {
    step_vec placed = result->steps;
    const unplaced_step *source = steps->at;
    result->steps = (step_vec){0};
    vec_each (s, &placed) {
        if (s->kind != STEP_LOOP) {
            vec_push(a, &result->steps, *s);
            continue;
        }
        while (!source->repeats)
            source++;
        const repeated_body *r = source++->repeats;
        int at = result->steps.count;
        bind_loop(a, *s, r, &result->steps);
        int cursors = result->steps.at[at].cursors.count + r->plan->cursor_count;
        result->cursor_count = (int)max64(result->cursor_count, cursors);
        result->scratch_bytes = max64(result->scratch_bytes, r->plan->scratch_bytes);
    }
}

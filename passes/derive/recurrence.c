// Forward mode carries a tangent beside each carry. Reverse mode first runs the recurrence again
// and stacks its carries, which makes the tape. It then goes through the steps backwards,
// recomputes each from the tape, and carries the gradients. A fixed operand's gradient is summed on
// the way.
//
// Which carries have derivatives, and in what form, shows only when the body is differentiated. So
// both modes start with the least, and build again until nothing has to be added.
#include "passes/derive/recurrence.h"

#include "base/integer.h"
#include "ir/graph/build.h"
#include "passes/derive/flow.h"
#include "passes/derive/known.h"
#include "passes/derive/rules.h"

#include <math.h>

static const flow nothing = {NO_REF, NO_REF};

typedef struct deriving {
    graph *outer;
    const node *call;
    const recurrence *form;
    const flow *seeds; // outside; those of the carries come first
    flow_form *forms;  // of the carries
    // The latest attempt.
    recurrence_builder builder;
    absorber *absorber;
    carried_flow *carried;
} deriving;

static const type *carry_type(const deriving *d, int i) {
    return type_at(d->outer, d->call->in[i]);
}

static deriving deriving_new(absorber *a, graph *g, const node *n, const ref *seeds, int count) {
    const recurrence *form = recurrence_of(n);
    flow *flows = NEW_ARRAY(g->arena, flow, count);
    deriving d = {g,
                  n,
                  form,
                  flows,
                  NEW_ARRAY(g->arena, flow_form, form->carries),
                  .carried = NEW_ARRAY(g->arena, carried_flow, form->carries)};
    for (int i = 0; i < count; i++)
        flows[i] = flow_of(a, seeds[i]);
    for (int i = 0; i < form->carries; i++)
        flow_widen(&d.forms[i], g, flows[i]);
    return d;
}

static void begin_attempt(deriving *d, bool reverse) {
    d->builder = recurrence_begin(d->outer, &(recurrence){d->form->steps, .reverse = reverse});
    d->absorber = absorber_new(d->builder.body);
}

// Operand `i` as the body sees it, with what is known of it outside.
static ref take_operand(deriving *d, operand_role role, int i, bool is_constant) {
    ref inside = recurrence_take(&d->builder, role, d->call->in[i]);
    double number = role == ROLE_CARRY ? NAN : known_number(d->outer, d->call->in[i]);
    d->builder.body->nodes.at[inside].param.hint =
        (param_hint){.is_constant = is_constant, .is_number = !isnan(number), .number = number};
    // Two operands may be one node, and still have a derivative each.
    return is_constant ? inside : g_tagged(d->builder.body, OP_ALIAS, inside);
}

static ref carry_derivative(deriving *d, int i) {
    d->carried[i] = flow_carry(&d->builder, d->forms[i], carry_type(d, i), d->seeds[i]);
    return flow_seed(d->absorber, d->carried[i].inside);
}

// Returns whether the attempt stands. With one step nothing reads the new derivatives, so they can
// have carries of their own. That keeps nested branches from being built again at every depth.
static bool set_next_derivatives(deriving *d, const ref *next) {
    bool stands = true;
    for (int i = 0; i < d->form->carries; i++) {
        flow f = flow_of(d->absorber, next[i]);
        bool wider = flow_widen(&d->forms[i], d->builder.body, f);
        if (wider && d->form->steps <= 1)
            carry_derivative(d, i);
        stands &= !wider || d->form->steps <= 1;
        if (stands)
            flow_set_next(&d->builder, &d->carried[i], f);
    }
    return stands;
}

static ref seed_outside(absorber *a, flow f) {
    f.value = absorbed(a, f.value);
    return flow_seed(a, f);
}

ref *recurrence_tangents(absorber *a, graph *g, const node *n, const ref *tangents,
                         derivative_mode *forward) {
    deriving d = deriving_new(a, g, n, tangents, n->arity);
    recurrence_builder *b = &d.builder;
    int carries = d.form->carries, count = n->callee->body->outputs.count;
    ref *inputs = refs_new(g, n->arity), *seeds = refs_new(g, n->arity), *outputs, *results;
    do {
        begin_attempt(&d, d.form->reverse);
        for (int i = 0; i < n->arity; i++)
            inputs[i] =
                take_operand(&d, role_of(d.form, i), i, i >= carries && tangents[i] == NO_REF);
        outputs = inline_graph(b->body, n->callee->body, inputs);
        for (int i = 0; i < n->arity; i++)
            seeds[i] = i < carries
                           ? carry_derivative(&d, i)
                           : flow_seed(d.absorber, flow_take(b, role_of(d.form, i), d.seeds[i]));
        results =
            forward(d.absorber, &(subgraph){b->body, inputs, n->arity, outputs, count}, seeds);
    } while (!set_next_derivatives(&d, results));

    flow *stacks = NEW_ARRAY(g->arena, flow, count);
    for (int i = 0; i < count; i++)
        if (i < carries)
            b->operands.at[i].next = outputs[i];
        else
            stacks[i] = flow_stack(b, flow_of(d.absorber, results[i]));
    b->flag = d.form->conditional ? b->operands.at[0].inside : NO_REF;
    recurrence_end(b);
    for (int i = 0; i < count; i++)
        results[i] =
            seed_outside(a, i < carries ? flow_last(b, &d.carried[i]) : flow_stacked(b, stacks[i]));
    return results;
}

typedef struct tape {
    ref *carries; // as each step found them; NULL for a branch, whose one step found the operands
    ref taken;    // how many steps there were, if that is not known beforehand
} tape;

static const type counter = {.dtype = FRIT_I64};

static tape record_tape(graph *g, const node *n) {
    const recurrence *form = recurrence_of(n);
    if (form->conditional && form->steps <= 1)
        return (tape){NULL, NO_REF};
    recurrence_builder b = recurrence_begin(g, form);
    ref *inputs = refs_new(g, n->arity), *stacks = refs_new(g, form->carries), count = NO_REF;
    for (int i = 0; i < n->arity; i++)
        inputs[i] = recurrence_take(&b, role_of(form, i), n->in[i]);
    const ref *outputs = inline_graph(b.body, n->callee->body, inputs);
    for (int i = 0; i < form->carries; i++) {
        b.operands.at[i].next = outputs[i];
        stacks[i] = recurrence_stack(&b, inputs[i]);
    }
    if (form->conditional) { // Each example of a batch has to count for itself.
        b.flag = inputs[0];
        count = recurrence_take(&b, ROLE_CARRY,
                                g_number(g, (type[]){type_as(type_at(g, n->in[0]), FRIT_I64)}, 0));
        recurrence_find(&b, count)->next =
            g_binary(b.body, OP_ADD, count, g_cast(b.body, b.flag, FRIT_I64));
    }
    recurrence_end(&b);
    for (int i = 0; i < form->carries; i++)
        stacks[i] = b.stacked.at[stacks[i]];
    if (count == NO_REF)
        return (tape){stacks, NO_REF};
    count = recurrence_find(&b, count)->last;
    return (tape){
        stacks,
        g_reshape(g, g_reduce(g, OP_AMAX, count, type_long_axes(type_at(g, count))), &counter)};
}

static ref row_at(graph *g, ref rows, ref position) {
    type one = type_resized(type_at(g, rows), 0, 1);
    ref row = g_gather(g, rows, g_broadcast(g, position, &one), 0);
    return g_reshape(g, row, (type[]){type_row(&one)});
}

// Makes the reversed recurrence take as many steps as the tape has. Returns the position of a
// step's rows if that is known only when it runs, and otherwise NO_REF.
static ref follow_tape(deriving *d, tape t) {
    recurrence_builder *b = &d->builder;
    graph *g = d->outer, *body = b->body;
    if (!d->form->conditional)
        return NO_REF;
    if (!t.carries) {
        b->flag = recurrence_take(b, ROLE_CARRY, d->call->in[0]);
        return NO_REF;
    }
    b->flag = recurrence_take(b, ROLE_CARRY, g_binary(g, OP_LT, g_number(g, &counter, 0), t.taken));
    ref left = recurrence_take(b, ROLE_CARRY, t.taken);
    ref step = g_binary(body, OP_SUB, left, g_number(body, &counter, 1));
    recurrence_find(b, left)->next = step;
    recurrence_find(b, b->flag)->next = g_binary(body, OP_LT, g_number(body, &counter, 0), step);
    ref last = g_const(body, &counter, (scalar){.i = d->form->steps - 1});
    return d->form->reverse ? g_binary(body, OP_SUB, last, step) : step;
}

static flow take_rows(deriving *d, flow rows, ref position) {
    if (position == NO_REF)
        return flow_take(&d->builder, ROLE_ROWS, rows);
    flow seen = flow_take(&d->builder, ROLE_FIXED, rows);
    seen.value = seen.value == NO_REF ? NO_REF : row_at(d->builder.body, seen.value, position);
    seen.flags = seen.flags == NO_REF ? NO_REF : row_at(d->builder.body, seen.flags, position);
    return seen;
}

// The gradient of each operand of a step, with the step recomputed from the tape.
static ref *reverse_step(deriving *d, tape t, ref position, const bool *active,
                         derivative_mode *reverse) {
    const node *n = d->call;
    graph *body = d->builder.body;
    int count = n->callee->body->outputs.count;
    ref *arguments = refs_new(body, n->arity), *seeds = refs_new(body, count);
    int_vec inputs = {0};
    for (int i = 0; i < n->arity; i++) {
        operand_role role = role_of(d->form, i);
        bool by_position = role == ROLE_ROWS && position != NO_REF;
        ref input =
            role == ROLE_CARRY && t.carries
                ? take_rows(d, (flow){t.carries[i], NO_REF}, position).value
                : take_operand(d, role == ROLE_ROWS && !by_position ? ROLE_ROWS : ROLE_FIXED, i,
                               !active[i]);
        input = role == ROLE_CARRY && t.carries ? g_tagged(body, OP_ALIAS, input) : input;
        arguments[i] = by_position ? row_at(body, input, position) : input;
        if (active[i])
            vec_push(body->arena, &inputs, input);
    }
    const ref *outputs = inline_graph(body, n->callee->body, arguments);
    for (int i = 0; i < count; i++)
        seeds[i] = i < d->form->carries
                       ? carry_derivative(d, i)
                       : flow_seed(d->absorber, take_rows(d, d->seeds[i], position));
    const ref *found =
        reverse(d->absorber, &(subgraph){body, inputs.at, inputs.count, outputs, count}, seeds);
    ref *gradients = refs_new(body, n->arity);
    for (int i = 0; i < n->arity; i++)
        gradients[i] = active[i] ? *found++ : NO_REF;
    return gradients;
}

// Carries the sum of each step's `term`.
static carried_flow sum_over_steps(deriving *d, flow term) {
    recurrence_builder *b = &d->builder;
    flow_form form = {.flagged = d->form->conditional};
    flow_widen(&form, b->body, term);
    carried_flow sum =
        flow_carry(b, form, term.value == NO_REF ? NULL : type_at(b->body, term.value), nothing);
    if (!form.present)
        return sum;
    term.value = g_binary(b->body, OP_ADD, sum.inside.value, term.value);
    if (term.flags != NO_REF)
        term.flags = g_binary(b->body, OP_OR, sum.inside.flags, term.flags);
    flow_set_next(b, &sum, term);
    return sum;
}

ref *recurrence_gradients(absorber *a, graph *g, const node *n, const bool *wanted,
                          const ref *seeds, derivative_mode *reverse) {
    if (recurrence_of(n)->steps == UNBOUNDED)
        arena_fail(g->arena, FRIT_ERROR_ARGUMENT,
                   "the gradient of a while loop needs its max_steps, to know how much to store");
    deriving d = deriving_new(a, g, n, seeds, n->callee->body->outputs.count);
    recurrence_builder *b = &d.builder;
    bool *active = arena_copy(g->arena, wanted, (size_t)n->arity, sizeof *wanted);
    recurrence_spread(g->arena, n->callee, active, carries_derivative);
    tape t = record_tape(g, n);
    ref *gradients, position;
    do {
        begin_attempt(&d, !d.form->reverse);
        position = follow_tape(&d, t);
        gradients = reverse_step(&d, t, position, active, reverse);
    } while (!set_next_derivatives(&d, gradients));

    flow *stacks = NEW_ARRAY(g->arena, flow, n->arity);
    carried_flow *sums = NEW_ARRAY(g->arena, carried_flow, n->arity);
    int stacked = position == NO_REF ? d.form->carries + d.form->rows : d.form->carries;
    for (int i = d.form->carries; i < n->arity; i++)
        if (i < stacked)
            stacks[i] = flow_stack(b, flow_of(d.absorber, gradients[i]));
        else
            sums[i] = sum_over_steps(&d, flow_of(d.absorber, gradients[i]));
    recurrence_end(b);
    for (int i = 0; i < n->arity; i++)
        gradients[i] = !wanted[i]
                           ? NO_REF
                           : seed_outside(a, i < d.form->carries ? flow_last(b, &d.carried[i])
                                             : i < stacked       ? flow_stacked(b, stacks[i])
                                                                 : flow_last(b, &sums[i]));
    return gradients;
}

// Scan, while and cond, each as recurrences around the body that the user has recorded.
//
// A body that draws random numbers has a generator of its own. Its seed is one draw from the
// generator around it, and its counter is carried from step to step. So no step repeats another's
// numbers, however many steps there are and however loops nest.
#include <frit/loop.h>

#include "ir/graph/build.h"
#include "ir/graph/recurrence.h"
#include "passes/derive/subgraph.h"
#include "tensor/ops/formula.h"
#include "tensor/ops/generator.h"
#include "tensor/record/complex.h"
#include "tensor/transform/body.h"
#include "tensor/transform/recorded.h"

// What the user gives.

static value **take_all(const frit_tensor *tensors, int count, int more) {
    require_list(tensors, count, "outputs");
    value **values = NEW_ARRAY(operation_arena(), value *, (int64_t)count + more);
    for (int i = 0; i < count; i++)
        values[i] = pairs_of(take(tensors[i]));
    return values;
}

// A body works on the pairs of what is complex, and its results get these dtypes back.
static const frit_dtype *dtypes_of(const frit_tensor *tensors, int count) {
    frit_dtype *dtypes = NEW_ARRAY(operation_arena(), frit_dtype, count);
    for (int i = 0; i < count; i++)
        dtypes[i] = frit_dtype_of(tensors[i]);
    return dtypes;
}

// A plain number takes the dtype that is wanted of it, unless that would cut off its fraction.
static value *fitted(value *v, const type *wanted) {
    bool fits = v->weak && (dtype_is_float(wanted->dtype) ||
                            (dtype_is_integer(wanted->dtype) && dtype_is_integer(v->type.dtype)));
    return record_cast(v, fits ? wanted->dtype : v->type.dtype);
}

static value *take_condition(frit_tensor condition) {
    value *v = take(condition);
    REQUIRE(v->type.dtype == FRIT_BOOL && type_count(&v->type) == 1,
            "the condition must be one bool, but is %s", type_name(&v->type).text);
    return record_reshape(v, 0, NULL);
}

static bool is_carry(const stand_in *s) { return s->outside && !s->is_row; }

// Requires the first of `outputs` to be like the carries, and returns how many those are.
static int fit_carries(const open_body *b, value **outputs, int output_count) {
    int count = 0;
    for (const stand_in *s = b->stand_ins; s < b->stand_ins + b->stand_in_count; s++) {
        if (!is_carry(s))
            continue;
        REQUIRE(count < output_count, "there is no output for carry %d", count);
        const type *t = &s->unknown->type;
        outputs[count] = fitted(outputs[count], t);
        REQUIRE(type_equal(t, &outputs[count]->type),
                "carry %d starts as %s, but a step makes it %s", count, type_name(t).text,
                type_name(&outputs[count]->type).text);
        count++;
    }
    return count;
}

static int64_t scan_steps(const open_body *b, int64_t steps) {
    REQUIRE(steps == FRIT_NO_LIMIT || size_at_most(0, steps), "the number of steps is negative: %s",
            size_text(steps));
    for (const stand_in *s = b->stand_ins; s < b->stand_ins + b->stand_in_count; s++) {
        if (!s->is_row)
            continue;
        const type *t = &s->outside->type;
        steps = steps == FRIT_NO_LIMIT ? t->dims[0] : steps;
        REQUIRE(size_equal(t->dims[0], steps), "the scan takes %s steps, but %s has %s rows",
                size_text(steps), type_name(t).text, size_text(t->dims[0]));
    }
    REQUIRE(steps != FRIT_NO_LIMIT, "a scan with no rows needs a number of steps");
    return steps;
}

static void require_no_rows(const open_body *b) {
    for (int i = 0; i < b->stand_in_count; i++)
        REQUIRE(!b->stand_ins[i].is_row, "only a scan has rows");
}

// The graph around the body.

typedef struct construct {
    closed_body body;
    graph *outer; // its parameters are like the body's, but are what those are outside
} construct;

static value *random_seed(void) {
    value *high = record_cast(record_random(0, (int64_t[]){0}), FRIT_I64);
    value *low = record_cast(record_random(0, (int64_t[]){0}), FRIT_I64);
    value *shifted = record_binary(OP_SHL, high, record_const(&high->type, (scalar){.i = 32}));
    return record_binary(OP_XOR, shifted, low);
}

static construct construct_new(frit_scope body, value *const *outputs, int output_count) {
    construct c = {close_body(body, outputs, output_count), graph_new(operation_arena())};
    if (c.body.draws) {
        value *seed = c.body.params.at[c.body.seed] = random_seed();
        c.body.params.at[c.body.counter] = record_const(&seed->type, (scalar){.i = 0});
    }
    return c;
}

static void add_outer_params(const construct *c) {
    vec_each (v, &c->body.params)
        graph_param(c->outer, (type[]){type_padded(&(*v)->type)}, false);
}

// Adds to `g` what `count` outputs of the body, from `first`, need.
static ref *inline_outputs(graph *g, const construct *c, int first, int count,
                           const ref *arguments) {
    graph *body = c->body.g;
    subgraph part = {body, body->params.at, body->params.count, body->outputs.at + first, count};
    return inline_graph(g, subgraph_extract(&part), arguments);
}

static operand_role role_in_loop(const closed_body *body, int param) {
    if (param >= body->stand_ins.count || param == body->seed)
        return ROLE_FIXED;
    return body->stand_ins.at[param].is_row ? ROLE_ROWS : ROLE_CARRY;
}

// Makes the first `count` outputs of the body a step of `b`, and returns the arguments of the next
// step. For each output, `places` gets the carry that it replaces, or else its stack's position.
static ref *add_step(recurrence_builder *b, const construct *c, int count, ref *places) {
    int params = c->body.params.count, carried = 0;
    ref *arguments = refs_new(b->body, params);
    for (int p = 0; p < params; p++)
        arguments[p] = recurrence_take(b, role_in_loop(&c->body, p), c->outer->params.at[p]);
    ref *outputs = inline_outputs(b->body, c, 0, count, arguments);
    for (int p = 0; p < params; p++) {
        if (role_in_loop(&c->body, p) != ROLE_CARRY)
            continue;
        recurrence_operand *carry = recurrence_find(b, arguments[p]);
        if (p == c->body.counter) {
            ref draws = g_number(b->body, type_at(b->body, carry->inside), (double)c->body.draws);
            carry->next = g_binary(b->body, OP_ADD, carry->inside, draws);
        } else {
            carry->next = outputs[carried];
            places[carried++] = carry->inside;
        }
        arguments[p] = carry->next;
    }
    for (int i = carried; i < count; i++)
        places[i] = recurrence_stack(b, outputs[i]);
    return arguments;
}

static void end_with_last(recurrence_builder *b, ref *carries, int count) {
    recurrence_end(b);
    for (int i = 0; i < count; i++)
        carries[i] = recurrence_find(b, carries[i])->last;
}

// The values of `nodes`, each shaped like one of `models`. If that is NULL, they stay padded.
static value **instantiated(const construct *c, const ref *nodes, value *const *models, int count) {
    for (int i = 0; i < count; i++)
        graph_output(c->outer, nodes[i]);
    value **values = NEW_ARRAY(operation_arena(), value *, count);
    instantiate(NULL, c->outer, c->body.params.at, values);
    for (int i = 0; i < count && models; i++)
        values[i] = with_sizes(values[i], &models[i]->type);
    return values;
}

static frit_status give(value **values, const frit_dtype *dtypes, int count, frit_tensor *handles) {
    require_list(handles, count, "results");
    for (int i = 0; i < count; i++)
        values[i] =
            complex_if(grad_mode() ? values[i] : record_stop_gradient(values[i]), dtypes[i]);
    results(values, count, handles);
    return FRIT_OK;
}

// A scan of a dynamic length goes forwards through its padded rows, and stops where they end. Work
// that is moved out of it sees all of them, so their padding is zeroed.
static void pad_rows(construct *c, int64_t steps, bool flips) {
    for (int p = 0; p < c->body.params.count; p++) {
        if (role_in_loop(&c->body, p) != ROLE_ROWS)
            continue;
        value *rows = c->body.params.at[p];
        type t = type_resized(&rows->type, 0, steps);
        rows = padded_like(flips ? v_flip(rows, BIT(0)) : rows, &t);
        c->body.params.at[p] = masked_to_zero(rows, &t, BIT(0));
    }
}

static void stop_after(recurrence_builder *b, ref steps) {
    const type *t = type_at(b->outer, steps);
    ref none = g_number(b->outer, t, 0);
    b->flag = recurrence_take(b, ROLE_CARRY, g_binary(b->outer, OP_LT, none, steps));
    ref taken = recurrence_take(b, ROLE_CARRY, none), limit = recurrence_take(b, ROLE_FIXED, steps);
    ref next = g_binary(b->body, OP_ADD, taken, g_number(b->body, t, 1));
    recurrence_find(b, taken)->next = next;
    recurrence_find(b, b->flag)->next = g_binary(b->body, OP_LT, next, limit);
}

// The padded `stack` of the outputs `row` of so many steps.
static value *stacked_rows(value *stack, const value *row, int64_t steps, bool flips) {
    type t = {stack->type.dtype, 1, {steps}};
    for (int i = 0; i < row->type.rank; i++)
        push_axis(&t, row->type.dims[i]);
    stack = with_sizes(masked_for_gradient(stack, &t, BIT(0)), &t);
    return flips ? v_flip(stack, BIT(0)) : stack;
}

frit_status frit_scan(frit_scope body, const frit_tensor *outputs, int output_count, int64_t steps,
                      bool reverse, frit_tensor *results) {
    OPERATION_OR(body_failure(body, results, output_count));
    const open_body *open = body_of(body);
    value **values = take_all(outputs, output_count, 0);
    const frit_dtype *dtypes = dtypes_of(outputs, output_count);
    int carries = fit_carries(open, values, output_count);
    steps = scan_steps(open, steps);
    bool flips = reverse && size_is_dynamic(steps);
    construct c = construct_new(body, values, output_count);
    pad_rows(&c, steps, flips);
    add_outer_params(&c);

    recurrence form = {size_capacity(steps), .reverse = reverse && !flips};
    recurrence_builder b = recurrence_begin(c.outer, &form);
    ref *nodes = refs_new(c.outer, output_count);
    add_step(&b, &c, output_count, nodes);
    if (size_is_dynamic(steps)) {
        vec_push(operation_arena(), &c.body.params, record_size(steps));
        stop_after(&b, graph_param(c.outer, &(type){.dtype = FRIT_I64}, false));
    }
    end_with_last(&b, nodes, carries);
    for (int i = carries; i < output_count; i++)
        nodes[i] = b.stacked.at[nodes[i]];
    value **made = instantiated(&c, nodes, NULL, output_count);
    for (int i = 0; i < output_count; i++)
        made[i] = i < carries ? with_sizes(made[i], &values[i]->type)
                              : stacked_rows(made[i], values[i], steps, flips);
    return give(made, dtypes, output_count, results);
}

// The condition is computed twice: before the loop, and from each step's results.
frit_status frit_while_loop(frit_scope body, frit_tensor condition, const frit_tensor *outputs,
                            int output_count, int64_t max_steps, frit_tensor *results) {
    OPERATION_OR(body_failure(body, results, output_count));
    const open_body *open = body_of(body);
    require_no_rows(open);
    REQUIRE(fixed_size(max_steps, "max_steps") >= FRIT_NO_LIMIT, "max_steps is negative: %lld",
            (long long)max_steps);
    value **values = take_all(outputs, output_count, 1);
    const frit_dtype *dtypes = dtypes_of(outputs, output_count);
    int carries = fit_carries(open, values, output_count);
    REQUIRE(carries == output_count, "there are %d outputs for %d carries", output_count, carries);
    values[carries] = take_condition(condition);
    construct c = construct_new(body, values, carries + 1);
    add_outer_params(&c);

    recurrence form = {max_steps == FRIT_NO_LIMIT ? UNBOUNDED : max_steps};
    recurrence_builder b = recurrence_begin(c.outer, &form);
    ref starts = *inline_outputs(c.outer, &c, carries, 1, c.outer->params.at);
    b.flag = recurrence_take(&b, ROLE_CARRY, starts);
    ref *nodes = refs_new(c.outer, carries);
    ref goes_on = *inline_outputs(b.body, &c, carries, 1, add_step(&b, &c, carries, nodes));
    recurrence_find(&b, b.flag)->next = goes_on;
    end_with_last(&b, nodes, carries);
    return give(instantiated(&c, nodes, values, carries), dtypes, carries, results);
}

// If `taken`, replaces `nodes` by as many outputs of the body, from `first`.
static void add_branch(const construct *c, ref taken, int first, ref *nodes, int count) {
    recurrence_builder b = recurrence_begin(c->outer, &(recurrence){1});
    b.flag = recurrence_take(&b, ROLE_CARRY, taken);
    graph *body = c->body.g;
    subgraph side = {body, body->params.at, body->params.count, body->outputs.at + first, count};
    const node_notes read = subgraph_paths(&side, NULL);
    ref *arguments = refs_new(body, body->params.count);
    for (int p = 0; p < body->params.count; p++)
        if (note_of(&read, body->params.at[p]) != NO_REF)
            arguments[p] = recurrence_take(&b, ROLE_FIXED, c->outer->params.at[p]);
    const ref *outputs = inline_outputs(b.body, c, first, count, arguments);
    for (int i = 0; i < count; i++) {
        nodes[i] = recurrence_take(&b, ROLE_CARRY, nodes[i]);
        recurrence_find(&b, nodes[i])->next = outputs[i];
    }
    end_with_last(&b, nodes, count);
}

frit_status frit_cond(frit_scope body, frit_tensor condition, const frit_tensor *yes,
                      const frit_tensor *no, int count, frit_tensor *results) {
    OPERATION_OR(body_failure(body, results, count));
    require_no_rows(body_of(body));
    value **others = take_all(no, count, 0), **values = take_all(yes, count, count + 1);
    const frit_dtype *dtypes = dtypes_of(yes, count);
    for (int i = 0; i < count; i++) {
        REQUIRE(dtype_is_complex(dtypes[i]) == dtype_is_complex(frit_dtype_of(no[i])),
                "result %d is complex in only one of the branches", i);
        values[i] = fitted(values[i], &others[i]->type);
        const value *other = values[count + i] = fitted(others[i], &values[i]->type);
        REQUIRE(type_equal(&values[i]->type, &other->type),
                "result %d is %s if the condition holds, but %s if not", i,
                type_name(&values[i]->type).text, type_name(&other->type).text);
    }
    int last = 2 * count;
    values[last] = take_condition(condition);
    construct c = construct_new(body, values, last + 1);
    add_outer_params(&c);

    ref holds = *inline_outputs(c.outer, &c, last, 1, c.outer->params.at);
    ref *nodes = refs_new(c.outer, count);
    for (int i = 0; i < count; i++)
        nodes[i] = g_empty(c.outer, (type[]){type_padded(&values[i]->type)});
    add_branch(&c, holds, 0, nodes, count);
    add_branch(&c, g_unary(c.outer, OP_NOT, holds), count, nodes, count);
    return give(instantiated(&c, nodes, values, count), dtypes, count, results);
}

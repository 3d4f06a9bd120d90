// Branches and loops. Each is first tried as frit's own, which stays in the graph. That fails if a
// shape changes from step to step or differs between the branches, or if a step needs a value. Then
// the branch is chosen, or the loop written out, while replaying.
#include "import/onnx/operators/operators.h"
#include "import/onnx/replay/walk.h"

static const onnx_graph *graph_attribute(const onnx_step *s, const char *name, int outputs) {
    const onnx_graph *g = required_attribute(s, name)->graph;
    EXPECT(s, g && g->outputs.count >= outputs, "%s must be a graph with %d outputs", name,
           outputs);
    return g;
}

static frit_tensor *tensors_of(const onnx_step *s, const item *const *items, int count) {
    frit_tensor *tensors = NEW_ARRAY(s->arena, frit_tensor, count + 2);
    for (int i = 0; i < count; i++)
        tensors[i] = item_tensor(s, items[i]);
    return tensors;
}

static bool is_true(const onnx_step *s, const item *condition) {
    EXPECT(s, condition->kind == ITEM_TENSOR && count_in(s, condition->shape) == 1,
           "a condition must be one bool");
    return item_ints(s, condition).at[0];
}

static frit_tensor as_scalar(const onnx_step *s, const item *x) {
    return frit_reshape(item_tensor(s, x), FRIT_NO_DIMS);
}

static const item **replay_branch(const onnx_step *s, bool holds) {
    return replay_graph(s->frame,
                        graph_attribute(s, holds ? "then_branch" : "else_branch", s->output_count),
                        NULL, 0);
}

static void record_branches(onnx_step *s, void *body) {
    int count = s->output_count;
    const item **yes = replay_branch(s, true), **no = replay_branch(s, false);
    frit_tensor *results = NEW_ARRAY(s->arena, frit_tensor, count);
    arena_require(s->arena,
                  frit_cond(*(frit_scope *)body, as_scalar(s, s->inputs[0]),
                            tensors_of(s, yes, count), tensors_of(s, no, count), count, results));
    for (int i = 0; i < count; i++)
        give_typed(s, i, results[i], yes[i]->type);
}

static void branch(onnx_step *s) {
    const item *condition = in_item(s, 0);
    if (!condition->known) {
        frit_scope body = frit_body_begin();
        if (step_attempt(s, body, record_branches, &body))
            return;
    }
    const item **outputs = replay_branch(s, is_true(s, condition));
    for (int i = 0; i < s->output_count; i++)
        give_item(s, i, outputs[i]);
}

// Loop and Scan, as one thing. A step gives the next carries, and then what is stacked.

typedef struct loop {
    const onnx_graph *graph;
    int lead; // 1 for Loop, whose first carry is its condition, and whose steps see a counter
    int carry_count; // with that
    int row_count, stack_count;
    const item **carries;
    frit_tensor *rows, *stacks;
    const item *going_on; // true, the condition of every step that is taken
    const item *limit;    // on the steps, or NULL
    element *stack_types;
    frit_scope body;
} loop;

static const item **take_step(const onnx_step *s, const loop *l, const item *counter,
                              const item *const *carries, const frit_tensor *rows) {
    int count = l->lead + l->carry_count + l->row_count;
    const item **inputs = NEW_ARRAY(s->arena, const item *, count + 2);
    inputs[0] = counter;
    for (int i = 0; i < l->carry_count; i++)
        inputs[l->lead + i] = carries[i];
    if (l->lead)
        inputs[1] = l->going_on;
    for (int i = 0; i < l->row_count; i++)
        inputs[count - l->row_count + i] =
            item_of(s, rows[i], s->inputs[s->input_count - l->row_count + i]->type);
    const item **outputs = replay_graph(s->frame, l->graph, inputs, count);
    for (int i = 0; i < l->stack_count; i++)
        l->stack_types[i] = outputs[l->carry_count + i]->type;
    return outputs;
}

// A loop with no condition to start from ignores those of its steps.
static bool has_condition(const onnx_step *s, const loop *l) { return l->lead && has_input(s, 1); }

static bool surely_holds(const item *condition) {
    return condition->known && condition->known->whole;
}

static void record_loop(onnx_step *s, void *context) {
    loop *l = context;
    int carried = l->carry_count + 1; // The counter comes first.
    frit_tensor *outputs = NEW_ARRAY(s->arena, frit_tensor, carried + l->stack_count);
    frit_tensor *results = NEW_ARRAY(s->arena, frit_tensor, carried + l->stack_count);
    frit_tensor *rows = NEW_ARRAY(s->arena, frit_tensor, l->row_count);
    frit_tensor counter = frit_body_input(frit_zeros(FRIT_NO_DIMS, FRIT_I64));
    const item **carries = NEW_ARRAY(s->arena, const item *, l->carry_count);
    for (int i = 0; i < l->carry_count; i++)
        carries[i] = item_of(s,
                             frit_body_input(i < l->lead ? as_scalar(s, l->carries[i])
                                                         : item_tensor(s, l->carries[i])),
                             l->carries[i]->type);
    for (int i = 0; i < l->row_count; i++)
        rows[i] = frit_body_row(l->rows[i]);
    const item **next = take_step(s, l, item_of(s, counter, ELEMENT_I64), carries, rows);
    outputs[0] = frit_add(counter, frit_scalar_int(1));
    for (int i = 0; i < l->carry_count + l->stack_count; i++)
        outputs[1 + i] = i < l->lead ? as_scalar(s, next[i]) : item_tensor(s, next[i]);
    bool may_stop = has_condition(s, l) && !(surely_holds(l->carries[0]) && surely_holds(next[0]));
    EXPECT(s, may_stop ? !l->stack_count : l->limit != NULL,
           "the number of its steps is not known");
    if (l->limit && !may_stop && (l->limit->known || l->stack_count)) {
        int64_t steps = item_ints(s, l->limit).at[0];
        arena_require(s->arena, frit_scan(l->body, outputs, carried + l->stack_count,
                                          is_below(s, steps, 0) ? 0 : steps, false, results));
    } else {
        frit_tensor goes_on =
            may_stop ? item_tensor(s, carries[0]) : frit_ones(FRIT_NO_DIMS, FRIT_BOOL);
        goes_on = l->limit ? frit_logical_and(goes_on, frit_lt(counter, as_scalar(s, l->limit)))
                           : goes_on;
        // Gradients need a limit, but one that only stands for "no limit" would cost a huge tape.
        int64_t most = l->limit && l->limit->known ? l->limit->known->whole : -1;
        arena_require(s->arena, frit_while_loop(
                                    l->body, goes_on, outputs, carried,
                                    most >= 0 && most < INT32_MAX ? most : FRIT_NO_LIMIT, results));
    }
    for (int i = 0; i < l->carry_count; i++)
        l->carries[i] = item_of(s, results[1 + i], l->carries[i]->type);
    l->stacks = results + carried;
}

// What no steps stack up to, as far as the file says.
static frit_tensor empty_stack(const onnx_step *s, const onnx_port *port) {
    frit_dims shape = FRIT_DIMS(0);
    for (int i = 0; i < port->shown.shape.count; i++)
        append(s, &shape, port->shown.shape.at[i] < 0 ? 0 : port->shown.shape.at[i]);
    return frit_zeros(shape, port->type ? port->shown.dtype : FRIT_F32);
}

static void write_out_loop(onnx_step *s, loop *l) {
    int64_t limit = l->limit ? item_ints(s, l->limit).at[0] : INT64_MAX, step = 0;
    VEC(frit_tensor) *stacked = NEW_ARRAY(s->arena, __typeof__(*stacked), l->stack_count);
    frit_tensor *rows = NEW_ARRAY(s->arena, frit_tensor, l->row_count);
    EXPECT(s, l->limit || has_condition(s, l), "it never ends");
    for (; step < fixed(s, limit) && (!has_condition(s, l) || is_true(s, l->carries[0])); step++) {
        for (int i = 0; i < l->row_count; i++)
            rows[i] = frit_select(l->rows[i], 0, step);
        l->carries = take_step(s, l, item_of_sizes(s, FRIT_NO_DIMS, &step), l->carries, rows);
        // If nothing can stop it early, a loop that is too long is refused at once.
        bool runs_on = !has_condition(s, l) || l->carries[0] == l->going_on;
        count_replayed(s->frame->replay, runs_on && limit > MOST_NODES ? MOST_NODES : 1);
        for (int i = 0; i < l->stack_count; i++)
            vec_push(s->arena, &stacked[i], item_tensor(s, l->carries[l->carry_count + i]));
    }
    l->stacks = NEW_ARRAY(s->arena, frit_tensor, l->stack_count);
    for (int i = 0; i < l->stack_count; i++)
        l->stacks[i] = step ? frit_stack(stacked[i].at, stacked[i].count, 0)
                            : empty_stack(s, &l->graph->outputs.at[l->carry_count + i]);
}

static void run_loop(onnx_step *s, loop *l) {
    l->graph = graph_attribute(s, "body", l->carry_count);
    l->stack_count = l->graph->outputs.count - l->carry_count;
    l->stack_types = NEW_ARRAY(s->arena, element, l->stack_count);
    l->body = frit_body_begin();
    if (!step_attempt(s, l->body, record_loop, l))
        write_out_loop(s, l);
}

static void give_loop(onnx_step *s, const loop *l) {
    for (int i = l->lead; i < l->carry_count; i++)
        give_item(s, i - l->lead, l->carries[i]);
    for (int i = 0; i < l->stack_count; i++)
        give_typed(s, l->carry_count - l->lead + i, l->stacks[i], l->stack_types[i]);
}

static void counted_loop(onnx_step *s) {
    loop l = {.lead = 1, .carry_count = s->input_count > 2 ? s->input_count - 1 : 1};
    l.carries = NEW_ARRAY(s->arena, const item *, l.carry_count);
    for (int i = 1; i < s->input_count; i++)
        l.carries[i - 1] = s->inputs[i];
    if (!has_input(s, 1))
        l.carries[0] = item_known(s, ELEMENT_BOOL, FRIT_NO_DIMS, NULL);
    static const number yes = {1};
    l.going_on = item_known(s, ELEMENT_BOOL, FRIT_NO_DIMS, &yes);
    l.limit = has_input(s, 0) ? item_reshaped(s, in_item(s, 0), FRIT_NO_DIMS) : NULL;
    run_loop(s, &l);
    give_loop(s, &l);
}

static int64_t entry(const onnx_step *s, const char *name, int i) {
    int64_vec list = ints_attribute(s, name);
    return i < list.count ? list.at[i] : 0;
}

static frit_tensor flipped_if(frit_tensor x, bool flips) {
    return flips ? frit_flip(x, FRIT_DIMS(0)) : x;
}

// With `example` not negative, it is of that position along the first axis of every input.
static loop scanned(onnx_step *s, int first, int64_t example) {
    int64_t rows = positive_attribute(s, "num_scan_inputs", 0);
    EXPECT(s, rows <= s->input_count - first, "it has too few inputs");
    loop l = {.carry_count = s->input_count - first - (int)rows, .row_count = (int)rows};
    l.carries = NEW_ARRAY(s->arena, const item *, l.carry_count);
    l.rows = NEW_ARRAY(s->arena, frit_tensor, rows);
    for (int i = 0, k = -l.carry_count; k < rows; i++, k++) {
        const item *x = in_item(s, first + i);
        x = example < 0 ? x : item_of(s, frit_select(item_tensor(s, x), 0, example), x->type);
        if (k < 0)
            l.carries[i] = x;
        else
            l.rows[k] = flipped_if(
                moved_axis(s, item_tensor(s, x),
                           axis_in(s, entry(s, "scan_input_axes", k), x->shape.count), 0),
                entry(s, "scan_input_directions", k) || entry(s, "directions", k));
    }
    l.limit = item_of_sizes(s, FRIT_NO_DIMS, shape_of(s, l.rows[0]).at);
    run_loop(s, &l);
    for (int i = 0; i < l.stack_count; i++)
        l.stacks[i] =
            moved_axis(s, flipped_if(l.stacks[i], entry(s, "scan_output_directions", i)), 0,
                       axis_in(s, entry(s, "scan_output_axes", i), shape_of(s, l.stacks[i]).count));
    return l;
}

// In opset 8, everything has a batch axis in front.
static void batched_scan(onnx_step *s) {
    EXPECT(s, !has_input(s, 0), "frit does not take sequence_lens");
    frit_dims shape = in_item(s, 1)->shape;
    int64_t batch = fixed(s, shape.at[axis_in(s, 0, shape.count)]);
    EXPECT(s, batch > 0 && batch <= 1024, "the batch must be from 1 to 1024");
    frit_tensor *parts = NEW_ARRAY(s->arena, frit_tensor, batch * s->output_count);
    for (int b = 0; b < batch; b++) {
        give_loop(s, (loop[]){scanned(s, 1, b)});
        for (int i = 0; i < s->output_count; i++)
            parts[i * batch + b] = item_tensor(s, s->outputs[i] ? s->outputs[i] : &absent_item);
    }
    for (int i = 0; i < s->output_count; i++)
        give_typed(s, i, frit_stack(parts + i * batch, (int)batch, 0), s->outputs[i]->type);
}

static void scan(onnx_step *s) {
    if (s->opset < 9)
        batched_scan(s);
    else
        give_loop(s, (loop[]){scanned(s, 0, -1)});
}

const onnx_operator control_operators[] = {
    {"If", branch},
    {"Loop", counted_loop, ANY_ELEMENT},
    {"Scan", scan, ANY_ELEMENT},
    {0},
};

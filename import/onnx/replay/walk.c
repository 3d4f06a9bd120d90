// The walk recurses only into graphs and functions, whose nesting is bounded when a model is
// opened.
#include "import/onnx/replay/walk.h"

onnx_frame *frame_new(onnx_replay *r, const onnx_function *function, const onnx_step *caller) {
    onnx_frame *f = NEW(r->arena, onnx_frame);
    *f =
        (onnx_frame){r, function, caller, NEW_ARRAY(r->arena, const item *, function->slots.count)};
    return f;
}

const item *frame_item(onnx_frame *f, int slot) {
    if (slot == NO_SLOT)
        return &absent_item;
    if (!f->slots[slot] && f->function->slots.at[slot])
        f->slots[slot] =
            item_of_constant((onnx_step[]){frame_step(f)}, f->function->slots.at[slot]);
    return f->slots[slot] ? f->slots[slot] : &absent_item;
}

static void call_function(onnx_step *s) {
    const onnx_function *function = s->node->function;
    onnx_frame *inner = frame_new(s->frame->replay, function, s);
    const item **outputs = replay_graph(inner, &function->graph, s->inputs, s->input_count);
    for (int i = 0; i < function->graph.outputs.count; i++)
        give_item(s, i, outputs[i]);
}

static void run_step(arena *a, void *context) {
    onnx_step *s = context;
    s->inputs = NEW_ARRAY(a, const item *, s->input_count);
    s->outputs = NEW_ARRAY(a, const item *, s->output_count);
    for (int i = 0; i < s->input_count; i++) {
        const element_form *form =
            &element_forms[(s->inputs[i] = frame_item(s->frame, s->node->inputs[i]))->type];
        EXPECT(s, !form->is_widened || !s->op || s->op->traits & ANY_ELEMENT,
               "frit does not compute it on %s", form->name);
    }
    (s->op ? s->op->run : call_function)(s);
    for (int i = 0; i < s->output_count; i++) {
        if (!wants_output(s, i))
            continue;
        EXPECT(s, s->outputs[i], "frit does not give its output %d", i);
        s->frame->slots[s->node->outputs[i]] = s->outputs[i];
    }
}

void count_replayed(onnx_replay *r, int64_t count) {
    if ((r->steps_taken += count) > MOST_NODES)
        arena_fail(r->arena, FRIT_ERROR_LIMIT,
                   "with its loops written out, the model has more than %d nodes", MOST_NODES);
}

void replay_node(onnx_frame *f, const onnx_node *n) {
    onnx_replay *r = f->replay;
    onnx_step s = {
        r->arena, f, n, n->op, f->function->opset, n->input_names.count, n->output_names.count};
    count_replayed(r, 1);
    frit_status status = arena_try(r->arena, run_step, &s);
    if (status != FRIT_OK && !r->is_described) {
        r->is_described = true;
        fail(status, "the %s node \"%s\": %s", n->type, n->name, error_message());
    }
    arena_require(r->arena, status);
}

const item **replay_graph(onnx_frame *f, const onnx_graph *g, const item *const *inputs,
                          int count) {
    EXPECT((onnx_step[]){frame_step(f)}, count <= g->inputs.count,
           "a graph of %d inputs is given %d", g->inputs.count, count);
    for (int i = 0; i < g->inputs.count; i++)
        if (g->inputs.at[i].slot != NO_SLOT)
            f->slots[g->inputs.at[i].slot] = i < count ? inputs[i] : &absent_item;
    vec_each (n, &g->nodes)
        replay_node(f, *n);
    const item **outputs = NEW_ARRAY(f->replay->arena, const item *, g->outputs.count);
    for (int i = 0; i < g->outputs.count; i++)
        outputs[i] = frame_item(f, g->outputs.at[i].slot);
    return outputs;
}

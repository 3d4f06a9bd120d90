// Sequences and optional values. They exist only while replaying: their members are what is
// recorded.
#include "import/onnx/operators/operators.h"
#include "import/onnx/replay/walk.h"

static const item *in_sequence(const onnx_step *s, int i) {
    EXPECT(s, has_input(s, i) && s->inputs[i]->kind == ITEM_SEQUENCE, "input %d must be a sequence",
           i);
    return s->inputs[i];
}

// The position that input `i` gives, from 0 to `last`, which is also the default.
static int in_position(const onnx_step *s, int i, int last) {
    int count = in_sequence(s, 0)->count;
    int64_t at = fixed(s, in_int(s, i, last));
    if (at < -count || at > last || last < 0)
        arena_fail(s->arena, FRIT_ERROR_INDEX, "the position %lld is outside a sequence of %d",
                   (long long)at, count);
    return (int)(at < 0 ? at + count : at);
}

static void construct(onnx_step *s) {
    for (int i = 0; i < s->input_count; i++)
        in_item(s, i);
    give_item(s, 0, item_sequence(s, s->inputs, s->input_count));
}

static void length(onnx_step *s) {
    give_item(s, 0, item_of_sizes(s, FRIT_NO_DIMS, (int64_t[]){in_sequence(s, 0)->count}));
}

static void member(onnx_step *s) {
    const item *list = in_sequence(s, 0);
    give_item(s, 0, list->members[in_position(s, 1, list->count - 1)]);
}

// Appending to the longest sequence over an array uses its spare room, so that a loop of appends
// takes linear time.
static void insert(onnx_step *s) {
    const item *list = in_sequence(s, 0), **members = list->members;
    int count = list->count, at = in_position(s, 2, count);
    if (at < count || !list->has_spare_place || members[count]) {
        members = NEW_ARRAY(s->arena, const item *, 2 * (int64_t)count + 2);
        members[2 * count + 1] = &absent_item;
        for (int i = 0; i < count; i++)
            members[i + (i >= at)] = list->members[i];
    }
    members[at] = in_item(s, 1);
    item longer = {ITEM_SEQUENCE, .members = members, .count = count + 1, .has_spare_place = true};
    give_item(s, 0, arena_copy(s->arena, &longer, 1, sizeof longer));
}

static void erase(onnx_step *s) {
    const item *list = in_sequence(s, 0),
               **members = NEW_ARRAY(s->arena, const item *, list->count);
    for (int i = 0, at = in_position(s, 1, list->count - 1); i + 1 < list->count; i++)
        members[i] = list->members[i + (i >= at)];
    give_item(s, 0, item_sequence(s, members, list->count - 1));
}

static void split(onnx_step *s) {
    const item *x = in_item(s, 0);
    int axis = axis_attribute(s, "axis", 0, x->shape.count);
    int64_vec sizes = in_ints(s, 1);
    if (!has_input(s, 1) || !s->inputs[1]->shape.count) {
        int64_t each = fixed(s, sizes.count ? sizes.at[0] : 1), left = fixed(s, x->shape.at[axis]);
        EXPECT(s, each > 0 && left / each <= MOST_NODES, "it makes too many parts");
        for (sizes.count = 0; left > 0; left -= each)
            vec_push(s->arena, &sizes, left < each ? left : each);
    }
    const item **parts = split_item(s, x, axis, sizes);
    frit_dims squeezed = {0};
    append_part(s, &squeezed, x->shape, 0, axis);
    append_part(s, &squeezed, x->shape, axis + 1, x->shape.count);
    for (int i = 0; !has_input(s, 1) && !int_attribute(s, "keepdims", 1) && i < sizes.count; i++)
        parts[i] = item_reshaped(s, parts[i], squeezed);
    give_item(s, 0, item_sequence(s, parts, sizes.count));
}

static void concat(onnx_step *s) {
    const item *list = in_sequence(s, 0);
    EXPECT(s, list->count, "the sequence is empty");
    bool stacks = int_attribute(s, "new_axis", 0);
    int axis = axis_attribute(s, "axis", 0, list->members[0]->shape.count + stacks);
    frit_tensor *parts = NEW_ARRAY(s->arena, frit_tensor, list->count);
    for (int i = 0; i < list->count; i++)
        parts[i] = item_tensor(s, list->members[i]);
    give_typed(s, 0, (stacks ? frit_stack : frit_cat)(parts, list->count, axis),
               list->members[0]->type);
}

static void map_members(onnx_step *s) {
    const onnx_graph *body = required_attribute(s, "body")->graph;
    int count = in_sequence(s, 0)->count;
    EXPECT(s, body && body->outputs.count == s->output_count,
           "its body needs a result for each output");
    const item **inputs = NEW_ARRAY(s->arena, const item *, s->input_count);
    const item **results = NEW_ARRAY(s->arena, const item *, (int64_t)count * s->output_count);
    for (int k = 0; k < count; k++) {
        for (int i = 0; i < s->input_count; i++) {
            const item *x = s->inputs[i];
            EXPECT(s, x->kind != ITEM_SEQUENCE || x->count == count,
                   "its sequences differ in length");
            inputs[i] = x->kind == ITEM_SEQUENCE ? x->members[k] : x;
        }
        const item **outputs = replay_graph(s->frame, body, inputs, s->input_count);
        for (int i = 0; i < s->output_count; i++) {
            EXPECT(s, outputs[i]->kind == ITEM_TENSOR, "its body must give tensors");
            results[(int64_t)i * count + k] = outputs[i];
        }
    }
    for (int i = 0; i < s->output_count; i++)
        give_item(s, i, item_sequence(s, results + (int64_t)i * count, count));
}

static void is_present(onnx_step *s) {
    number *answer = NEW(s->arena, number);
    answer->whole = has_input(s, 0);
    give_item(s, 0, item_known(s, ELEMENT_BOOL, FRIT_NO_DIMS, answer));
}

static void present(onnx_step *s) {
    EXPECT(s, has_input(s, 0), "the optional value is absent");
    give_item(s, 0, s->inputs[0]);
}

const onnx_operator sequence_operators[] = {
    {"SequenceEmpty", construct},
    {"SequenceConstruct", construct, ANY_ELEMENT},
    {"SequenceLength", length},
    {"SequenceAt", member},
    {"SequenceInsert", insert, ANY_ELEMENT},
    {"SequenceErase", erase},
    {"SequenceMap", map_members, ANY_ELEMENT},
    {"SplitToSequence", split, ANY_ELEMENT},
    {"ConcatFromSequence", concat},
    {"OptionalHasElement", is_present, ANY_ELEMENT},
    {"OptionalGetElement", present, ANY_ELEMENT},
    {0},
};

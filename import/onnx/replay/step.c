// A node's inputs, attributes and outputs, each checked as it is asked for.
#include "import/onnx/replay/step.h"

#include <string.h>

void step_fail(const onnx_step *s, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    fail_with(FRIT_ERROR_ARGUMENT, format, arguments);
    va_end(arguments);
    arena_fail(s->arena, FRIT_ERROR_ARGUMENT, "%s", error_message());
}

typedef struct attempt {
    onnx_step *step;
    void (*work)(onnx_step *s, void *context);
    void *context;
} attempt;

static void make_attempt(arena *a, void *context) {
    (void)a;
    const attempt *t = context;
    t->work(t->step, t->context);
}

bool step_attempt(onnx_step *s, frit_scope opened, void (*work)(onnx_step *s, void *context),
                  void *context) {
    frit_status status = arena_try(s->arena, make_attempt, &(attempt){s, work, context});
    if (status == FRIT_OK)
        return true;
    if (status != FRIT_ERROR_ARGUMENT && status != FRIT_ERROR_INDEX)
        arena_require(s->arena, status);
    frit_scope_end(opened);
    s->frame->replay->is_waiting = s->frame->replay->is_described = false;
    return false;
}

// Inputs.

bool has_input(const onnx_step *s, int i) {
    return i < s->input_count && s->inputs[i]->kind != ITEM_ABSENT;
}

const item *in_item(const onnx_step *s, int i) {
    EXPECT(s, has_input(s, i), "input %d is missing", i);
    EXPECT(s, s->inputs[i]->kind == ITEM_TENSOR, "input %d is a sequence, not a tensor", i);
    return s->inputs[i];
}

frit_tensor in_tensor(const onnx_step *s, int i) { return item_tensor(s, in_item(s, i)); }

frit_tensor in_optional(const onnx_step *s, int i) {
    return has_input(s, i) ? in_tensor(s, i) : FRIT_UNDEFINED;
}

frit_dims in_shape(const onnx_step *s, int i, int rank) {
    frit_dims shape = in_item(s, i)->shape;
    EXPECT(s, shape.count == rank, "input %d has %d dimensions, and needs %d", i, shape.count,
           rank);
    return shape;
}

int64_vec in_ints(const onnx_step *s, int i) {
    return has_input(s, i) ? item_ints(s, in_item(s, i)) : (int64_vec){0};
}

static const item *in_single(const onnx_step *s, int i) {
    EXPECT(s, count_in(s, in_item(s, i)->shape) == 1, "input %d must have one element", i);
    return s->inputs[i];
}

int64_t in_int(const onnx_step *s, int i, int64_t otherwise) {
    return has_input(s, i) ? item_ints(s, in_single(s, i)).at[0] : otherwise;
}

double in_real(const onnx_step *s, int i, double otherwise) {
    if (!has_input(s, i))
        return otherwise;
    number n = *item_numbers(s, in_single(s, i));
    return element_is_float(s->inputs[i]->type) && !n.is_size
               ? n.real
               : (double)(n.is_size ? fixed(s, n.whole) : n.whole);
}

// Attributes.

static const onnx_attribute *among(const attribute_vec *attributes, const char *name) {
    vec_each (each, attributes)
        if (strcmp(each->name, name) == 0)
            return each;
    return NULL;
}

const onnx_attribute *find_attribute(const onnx_step *s, const char *name) {
    const onnx_attribute *found = among(&s->node->attributes, name);
    if (!found || !found->reference)
        return found;
    const onnx_step *caller = s->frame->caller;
    const onnx_attribute *given = caller ? find_attribute(caller, found->reference) : NULL;
    given = given ? given : among(&s->frame->function->defaults, found->reference);
    EXPECT(s, !given || !given->graph, "a graph cannot be passed to a function");
    return given;
}

const onnx_attribute *required_attribute(const onnx_step *s, const char *name) {
    const onnx_attribute *found = find_attribute(s, name);
    EXPECT(s, found, "the attribute %s is missing", name);
    return found;
}

int64_vec ints_attribute(const onnx_step *s, const char *name) {
    const onnx_attribute *found = find_attribute(s, name);
    int64_vec list = {0};
    for (int i = 0; found && i < found->ints.count; i++) {
        int64_t most = (int64_t)1 << 55, given = found->ints.at[i];
        vec_push(s->arena, &list, given > most ? most : given < -most ? -most : given);
    }
    return list;
}

int64_t int_attribute(const onnx_step *s, const char *name, int64_t otherwise) {
    if (!find_attribute(s, name))
        return otherwise;
    int64_vec list = ints_attribute(s, name);
    EXPECT(s, list.count == 1, "the attribute %s must be one integer", name);
    return list.at[0];
}

int64_t positive_attribute(const onnx_step *s, const char *name, int64_t otherwise) {
    int64_t given = int_attribute(s, name, otherwise);
    EXPECT(s, given > 0 && given <= INT32_MAX, "the attribute %s must be from 1 to 2^31 - 1", name);
    return given;
}

double real_attribute(const onnx_step *s, const char *name, double otherwise) {
    const onnx_attribute *found = find_attribute(s, name);
    EXPECT(s, !found || found->reals.count == 1, "the attribute %s must be one float", name);
    return found ? found->reals.at[0] : otherwise;
}

int choice_attribute(const onnx_step *s, const char *name, const char *choices) {
    const onnx_attribute *found = find_attribute(s, name);
    if (!found)
        return 0;
    const char *given = found->strings.count ? found->strings.at[0] : "";
    int position = 0;
    for (const char *at = choices; *at; at += strspn(at, " "), position++) {
        size_t length = strcspn(at, " ");
        if (length == strlen(given) && strncmp(at, given, length) == 0)
            return position;
        at += length;
    }
    EXPECT(s, !*given, "the attribute %s is \"%s\", which is none of: %s", name, given, choices);
    return 0;
}

element element_attribute(const onnx_step *s, const char *name, element otherwise) {
    int64_t code = int_attribute(s, name, 0);
    code = code ? code : otherwise;
    EXPECT(s, code > 0 && code < ELEMENT_COUNT, "the attribute %s is no type", name);
    EXPECT(s, element_forms[code].bits, "frit has no tensors of %s", element_forms[code].name);
    return (element)code;
}

int64_vec listed_ints(const onnx_step *s, const char *name, int i) {
    return has_input(s, i) ? in_ints(s, i) : ints_attribute(s, name);
}

int axis_attribute(const onnx_step *s, const char *name, int otherwise, int rank) {
    return axis_in(s, int_attribute(s, name, otherwise), rank);
}

// Outputs.

bool wants_output(const onnx_step *s, int i) {
    return i < s->output_count && s->node->outputs[i] != NO_SLOT;
}

void give_item(onnx_step *s, int i, const item *x) {
    if (i < s->output_count)
        s->outputs[i] = x;
}

void give_typed(onnx_step *s, int i, frit_tensor t, element type) {
    give_item(s, i, item_of(s, t, type));
}

void give(onnx_step *s, int i, frit_tensor t) {
    element first = has_input(s, 0) ? s->inputs[0]->type : ELEMENT_NONE;
    give_typed(s, i, t, element_forms[first].dtype == frit_dtype_of(t) ? first : ELEMENT_NONE);
}

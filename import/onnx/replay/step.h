// What an operator is written with. It gets a *step*: one node, with an item for each input, and
// gives an item for each output. An *item* is what a name stands for while a model is replayed.
//
//     static void flatten(onnx_step *s) {
//         const item *x = in_item(s, 0);
//         int axis = ...int_attribute(s, "axis", 1)...
//         give_item(s, 0, item_reshaped(s, x, FRIT_DIMS(rows, columns)));
//     }
//
// A small tensor that does not depend on the inputs' values, such as a shape, is *known*: its
// elements are on the host, and fold.h computes on them without recording anything. Any size, and
// any known integer, may be dynamic (frit/size.h), so compute on them with the functions below.
//
// Any function here may fail, which leaves the operator by longjmp. An error tensor needs no check:
// it is found when it is given, or asked for its shape.
#pragma once

#include "import/onnx/file/model.h"

#include <frit/frit.h>

typedef enum item_kind { ITEM_ABSENT, ITEM_TENSOR, ITEM_SEQUENCE } item_kind;

typedef struct item {
    item_kind kind;
    element type;
    frit_dims shape;
    const number *known; // in row-major order, or NULL
    frit_tensor tensor;  // undefined if it is known
    const struct item **members;
    int count;            // of those
    bool has_spare_place; // members[count] exists, and is NULL if no longer sequence uses it
} item;

// One call of a model.
typedef struct onnx_replay {
    arena *arena;
    const frit_tensor *weights; // may be NULL, as may each be undefined
    bool computes_sizes;        // in place of waiting for them
    int64_t max_size;           // of those, or 0
    int64_t steps_taken;
    bool is_waiting;   // the failure is for want of a value that is not known while tracing
    bool is_described; // its message names a node
} onnx_replay;

// The slots of the main graph, or of one call of a function.
typedef struct onnx_frame {
    onnx_replay *replay;
    const onnx_function *function;
    const struct onnx_step *caller;
    const item **slots;
} onnx_frame;

typedef struct onnx_step {
    arena *arena;
    onnx_frame *frame;
    const onnx_node *node;
    const struct onnx_operator *op;
    int opset;
    int input_count, output_count;
    const item **inputs, **outputs;
} onnx_step;

enum {
    FOLDS = 1,       // it gives known items for known ones
    ANY_ELEMENT = 2, // it is right for widened elements (element.h)
};

typedef struct onnx_operator {
    const char *name;
    void (*run)(onnx_step *s);
    int traits;
    int variant; // for a `run` that several share
    frit_tensor (*unary)(frit_tensor x);
    unsigned settings; // a bit for each input of floats that it needs to know
} onnx_operator;

_Noreturn void step_fail(const onnx_step *s, const char *format, ...) PRINTF_LIKE(2);
#define EXPECT(s, condition, ...) ((condition) ? (void)0 : step_fail((s), __VA_ARGS__))
// Runs `work`, and returns false if it fails for a reason that another way might avoid. The scope
// `opened`, which `work` may use up, is ended in that case.
bool step_attempt(onnx_step *s, frit_scope opened, void (*work)(onnx_step *s, void *context),
                  void *context);

// Items.

extern const item absent_item;
// `type` may be ELEMENT_NONE for that of the dtype.
const item *item_of(const onnx_step *s, frit_tensor t, element type);
const item *item_known(const onnx_step *s, element type, frit_dims shape, const number *elements);
const item *item_of_sizes(const onnx_step *s, frit_dims shape, const int64_t *sizes);
const item *item_of_constant(const onnx_step *s, const onnx_constant *c);
const item *item_sequence(const onnx_step *s, const item **members, int count);
const item *item_reshaped(const onnx_step *s, const item *x, frit_dims shape);
frit_tensor item_tensor(const onnx_step *s, const item *x);
// The elements. Unless they are known, this waits for them, which is an error in a trace.
const number *item_numbers(const onnx_step *s, const item *x);
// The same as sizes. Plain numbers are cut off at 2^55, so that none is taken for a code.
int64_vec item_ints(const onnx_step *s, const item *x);
// As item_ints, for what is used as sizes. A call that computes such sizes need not wait.
int64_vec item_sizes(const onnx_step *s, const item *x);
// The size that `count` holds, in such a call. It is at most `most`, unless that is 0.
int64_t computed_size(const onnx_step *s, frit_tensor count, int64_t most);
// Fails unless reading a tensor has succeeded. In a trace, that is called waiting.
void require_read(const onnx_step *s, frit_status status);
number number_of_size(int64_t size);

// Inputs.

bool has_input(const onnx_step *s, int i);
const item *in_item(const onnx_step *s, int i); // of a tensor
frit_tensor in_tensor(const onnx_step *s, int i);
frit_tensor in_optional(const onnx_step *s, int i); // or the undefined tensor
// Those of a tensor of this rank.
frit_dims in_shape(const onnx_step *s, int i, int rank);
// These wait, as item_numbers does. A list is empty if it is left out.
int64_vec in_ints(const onnx_step *s, int i);
int64_t in_int(const onnx_step *s, int i, int64_t otherwise);
double in_real(const onnx_step *s, int i, double otherwise);

// Attributes.

const onnx_attribute *find_attribute(const onnx_step *s, const char *name); // or NULL
const onnx_attribute *required_attribute(const onnx_step *s, const char *name);
int64_t int_attribute(const onnx_step *s, const char *name, int64_t otherwise);
int64_t positive_attribute(const onnx_step *s, const char *name, int64_t otherwise);
double real_attribute(const onnx_step *s, const char *name, double otherwise);
int64_vec ints_attribute(const onnx_step *s, const char *name);
// The position of a string among `choices`, which are parted by spaces. The first is the default.
int choice_attribute(const onnx_step *s, const char *name, const char *choices);
element element_attribute(const onnx_step *s, const char *name, element otherwise);
// A list that was an attribute in older opsets, and is input `i` in newer ones.
int64_vec listed_ints(const onnx_step *s, const char *name, int i);
int axis_attribute(const onnx_step *s, const char *name, int otherwise, int rank);

// Outputs.

bool wants_output(const onnx_step *s, int i);
void give_item(onnx_step *s, int i, const item *x);
// It has the type of the first input if it has its dtype, and otherwise that of its dtype.
void give(onnx_step *s, int i, frit_tensor t);
void give_typed(onnx_step *s, int i, frit_tensor t, element type);

// Sizes and shapes.

int64_t plus(const onnx_step *s, int64_t a, int64_t b);
int64_t minus(const onnx_step *s, int64_t a, int64_t b);
int64_t times(const onnx_step *s, int64_t a, int64_t b);
int64_t over(const onnx_step *s, int64_t a, int64_t b);    // rounded down
int64_t over_up(const onnx_step *s, int64_t a, int64_t b); // rounded up, for a positive b
bool is_same(const onnx_step *s, int64_t a, int64_t b);
bool is_below(const onnx_step *s, int64_t a, int64_t b);
int64_t within(const onnx_step *s, int64_t a, int64_t low, int64_t high);
// Returns `size`, and fails if it is dynamic.
int64_t fixed(const onnx_step *s, int64_t size);

frit_dims shape_of(const onnx_step *s, frit_tensor t);
frit_dims dims_of(const onnx_step *s, int64_vec list);
void append(const onnx_step *s, frit_dims *list, int64_t size);
// Appends those of `sizes` from `first` up to `end`.
void append_part(const onnx_step *s, frit_dims *list, frit_dims sizes, int first, int end);
int64_t span(const onnx_step *s, frit_dims shape, int first, int end); // their product
static inline int64_t count_in(const onnx_step *s, frit_dims shape) {
    return span(s, shape, 0, shape.count);
}
frit_dims broadcast_shape(const onnx_step *s, frit_dims a, frit_dims b);
// An axis that may count from the end, as one that does not.
int axis_in(const onnx_step *s, int64_t axis, int rank);
// A bit for each of such axes, which must be distinct.
unsigned axes_in(const onnx_step *s, int64_vec axes, int rank);
frit_dims axes_from(int first, int end);

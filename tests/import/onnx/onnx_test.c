// The C interface to ONNX models, on a few that are written out here field by field. The operators
// are tested from Python, where the onnx package can judge them.
#include "tests/support/modes.h"
#include "tests/support/sandbox.h"

#include <string.h>

typedef struct message {
    size_t length;
    uint8_t bytes[1024];
} message;

static void put_varint(message *m, uint64_t number) {
    for (; number >= 128; number >>= 7)
        m->bytes[m->length++] = (uint8_t)(number | 128);
    m->bytes[m->length++] = (uint8_t)number;
}

static void put_int(message *m, int field, uint64_t number) {
    put_varint(m, (uint64_t)field << 3);
    put_varint(m, number);
}

static void put_bytes(message *m, int field, const void *bytes, size_t length) {
    put_varint(m, (uint64_t)field << 3 | 2);
    put_varint(m, length);
    memcpy(m->bytes + m->length, bytes, length);
    m->length += length;
}

static void put_text(message *m, int field, const char *text) {
    put_bytes(m, field, text, strlen(text));
}
static void put(message *m, int field, message inner) {
    put_bytes(m, field, inner.bytes, inner.length);
}

static message holding(int field, message inner) {
    message m = {0};
    put(&m, field, inner);
    return m;
}

// Each letter of `inputs` is a name.
static message node(const char *type, const char *inputs, const char *output) {
    message m = {0};
    for (const char *name = inputs; *name; name++)
        put_bytes(&m, 1, name, 1);
    put_text(&m, 2, output);
    put_text(&m, 4, type);
    return m;
}

// f32[rows, 2]
static message rows_of_two(const char *name) {
    message rows = {0}, two = {0}, tensor = {0}, port = {0};
    put_text(&rows, 2, "rows");
    put_int(&two, 1, 2);
    message shape = holding(1, rows);
    put(&shape, 1, two);
    put_int(&tensor, 1, 1);
    put(&tensor, 2, shape);
    put_text(&port, 1, name);
    put(&port, 2, holding(1, tensor));
    return port;
}

// y = last(x w), where w is [[1, 2], [3, 4]].
static message model_ending_in(const char *last) {
    message weight = {0}, output = {0}, opset = {0}, graph = holding(1, node("MatMul", "xw", "z"));
    put_int(&weight, 1, 2);
    put_int(&weight, 1, 2);
    put_int(&weight, 2, 1);
    put_text(&weight, 8, "w");
    put_bytes(&weight, 9, (float[]){1, 2, 3, 4}, 16);
    put_text(&output, 1, "y");
    put(&graph, 1, node(last, "z", "y"));
    put(&graph, 5, weight);
    put(&graph, 11, rows_of_two("x"));
    put(&graph, 12, output);
    put_int(&opset, 2, 18);
    message model = holding(7, graph);
    put(&model, 8, opset);
    return model;
}

static frit_onnx *opened(const char *last) {
    message m = model_ending_in(last);
    frit_onnx *model;
    EXPECT_OK(frit_onnx_open(sandbox_file("m.onnx", m.bytes, m.length), &model));
    return model;
}

static frit_tensor called(frit_onnx *model, frit_tensor x, const frit_onnx_options *options) {
    frit_tensor y;
    frit_onnx_call(model, &x, 1, &y, 1, options);
    return y;
}

static frit_tensor example(void) { return frit_view(F32S(1, 0, -2, 1), FRIT_DIMS(2, 2)); }

TEST_IN(MODE_REFERENCE, onnx, a_model_lists_its_ports_weights_and_operators) {
    frit_onnx *model = opened("Relu");
    const frit_onnx_port *x = frit_onnx_input(model, 0);
    cr_expect(frit_onnx_input_count(model) == 1 && !frit_onnx_input(model, 1));
    cr_expect(x->has_shape && x->dtype == FRIT_F32 && !x->dim_names[1]);
    cr_expect_str_eq(x->dim_names[0], "rows");
    EXPECT_DIMS(x->shape, -1, 2);
    cr_expect(!frit_onnx_output(model, 0)->has_shape && !frit_onnx_output(model, 0)->element);
    cr_expect_str_eq(frit_onnx_operator_name(model, 1), "Relu");
    cr_expect(frit_onnx_opset(model) == 18 && frit_onnx_weight_index(model, "v") == -1);
    EXPECT_ERROR(frit_onnx_weight(model, 1), FRIT_ERROR_INDEX, "no weight 1");
    frit_tensor w = frit_onnx_weight(model, frit_onnx_weight_index(model, "w"));
    frit_onnx_close(model);
    EXPECT_VALUES(w, 1, 2, 3, 4);
    cr_expect_eq(count_mappings("m.onnx"), 0);
}

MODES_TEST(onnx, calls_see_writes_to_a_weight) {
    frit_onnx *model = opened("Relu");
    EXPECT_VALUES(called(model, example(), NULL), 1, 2, 1, 0);
    frit_add_(frit_onnx_weight(model, 0), frit_scalar(-2));
    EXPECT_VALUES(called(model, example(), NULL), 0, 0, 3, 2);
    frit_onnx_close(model);
}

MODES_TEST(onnx, gradients_reach_the_weights_that_a_call_is_given) {
    frit_onnx *model = opened("Relu");
    frit_tensor w = frit_variable(frit_onnx_weight(model, 0)), gradient;
    frit_tensor y = called(model, example(), &(frit_onnx_options){.weights = &w});
    EXPECT_OK(frit_grad(frit_sum(y, FRIT_NO_DIMS, false), &w, 1, &gradient));
    EXPECT_VALUES(gradient, -1, 1, 1, 0);
    frit_onnx_close(model);
}

TEST_IN(MODE_REFERENCE | MODE_FUSED, onnx, a_function_with_a_bounded_size_outlives_its_model) {
    frit_onnx *model = opened("Relu");
    frit_scope trace = frit_trace_begin();
    frit_named x = {"x",
                    frit_input(frit_empty(FRIT_DIMS(frit_size_new("rows", 0, 8, 4), 2), FRIT_F32))};
    frit_named y = {"y", called(model, x.tensor, NULL)};
    frit_function *f;
    EXPECT_OK(frit_compile(&x, 1, &y, 1, &f));
    frit_scope_end(trace);
    frit_onnx_close(model);
    EXPECT_OK(frit_call(f, (frit_tensor[]){example()}, 1, &y.tensor, 1));
    EXPECT_VALUES(y.tensor, 1, 2, 1, 0);
    frit_function_free(f);
}

TEST_IN(MODE_REFERENCE, onnx, a_size_that_depends_on_the_data_is_waited_for) {
    frit_onnx *model = opened("NonZero");
    EXPECT_VALUES(called(model, example(), NULL), 0, 0, 1, 0, 1, 0);
    EXPECT_SHAPE(called(model, frit_zeros(FRIT_DIMS(2, 2), FRIT_F32), NULL), 2, 0);
    frit_onnx_close(model);
}

TEST_IN(MODE_REFERENCE, onnx, a_sequence_comes_as_a_list) {
    frit_onnx *model = opened("SplitToSequence");
    frit_onnx_list rows;
    EXPECT_OK(frit_onnx_call_lists(model, &(frit_onnx_list){(frit_tensor[]){example()}, 1}, 1,
                                   &rows, 1, NULL));
    cr_assert(rows.is_sequence && rows.count == 2);
    EXPECT_VALUES(rows.tensors[1], 1, 0);
    free(rows.tensors);
    EXPECT_ERROR(called(model, example(), NULL), FRIT_ERROR_ARGUMENT, "use frit_onnx_call_lists");
    frit_onnx_close(model);
}

TEST_IN(MODE_REFERENCE, onnx, a_failed_call_gives_error_tensors_and_leaves_no_trace_open) {
    frit_onnx *model = opened("Det");
    EXPECT_ERROR(called(model, F32S(1), NULL), FRIT_ERROR_ARGUMENT,
                 "must be f32[rows, 2], but is f32[1]");
    EXPECT_ERROR(called(model, frit_ones(FRIT_DIMS(3, 2), FRIT_F32), NULL), FRIT_ERROR_ARGUMENT,
                 "the Det node \"y\"");
    EXPECT_ERROR(called(NULL, example(), NULL), FRIT_ERROR_ARGUMENT, "the model is NULL");
    EXPECT_FAILURE(frit_onnx_call(model, NULL, 0, NULL, 0, NULL), FRIT_ERROR_ARGUMENT,
                   "has 1 inputs");
    cr_expect_not(frit_is_tracing());
    EXPECT_CLOSE(called(model, example(), NULL), 1e-6, -2);
    frit_onnx_close(model);
}

TEST_IN(MODE_REFERENCE, onnx, a_damaged_file_opens_or_is_refused_and_keeps_no_memory) {
    int64_t before = frit_counter_value(FRIT_COUNTER_LIVE_BYTES), refused = 0;
    for (size_t at = 0; at < model_ending_in("Relu").length * 8; at++) {
        message m = model_ending_in("Relu");
        m.bytes[at / 8] ^= 1 << at % 8;
        frit_onnx *model;
        frit_scope scope = frit_scope_begin();
        frit_status status = frit_onnx_open_bytes(m.bytes, m.length, NULL, &model);
        cr_expect(model ? status == FRIT_OK
                        : status == FRIT_ERROR_FILE || status == FRIT_ERROR_LIMIT,
                  "%s", frit_last_error());
        refused += status != FRIT_OK;
        frit_realize(called(model, example(), NULL));
        frit_onnx_close(model);
        frit_scope_end(scope);
    }
    cr_expect_gt(refused, 400);
    cr_expect_eq(frit_counter_value(FRIT_COUNTER_LIVE_BYTES), before);
}

// The linker sends the library's allocations here. The one at which this reaches 0 fails.
static _Thread_local int64_t countdown = -1;

void *__real_malloc(size_t size);
void *__real_calloc(size_t count, size_t size);

void *__wrap_malloc(size_t size) { return countdown-- == 0 ? NULL : __real_malloc(size); }
void *__wrap_calloc(size_t count, size_t size) {
    return countdown-- == 0 ? NULL : __real_calloc(count, size);
}

TEST_IN(MODE_REFERENCE, onnx, a_model_still_works_after_any_allocation_has_failed) {
    message m = model_ending_in("NonZero");
    for (int64_t point = 0, left = -1; left < 0; point++) {
        frit_scope scope = frit_scope_begin();
        frit_tensor x = example();
        frit_onnx *model;
        countdown = point;
        frit_status status = frit_onnx_open_bytes(m.bytes, m.length, NULL, &model);
        status = model ? frit_realize(called(model, x, NULL)) : status;
        left = countdown;
        countdown = -1;
        cr_expect(status == FRIT_OK || status == FRIT_ERROR_MEMORY, "%s", frit_last_error());
        if (model)
            EXPECT_VALUES(called(model, x, NULL), 0, 0, 1, 0, 1, 0);
        frit_onnx_close(model);
        frit_scope_end(scope);
    }
}

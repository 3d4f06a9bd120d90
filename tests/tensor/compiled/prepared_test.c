// The prepare phase of compiled functions: what is kept, when it is dropped, and that results never
// show it.
#include "tests/support/modes.h"

#include <stdlib.h>
#include <string.h>

#define FUSED_TEST(suite, name) TEST_IN(MODE_FUSED, suite, name)

enum { ROWS = 13, INNER = 300, COLUMNS = 72 };

static frit_tensor weight, scale;

static frit_tensor drawn(frit_dims shape, frit_dtype dtype) {
    frit_tensor t = frit_randn(shape, dtype);
    EXPECT_OK(frit_realize(t));
    return t;
}

static frit_function *compile(frit_tensor (*body)(frit_tensor x), frit_tensor example) {
    frit_scope trace = frit_trace_begin();
    frit_named x = {"x", frit_input(example)};
    frit_named y = {"y", body(x.tensor)};
    frit_function *f = NULL;
    EXPECT_OK(frit_compile(&x, 1, &y, 1, &f));
    EXPECT_OK(frit_scope_end(trace));
    return f;
}

static frit_tensor call(frit_function *f, frit_tensor x) {
    frit_tensor y;
    EXPECT_OK(frit_call(f, &x, 1, &y, 1));
    return y;
}

static int64_t kernels_of_call(frit_function *f, frit_tensor x) {
    int64_t before = frit_counter_value(FRIT_COUNTER_KERNELS);
    call(f, x);
    return frit_counter_value(FRIT_COUNTER_KERNELS) - before;
}

static bool explanation_has(const frit_function *f, const char *words) {
    char *explanation = NULL;
    EXPECT_OK(frit_function_explain(f, FRIT_EXPLAIN_TEXT, &explanation));
    bool found = strstr(explanation, words);
    free(explanation);
    return found;
}

static bool is_cpu(void) { return frit_get_device().type == FRIT_CPU; }

static frit_tensor layer(frit_tensor x) { return frit_linear(x, weight, FRIT_UNDEFINED); }

static frit_tensor scaled_layer(frit_tensor x) {
    return frit_linear(x, frit_mul(weight, frit_exp(scale)), FRIT_UNDEFINED);
}

// Makes the weights, and returns an input.
static frit_tensor begin(void) {
    weight = drawn(FRIT_DIMS(COLUMNS, INNER), FRIT_F32);
    scale = drawn(FRIT_DIMS(COLUMNS, 1), FRIT_F32);
    return drawn(FRIT_DIMS(ROWS, INNER), FRIT_F32);
}

static void add_one(frit_tensor t) { EXPECT_OK(frit_realize(frit_add_(t, frit_scalar(1)))); }

FUSED_TEST(prepared, work_on_weights_is_done_once_and_again_after_a_write) {
    frit_tensor x = begin();
    frit_function *f = compile(scaled_layer, x);
    bool has_plans = frit_get_device().type != FRIT_REFERENCE;
    for (int round = 0; round < 2; round++) {
        int64_t first = kernels_of_call(f, x), later = kernels_of_call(f, x);
        cr_expect(!has_plans || (first > 1 && later == 1));
        EXPECT_SAME(call(f, x), scaled_layer(x), 1e-3);
        add_one(scale);
    }
    frit_function_free(f);
}

static frit_tensor bump(frit_tensor x) { return frit_clone(frit_add_(weight, x)); }

FUSED_TEST(prepared, every_kind_of_write_is_seen) {
    frit_tensor x = begin();
    frit_function *f = compile(scaled_layer, x), *writer = compile(bump, F32S(1));
    for (int way = 0; way < (is_cpu() ? 5 : 4); way++) {
        call(f, x);
        call(f, x);
        if (way == 0)
            frit_fill_(frit_select(weight, 0, 3), 2); // left pending
        else if (way == 1)
            call(writer, F32S(1));
        else if (way == 2)
            EXPECT_OK(frit_call_into(writer, (frit_tensor[]){F32S(0.5)}, 1, &weight, 1));
        else if (way == 3)
            frit_copy_(weight, drawn(frit_sizes(weight), FRIT_F32));
        else
            ((float *)frit_data_ptr(weight))[5] = 40, frit_seal(weight);
        frit_tensor y = call(f, x);
        EXPECT_SAME(y, scaled_layer(x), 2e-3);
    }
    frit_function_free(f);
    frit_function_free(writer);
}

FUSED_TEST(prepared, shared_and_changing_weights_give_the_same_bits_and_are_not_packed) {
    if (!is_cpu())
        return;
    frit_tensor x = begin();
    frit_function *f = compile(scaled_layer, x);
    frit_tensor prepared = call(f, x);
    cr_expect(explanation_has(f, "packed once"));
    float *elements = frit_data_ptr(weight);
    for (int i = 0; i < 3; i++)
        EXPECT_SAME(call(f, x), prepared, 0);
    cr_expect(!explanation_has(f, "packed once"));
    float old = elements[7];
    elements[7] = 100;
    bool same = true;
    EXPECT_OK(frit_equal(call(f, x), prepared, &same));
    cr_expect(!same);
    elements[7] = old;
    frit_seal(weight);
    for (int i = 0; i < 110; i++)
        call(f, x);
    cr_expect(explanation_has(f, "packed once"));
    EXPECT_SAME(call(f, x), prepared, 0);
    for (int i = 0; i < 2; i++) {
        add_one(weight);
        call(f, x);
    }
    cr_expect(!explanation_has(f, "packed once"));
    frit_function_free(f);
}

FUSED_TEST(prepared, functions_share_one_packed_copy_and_free_it) {
    if (!is_cpu())
        return;
    frit_tensor x = begin(), more = drawn(FRIT_DIMS(2 * ROWS, INNER), FRIT_F32);
    int64_t before = frit_counter_value(FRIT_COUNTER_LIVE_BYTES);
    frit_function *f = compile(scaled_layer, x), *g = compile(scaled_layer, more);
    frit_scope results = frit_scope_begin();
    cr_expect_gt(kernels_of_call(f, x), 1);
    cr_expect_eq(kernels_of_call(g, more), 1);
    frit_scope_end(results);
    int64_t padded_columns = 80;
    cr_expect_eq(frit_counter_value(FRIT_COUNTER_LIVE_BYTES) - before, padded_columns * INNER * 4);
    frit_function_free(f);
    frit_function_free(g);
    cr_expect_eq(frit_counter_value(FRIT_COUNTER_LIVE_BYTES), before);
}

static frit_tensor widened_layer(frit_tensor x) {
    return frit_linear(x, frit_div(frit_cast(weight, FRIT_F32), scale), FRIT_UNDEFINED);
}

static frit_tensor masked(frit_tensor x) {
    return frit_mul(layer(x), frit_tril(frit_ones(FRIT_DIMS(ROWS, COLUMNS), FRIT_F32), 0));
}

static frit_tensor picked(frit_tensor x) {
    frit_tensor rows = frit_argmax(frit_narrow(x, 1, 0, COLUMNS), FRIT_DIMS(1), false);
    return frit_embedding(rows, frit_exp(weight));
}

static frit_tensor only_weights(frit_tensor x) { return (void)x, frit_exp(weight); }

FUSED_TEST(prepared, narrow_weights_masks_results_and_what_is_hardly_read_are_not_prepared) {
    frit_tensor x = begin(), wide = weight;
    frit_tensor (*const bodies[])(frit_tensor) = {widened_layer, widened_layer, masked,
                                                  only_weights, picked};
    const frit_dtype dtypes[] = {FRIT_F16, FRIT_I8, FRIT_F32, FRIT_F32, FRIT_F32};
    for (int i = 0; i < 5; i++) {
        EXPECT_OK(frit_realize(weight = frit_cast(wide, dtypes[i])));
        frit_scope trace = frit_trace_begin();
        frit_named in = {"x", frit_input(x)}, out = {"y", bodies[i](in.tensor)};
        frit_function *f = NULL;
        EXPECT_OK(frit_function_new(&in, 1, &out, 1, &f));
        frit_scope_end(trace);
        cr_expect(!explanation_has(f, "prepared once"), "body %d", i);
        frit_function_free(f);
    }
}

static frit_tensor sliced_batches(frit_tensor x) {
    return frit_matmul(x, frit_narrow(weight, 2, 3, 37));
}

FUSED_TEST(prepared, panels_of_batches_and_slices_are_right_for_every_target) {
    const char *const targets[] = {"native", "baseline"};
    for (int i = 0; i < 2; i++) {
        EXPECT_OK(frit_set_cpu_target(targets[i]));
        weight = drawn(FRIT_DIMS(3, 50, 41), i ? FRIT_F32 : FRIT_F64);
        frit_tensor x = drawn(FRIT_DIMS(3, 7, 50), i ? FRIT_F32 : FRIT_F64);
        frit_function *f = compile(sliced_batches, x);
        cr_expect(!is_cpu() || explanation_has(f, "packed once"));
        EXPECT_SAME(call(f, x), sliced_batches(x), 1e-4);
        frit_function_free(f);
    }
}

// Printing a tensor, and explaining what it would run.
#include "tests/support/modes.h"

#include <stdlib.h>
#include <string.h>

static void expect_text(frit_tensor t, const char *expected) {
    char *text = NULL;
    EXPECT_OK(frit_to_string(t, &text));
    cr_assert_str_eq(text, expected);
    free(text);
}

TEST_IN(MODE_REFERENCE, print, columns_line_up) {
    expect_text(frit_transpose(frit_view(F32S(1, -2.5, NAN, 1e10), FRIT_DIMS(2, 2)), 0, 1),
                "tensor([[    1,   nan],\n"
                "        [ -2.5, 1e+10]], f32[2, 2])");
    expect_text(frit_variable(frit_full(FRIT_NO_DIMS, 0.1, FRIT_F64)),
                "tensor(0.1, f64[], requires_grad)");
    expect_text(VECTOR(FRIT_BOOL, 1, 0), "tensor([ true, false], bool[2])");
    expect_text(frit_empty(FRIT_DIMS(2, 0), FRIT_I8), "tensor([], i8[2, 0])");
    expect_text(FRIT_UNDEFINED, "tensor(undefined)");
}

TEST_IN(MODE_REFERENCE, print, middle_of_a_large_tensor_is_left_out) {
    expect_text(counting(FRIT_DIMS(2, 1000), FRIT_I32),
                "tensor([[   0,    1,    2, ...,  997,  998,  999],\n"
                "        [1000, 1001, 1002, ..., 1997, 1998, 1999]], i32[2, 1000])");
}

TEST_IN(MODE_REFERENCE, print, writes_a_line_or_the_failure) {
    char line[64] = "";
    FILE *stream = fmemopen(line, sizeof line, "w");
    EXPECT_OK(frit_print(I64S(1, 2), stream));
    EXPECT_FAILURE(frit_print(frit_select(I64S(1), 0, 1), stream), FRIT_ERROR_INDEX, "frit_select");
    (void)fclose(stream);
    cr_assert_str_eq(line, "tensor([1, 2], i64[2])\n");
}

static void expect_explained(frit_tensor t, frit_explain_format format, const char *words) {
    char *text = NULL;
    EXPECT_OK(frit_explain(t, format, &text));
    cr_assert(strstr(text, words), "no \"%s\" in:\n%s", words, text);
    free(text);
}

TEST_IN(MODE_REFERENCE | MODE_FUSED, explain, tells_the_kernels_and_runs_nothing) {
    frit_tensor x = counting(FRIT_DIMS(64, 64), FRIT_F32);
    frit_tensor y = frit_softmax(frit_tanh(x), -1);
    frit_reset_counters();
    expect_explained(y, FRIT_EXPLAIN_TEXT, "1 kernel on ");
    expect_explained(y, FRIT_EXPLAIN_TEXT, "= tanh %");
    expect_explained(y, FRIT_EXPLAIN_TEXT, "ends here because");
    expect_explained(y, FRIT_EXPLAIN_SOURCE, "for (");
    expect_explained(y, FRIT_EXPLAIN_DOT, "subgraph cluster_1");
    expect_explained(x, FRIT_EXPLAIN_TEXT, "0 kernels");
    cr_assert_eq(frit_counter_value(FRIT_COUNTER_KERNELS), 0);
    cr_assert_eq(frit_counter_value(FRIT_COUNTER_COMPILES), 0);
}

TEST_IN(MODE_REFERENCE, explain, shows_the_price_of_shared_storage) {
    float data[8] = {0};
    frit_tensor blob = frit_from_blob(data, FRIT_DIMS(8), FRIT_F32, NULL);
    expect_explained(frit_exp(blob), FRIT_EXPLAIN_TEXT, "32 bytes were copied from shared storage");
}

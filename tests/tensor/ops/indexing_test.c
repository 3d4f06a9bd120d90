// Gathers, scatters, subscripts and rearrangements.
#include "tests/tensor/ops/examples.h"

LAZY_TEST(gather, indices_pick_elements_or_slices) {
    frit_tensor x = COUNTING(3, 3), row = SHAPED(I32S(2, 0), 1, 2), ones = frit_ones_like(x);
    frit_tensor twice = I64S(1, 1), two_rows = COUNTING(2, 3);
    example table[] = {
        IS(frit_gather(x, 0, row), 6, 1),
        IS(frit_index_select(x, 1, I64S(2, 2)), 2, 2, 5, 5, 8, 8),
        IS(frit_embedding(row, x), 6, 7, 8, 0, 1, 2),
        IS(frit_scatter(x, 0, row, frit_scalar(-1)), 0, -1, 2, 3, 4, 5, -1, 7, 8),
        IS(frit_scatter_add(x, 1, row, ones), 1, 1, 3, 3, 4, 5, 6, 7, 8),
        IS(frit_index_add(x, 0, twice, two_rows), 0, 1, 2, 6, 9, 12, 6, 7, 8),
        IS(frit_index_copy(x, 0, twice, frit_neg(two_rows)), 0, 1, 2, -3, -4, -5, 6, 7, 8),
        IS(frit_index_fill(two_rows, 1, I64S(0), frit_scalar(9)), 9, 1, 2, 9, 4, 5),
        IS(frit_scatter_add(BOOLS(0, 0), 0, twice, BOOLS(1, 1)), 0, 1),
        IS(frit_one_hot(I64S(2, 0), -1), 0, 0, 1, 1, 0, 0),
        IS(frit_nonzero(SHAPED(F32S(0, NAN, 3, 0), 2, 2)), 0, 1, 1, 0),
        IS(frit_masked_select(x, BOOLS(1, 0, 0)), 0, 3, 6),
    };
    EXPECT_ALL(table);
}

RECORDING_TEST(gather, indices_that_do_not_fit_are_refused) {
    frit_tensor x = COUNTING(2, 3);
    EXPECT_REFUSED(frit_gather(x, 0, F32S(0)), "indices must be i64 or i32, not f32[1]");
    EXPECT_REFUSED(frit_gather(x, 0, I64S(0)), "must have the rank of f32[2, 3]");
    EXPECT_REFUSED(frit_gather(x, 1, SHAPED(I64S(0, 0, 0), 3, 1)), "along dimension 0");
    EXPECT_REFUSED(frit_index_add(x, 0, I64S(0), x), "source must be f32[1, 3], not f32[2, 3]");
    EXPECT_ERROR(frit_index_select(x, 1, I64S(-1)), FRIT_ERROR_INDEX, "index -1");
    EXPECT_ERROR(frit_index_select(COUNTING(0), 0, I64S(0)), FRIT_ERROR_INDEX, "size 0");
    EXPECT_ERROR(frit_one_hot(I64S(4), 4), FRIT_ERROR_INDEX, "frit_one_hot: index 4");
}

#define EVERY                                                                                      \
    { .kind = FRIT_SUBSCRIPT_ALL }
#define DOTS                                                                                       \
    { .kind = FRIT_SUBSCRIPT_ELLIPSIS }
#define NEW_AXIS                                                                                   \
    { .kind = FRIT_SUBSCRIPT_NEW_AXIS }
#define AT(i)                                                                                      \
    { .kind = FRIT_SUBSCRIPT_AT, .start = (i) }
#define FROM(i, by)                                                                                \
    { .kind = FRIT_SUBSCRIPT_SLICE, .start = (i), .stop = INT64_MAX, .step = (by) }
#define BY(t)                                                                                      \
    { .kind = FRIT_SUBSCRIPT_TENSOR, .tensor = (t) }
#define LIST(...)                                                                                  \
    (frit_subscript[]){__VA_ARGS__},                                                               \
        (int)(sizeof((frit_subscript[]){__VA_ARGS__}) / sizeof(frit_subscript))
#define GET(x, ...) frit_index((x), LIST(__VA_ARGS__))

RECORDING_TEST(subscript, the_shape_of_index_tensors_goes_where_pytorch_puts_it) {
    frit_tensor x = COUNTING(2, 3, 4, 5), seven = frit_zeros(FRIT_DIMS(7), FRIT_I64);
    EXPECT_SHAPE(GET(x, DOTS, NEW_AXIS, FROM(1, 2)), 2, 3, 4, 1, 2);
    EXPECT_SHAPE(GET(x, EVERY, BY(seven), BY(seven)), 2, 7, 5);
    EXPECT_SHAPE(GET(x, EVERY, BY(seven), EVERY, BY(seven)), 7, 2, 4);
    EXPECT_SHAPE(GET(x, AT(0), EVERY, BY(seven)), 3, 7, 5);
    EXPECT_SHAPE(GET(x, BY(frit_zeros(ALL, FRIT_I64)), EVERY, BY(seven)), 3, 7, 5);
    EXPECT_SHAPE(GET(x, BY(frit_scalar_bool(false))), 0, 2, 3, 4, 5);
    cr_expect(frit_is_alias_of(GET(x, AT(1), FROM(1, 1)), x));
    EXPECT_ERROR(GET(F32S(1), EVERY, AT(0)), FRIT_ERROR_INDEX, "too many subscripts for f32[1]");
    EXPECT_ERROR(GET(x, DOTS, DOTS), FRIT_ERROR_INDEX, "only one ellipsis");
    EXPECT_ERROR(GET(x, BY(BOOLS(1, 0, 1))), FRIT_ERROR_INDEX, "the mask bool[3] does not match");
    EXPECT_ERROR(GET(x, BY(I64S(-3))), FRIT_ERROR_INDEX, "frit_index: index -3");
    EXPECT_REFUSED(frit_index_put(x, LIST(AT(0)), F32S(1, 2), false), "does not broadcast");
}

LAZY_TEST(subscript, reads_and_writes_reach_the_same_elements) {
    frit_tensor x = COUNTING(2, 3), cube = COUNTING(2, 2, 2), written = COUNTING(2, 3);
    frit_tensor odd = SHAPED(BOOLS(0, 1, 0, 1, 0, 1), 2, 3), nine = frit_scalar(9);
    frit_index_put_(written, LIST(AT(-1), BY(I64S(0, 0, -1))), F32S(10, 20, 30), true);
    example table[] = {
        IS(GET(x, BY(SHAPED(I64S(1, 0), 2, 1)), BY(I32S(-1, 0))), 5, 3, 2, 0),
        IS(GET(x, BY(odd)), 1, 3, 5),
        IS(GET(cube, BY(I64S(1, 0)), EVERY, BY(BOOLS(1, 1))), 4, 6, 1, 3),
        IS(frit_index_put(x, LIST(BY(odd)), nine, false), 0, 9, 2, 9, 4, 9),
        IS(frit_index_put(x, LIST(BY(BOOLS(1, 0))), nine, true), 9, 10, 11, 3, 4, 5),
        IS(frit_index_put(x, LIST(BY(odd)), I32S(7, 8, 9), false), 0, 7, 2, 8, 4, 9),
        IS(frit_index_put(x, LIST(EVERY, FROM(1, 1)), SHAPED(F32S(7, 8), 1, 1, 2), false), 0, 7, 8,
           3, 7, 8),
        IS(frit_index_put(cube, LIST(BY(I64S(1)), EVERY, BY(I64S(0))), F32S(8, 9), false), 0, 1, 2,
           3, 8, 5, 9, 7),
        IS(written, 0, 1, 2, 33, 4, 35),
        IS(x, 0, 1, 2, 3, 4, 5),
    };
    EXPECT_ALL(table);
}

LAZY_TEST(subscript, an_index_is_checked_even_where_it_could_make_no_difference) {
    frit_tensor row = COUNTING(1, 3), bad = I64S(0, 7), nine = frit_scalar(9);
    frit_tensor repeated = frit_index_select(COUNTING(3), 0, frit_expand(I64S(2), FRIT_DIMS(5)));
    frit_tensor positions = frit_expand(SHAPED(bad, 2, 1), FRIT_DIMS(2, 3));
    frit_tensor results[] = {
        GET(row, BY(bad)),
        GET(row, BY(bad), BY(I64S(1, 2))),
        GET(COUNTING(3, 1), EVERY, BY(I32S(7))),
        frit_sum(GET(row, BY(bad)), ALL, false),
        GET(row, BY(frit_cumsum(bad, 0))),
        frit_index_put(row, LIST(BY(bad)), nine, false),
        frit_index_put(row, LIST(BY(bad)), nine, true),
        frit_gather(row, 0, positions),
        frit_scatter(row, 0, positions, nine),
        frit_index_select(row, 0, bad),
        frit_index_fill(row, 0, bad, nine),
        frit_index_add(row, 0, bad, COUNTING(2, 3)),
        frit_embedding(bad, row),
        frit_one_hot(bad, 1),
        frit_cross_entropy(COUNTING(2, 1), bad, NULL),
        GET(frit_ones(FRIT_DIMS(5), FRIT_F32), BY(bad)),
        GET(frit_exp(frit_expand(row, FRIT_DIMS(5, 3))), BY(bad)),
        GET(repeated, BY(bad)),
        frit_lt(GET(frit_argsort(COUNTING(5), 0, false), BY(bad)), nine),
    };
    for (size_t i = 0; i < sizeof results / sizeof *results; i++)
        cr_expect_eq(frit_realize(results[i]), FRIT_ERROR_INDEX, "result %zu", i);
    EXPECT_VALUES(GET(row, BY(I64S(0, -1))), 0, 1, 2, 0, 1, 2);
    EXPECT_ERROR(GET(COUNTING(0, 3), BY(I64S(0))), FRIT_ERROR_INDEX, "size 0");
}

LAZY_TEST(shape, rearrangements_put_each_element_in_its_place) {
    frit_tensor x = COUNTING(2, 3), v = F32S(1, 2, 3);
    example table[] = {
        IS(frit_cat((frit_tensor[]){COUNTING(0), x, SHAPED(I32S(8, 9), 2, 1)}, 3, -1), 0, 1, 2, 8,
           3, 4, 5, 9),
        IS(frit_stack((frit_tensor[]){v, frit_neg(v)}, 2, 1), 1, -1, 2, -2, 3, -3),
        IS(frit_flip(x, FRIT_DIMS(1)), 2, 1, 0, 5, 4, 3),
        IS(frit_roll(x, FRIT_DIMS(-4), FRIT_DIMS(1)), 1, 2, 0, 4, 5, 3),
        IS(frit_roll(x, FRIT_DIMS(1), ALL), 5, 0, 1, 2, 3, 4),
        IS(frit_repeat(F32S(1, 2), FRIT_DIMS(2, 2)), 1, 2, 1, 2, 1, 2, 1, 2),
        IS(frit_repeat_interleave(v, 2, 0), 1, 1, 2, 2, 3, 3),
        IS(frit_pad(x, FRIT_DIMS(-2, 1, 1, 0), FRIT_PAD_CONSTANT, NONE), 0, 0, 2, 0, 5, 0),
        IS(frit_pad(v, FRIT_DIMS(1, 1), FRIT_PAD_CONSTANT, frit_scalar(NAN)), NAN, 1, 2, 3, NAN),
        IS(frit_pad(v, FRIT_DIMS(2, 1), FRIT_PAD_REFLECT, NONE), 3, 2, 1, 2, 3, 2),
        IS(frit_pad(v, FRIT_DIMS(-1, 2), FRIT_PAD_REPLICATE, NONE), 2, 3, 3, 3),
        IS(frit_pad(v, FRIT_DIMS(1, 2), FRIT_PAD_CIRCULAR, NONE), 3, 1, 2, 3, 1, 2),
        IS(frit_pad(v, FRIT_DIMS(-1, 1), FRIT_PAD_CIRCULAR, NONE), 2, 3, 2),
        IS(frit_pad(x, FRIT_DIMS(2, -1, -1, 1), FRIT_PAD_CIRCULAR, NONE), 3, 4, 3, 4, 3, 4, 3, 4),
        IS(frit_pad(v, FRIT_DIMS(-2, 2), FRIT_PAD_REFLECT, NONE), 3, 2, 1),
        IS(frit_tril(x, 0), 0, 0, 0, 3, 4, 0),
        IS(frit_triu(x, 1), 0, 1, 2, 0, 0, 5),
        IS(frit_triu(x, INT64_MIN), 0, 1, 2, 3, 4, 5),
        IS(frit_diag(F32S(1, 2), 1), 0, 1, 0, 0, 0, 2, 0, 0, 0),
        IS(frit_diag(F32S(1, 2), -1), 0, 0, 0, 1, 0, 0, 0, 2, 0),
        IS(frit_diag(x, 1), 1, 5),
    };
    EXPECT_ALL(table);
}

RECORDING_TEST(shape, sizes_that_do_not_fit_are_refused) {
    frit_tensor x = COUNTING(2, 3), pair[] = {x, COUNTING(3, 3)};
    EXPECT_REFUSED(frit_cat(pair, 2, 1), "f32[2, 3] and tensor 1, f32[3, 3]");
    EXPECT_REFUSED(frit_stack(pair, 2, 0), "shapes differ");
    EXPECT_REFUSED(frit_cat(NULL, 0, 0), "at least one tensor");
    EXPECT_REFUSED(frit_pad(x, FRIT_DIMS(3, 0), FRIT_PAD_REFLECT, NONE), "too short");
    EXPECT_REFUSED(frit_pad(x, FRIT_DIMS(-2, 2), FRIT_PAD_CIRCULAR, NONE), "too short");
    EXPECT_REFUSED(frit_pad(x, FRIT_DIMS(-2, -2), FRIT_PAD_CONSTANT, NONE), "crops more");
    EXPECT_ERROR(frit_repeat(x, FRIT_DIMS(INT64_MAX, 1)), FRIT_ERROR_LIMIT, "too large");
    EXPECT_ERROR(frit_pad(x, FRIT_DIMS(INT64_MIN, 0), FRIT_PAD_CONSTANT, NONE), FRIT_ERROR_LIMIT,
                 "too large");
}

// Views: their sizes, strides and elements, and what they refuse.
#include "tests/support/modes.h"

static frit_tensor grid(void) { return counting(FRIT_DIMS(2, 3), FRIT_F32); }

MODES_TEST(view, keeps_the_storage_where_strides_allow) {
    frit_tensor t = grid();
    frit_tensor flat = frit_view(t, FRIT_DIMS(-1));
    EXPECT_DIMS(frit_strides(flat), 1);
    EXPECT_SHAPE(flat, 6);
    cr_assert(frit_is_alias_of(flat, t));

    frit_tensor halves = frit_narrow(counting(FRIT_DIMS(4, 6), FRIT_F32), 1, 1, 4);
    frit_tensor split = frit_view(halves, FRIT_DIMS(2, 2, 1, 2, 2));
    EXPECT_DIMS(frit_strides(split), 12, 6, 4, 2, 1);
    EXPECT_VALUES(frit_select(split, 0, 1), 13, 14, 15, 16, 19, 20, 21, 22);
}

MODES_TEST(view, reshape_copies_only_when_it_must) {
    frit_tensor turned = frit_transpose(grid(), 0, 1);
    EXPECT_ERROR(frit_view(turned, FRIT_DIMS(6)), FRIT_ERROR_ARGUMENT, "frit_reshape");
    frit_tensor flat = frit_reshape(turned, FRIT_DIMS(6));
    cr_assert_not(frit_is_alias_of(flat, turned));
    EXPECT_VALUES(flat, 0, 3, 1, 4, 2, 5);
    cr_assert(frit_is_alias_of(frit_reshape(turned, FRIT_DIMS(3, 1, 2)), turned));
    EXPECT_ERROR(frit_reshape(turned, FRIT_DIMS(4, -1)), FRIT_ERROR_ARGUMENT, "f32[3, 2]");
    EXPECT_ERROR(frit_reshape(turned, FRIT_DIMS(-1, -1)), FRIT_ERROR_ARGUMENT, "only one");
    frit_tensor none = frit_empty(FRIT_DIMS(0, 3), FRIT_F32);
    EXPECT_SHAPE(frit_reshape(none, FRIT_DIMS(3, -1)), 3, 0);
    EXPECT_ERROR(frit_reshape(none, FRIT_DIMS(0, -1)), FRIT_ERROR_ARGUMENT, "cannot give");
}

MODES_TEST(view, axes_can_be_moved_added_and_dropped) {
    frit_tensor t = frit_empty(FRIT_DIMS(4, 5, 6, 7, 8), FRIT_F32);
    EXPECT_SHAPE(frit_transpose(t, 2, 3), 4, 5, 7, 6, 8);
    EXPECT_DIMS(frit_strides(frit_permute(t, FRIT_DIMS(-1, 0, 1, 3, 2))), 1, 1680, 336, 8, 56);
    EXPECT_SHAPE(frit_flatten(t, 1, -2), 4, 210, 8);
    EXPECT_SHAPE(frit_flatten(frit_scalar(1), 0, -1), 1);
    frit_tensor padded = frit_unsqueeze(frit_unsqueeze(grid(), 0), -1);
    EXPECT_SHAPE(padded, 1, 2, 3, 1);
    EXPECT_SHAPE(frit_squeeze(padded, FRIT_DIMS(0, 1)), 2, 3, 1);
    EXPECT_SHAPE(frit_squeeze(padded, FRIT_NO_DIMS), 2, 3);
    EXPECT_ERROR(frit_permute(grid(), FRIT_DIMS(0, 0)), FRIT_ERROR_ARGUMENT, "twice");
    EXPECT_ERROR(frit_transpose(grid(), 0, 2), FRIT_ERROR_INDEX, "dimension 2 is out of range");
}

MODES_TEST(view, slices_clamp_and_selections_do_not) {
    frit_tensor t = counting(FRIT_DIMS(7), FRIT_I32);
    EXPECT_VALUES(frit_slice(t, 0, 1, INT64_MAX, 2), 1, 3, 5);
    EXPECT_VALUES(frit_slice(t, 0, INT64_MIN, -4, 1), 0, 1, 2);
    EXPECT_VALUES(frit_slice(t, 0, 2, 7, INT64_MAX), 2);
    EXPECT_SHAPE(frit_slice(t, 0, 5, 2, 1), 0);
    EXPECT_VALUES(frit_select(t, 0, -1), 6);
    EXPECT_VALUES(frit_narrow(t, 0, -3, 2), 4, 5);
    EXPECT_VALUES(frit_narrow_at(t, 0, I64S(3), 2), 3, 4);
    EXPECT_ERROR(frit_slice(t, 0, 0, 7, 0), FRIT_ERROR_ARGUMENT, "step");
    EXPECT_ERROR(frit_select(t, 0, 7), FRIT_ERROR_INDEX, "index 7 is out of range");
    EXPECT_ERROR(frit_narrow(t, 0, 5, INT64_MAX), FRIT_ERROR_ARGUMENT, "do not fit");
    EXPECT_ERROR(frit_narrow_at(t, 0, F32S(1), 2), FRIT_ERROR_ARGUMENT, "one integer");
}

MODES_TEST(view, of_a_pending_tensor_computes_the_right_elements) {
    frit_tensor t = frit_neg(counting(FRIT_DIMS(3, 4), FRIT_I32));
    frit_tensor views[] = {
        frit_diagonal(t, 1, 0, 1),
        frit_diagonal(t, -1, 0, 1),
        frit_unfold(frit_select(t, 0, 1), 0, 2, 1),
        frit_expand(frit_select(t, 1, 0), FRIT_DIMS(2, -1)),
        frit_as_strided(t, FRIT_DIMS(2, 2), FRIT_DIMS(5, 2), 3),
        frit_view(frit_narrow(frit_flatten(t, 0, 1), 0, 3, 6), FRIT_DIMS(2, 3)),
    };
    for (int i = 0; i < 6; i++)
        views[i] = frit_neg(views[i]);
    EXPECT_OK(frit_realize_all(views, 6));
    EXPECT_VALUES(views[0], 1, 6, 11);
    EXPECT_VALUES(views[1], 4, 9);
    EXPECT_VALUES(views[2], 4, 5, 5, 6, 6, 7);
    EXPECT_VALUES(views[3], 0, 4, 8, 0, 4, 8);
    EXPECT_VALUES(views[4], 3, 5, 8, 10);
    EXPECT_VALUES(views[5], 3, 4, 5, 6, 7, 8);
}

MODES_TEST(view, as_strided_stays_inside_the_storage) {
    frit_tensor t = grid();
    EXPECT_VALUES(frit_as_strided(frit_select(t, 0, 1), FRIT_DIMS(2), FRIT_DIMS(5), 0), 0, 5);
    EXPECT_ERROR(frit_as_strided(t, FRIT_DIMS(2), FRIT_DIMS(5), 1), FRIT_ERROR_ARGUMENT, "outside");
    EXPECT_ERROR(frit_as_strided(t, FRIT_DIMS(1 << 20), FRIT_DIMS((int64_t)1 << 55), 0),
                 FRIT_ERROR_ARGUMENT, "outside");
    EXPECT_ERROR(frit_as_strided(t, FRIT_DIMS(2), FRIT_DIMS(-1), 3), FRIT_ERROR_ARGUMENT, "stride");
}

MODES_TEST(view, split_gives_views_or_error_tensors) {
    frit_tensor t = counting(FRIT_DIMS(5), FRIT_F32);
    frit_tensor parts[3];
    EXPECT_OK(frit_split(t, 2, 0, parts, 3));
    frit_zero_(parts[1]);
    EXPECT_VALUES(parts[2], 4);
    EXPECT_OK(frit_split_with_sizes(t, (const int64_t[]){1, 0, 4}, -1, parts, 3));
    EXPECT_VALUES(parts[2], 1, 0, 0, 4);
    EXPECT_FAILURE(frit_split(t, 3, 0, parts, 3), FRIT_ERROR_ARGUMENT, "makes 2 parts");
    EXPECT_FAILURE(frit_split_with_sizes(t, (const int64_t[]){1, 1, 1}, 0, parts, 3),
                   FRIT_ERROR_ARGUMENT, "add up");
    EXPECT_ERROR(parts[0], FRIT_ERROR_ARGUMENT, "frit_split_with_sizes");
}

MODES_TEST(view, dense_does_not_mean_contiguous) {
    frit_dims shapes[] = {FRIT_NO_DIMS, FRIT_DIMS(1, 1, 1), FRIT_DIMS(1, 3, 1, 4),
                          FRIT_DIMS(0, 3, 4)};
    for (int i = 0; i < 4; i++)
        cr_assert(frit_is_non_overlapping_and_dense(frit_empty(shapes[i], FRIT_F32)));
    frit_tensor t = frit_empty(FRIT_DIMS(2, 3, 4), FRIT_F32);
    frit_tensor moved[] = {frit_transpose(t, 0, 1), frit_permute(t, FRIT_DIMS(2, 0, 1))};
    for (int i = 0; i < 2; i++) {
        cr_assert(frit_is_non_overlapping_and_dense(moved[i]));
        cr_assert_not(frit_is_contiguous(moved[i]));
        cr_assert(frit_is_contiguous(frit_contiguous(moved[i])));
    }
    cr_assert(frit_is_alias_of(frit_contiguous(t), t));
    frit_tensor gaps = frit_as_strided(grid(), FRIT_DIMS(2, 2), FRIT_DIMS(4, 1), 0);
    cr_assert_not(frit_is_non_overlapping_and_dense(gaps));
}

MODES_TEST(view, at_an_input_position_reads_and_writes_its_parent) {
    frit_tensor t = F32S(1, 2, 3, 4);
    frit_tensor window = frit_narrow_at(t, 0, frit_input(I64S(1)), 2);
    frit_neg_(window);
    frit_fill_(frit_select(t, 0, 2), 9);
    EXPECT_VALUES(window, -2, 9);
    EXPECT_VALUES(t, 1, -2, 9, 4);
}

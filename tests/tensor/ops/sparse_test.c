// Sparse tensors: their accessors, conversions and arithmetic.
#include "tests/tensor/ops/examples.h"

static frit_tensor coo(frit_tensor indices, frit_tensor values, frit_dims size) {
    return frit_sparse_coo_tensor(SHAPED(indices, -1, frit_size(values, 0)), values, size);
}

// [[0, 1, 2], [0, 0, 0], [3, 0, 0]], given its values.
static frit_tensor csr(frit_dtype width, frit_tensor values) {
    return frit_sparse_csr_tensor(VECTOR(width, 0, 2, 2, 3), VECTOR(width, 1, 2, 0), values,
                                  FRIT_DIMS(3, 3));
}

MODES_TEST(sparse, raw_values_keep_duplicates_apart_until_coalesce) {
    frit_tensor t = coo(I64S(0, 0, 1, 1), I32S(7, 8), FRIT_DIMS(2, 2)), raw = frit_raw_values(t);
    cr_expect_eq(frit_layout_of(t), FRIT_SPARSE_COO);
    cr_expect_eq(frit_layout_of(raw), FRIT_STRIDED);
    cr_expect_eq(frit_nnz(t), 2);
    cr_expect_eq(frit_sparse_dim(t), 2);
    cr_expect_not(frit_is_coalesced(t));
    EXPECT_DTYPE(raw, "i32");
    EXPECT_VALUES(raw, 7, 8);
    EXPECT_VALUES(frit_raw_indices(t), 0, 0, 1, 1);
    EXPECT_REFUSED(frit_values(t), "not coalesced");
    EXPECT_VALUES(frit_values(frit_coalesce(t)), 15);
    EXPECT_VALUES(frit_to_dense(t), 0, 15, 0, 0);
}

MODES_TEST(sparse, coalesce_sorts_the_entries) {
    frit_tensor t = frit_coalesce(coo(I64S(2, 0, 0, 1), F32S(3, 1.5), FRIT_DIMS(3, 3)));
    cr_expect(frit_is_coalesced(t));
    EXPECT_VALUES(frit_raw_values(t), 1.5, 3);
    EXPECT_VALUES(frit_indices(t), 0, 2, 1, 0);
}

MODES_TEST(sparse, csr_has_checked_values_but_no_raw_ones) {
    for (frit_dtype width = FRIT_I32; width <= FRIT_I64; width++) {
        frit_tensor t = csr(width, F32S(1, 2, 3));
        EXPECT_VALUES(frit_values(t), 1, 2, 3);
        EXPECT_VALUES(frit_col_indices(t), 1, 2, 0);
        cr_expect_eq(frit_dtype_of(frit_crow_indices(t)), width);
        EXPECT_REFUSED(frit_raw_values(t), "frit_raw_values: it needs the Sparse layout");
    }
    EXPECT_REFUSED(frit_raw_values(F32S(1)), "it needs a sparse tensor");
}

MODES_TEST(sparse, structure_is_checked_when_it_is_built) {
    frit_tensor two = F32S(1, 2), columns = I64S(0, 1);
    frit_dims size = FRIT_DIMS(3, 2);
    EXPECT_FAILURE(frit_check(frit_sparse_csr_tensor(I64S(0, 2, 1, 2), columns, two, size)),
                   FRIT_ERROR_ARGUMENT, "row pointer 2 decreases from 2 to 1");
    EXPECT_REFUSED(frit_sparse_csr_tensor(I64S(0, 1, 1, 1), columns, two, size), "from 0 to nnz");
    EXPECT_REFUSED(frit_sparse_csr_tensor(I64S(0, 2), columns, two, size),
                   "do not make the matrix");
    EXPECT_REFUSED(frit_sparse_csr_tensor(I32S(0, 2, 2, 2), columns, two, size), "dtypes differ");
    EXPECT_ERROR(coo(I64S(0, 1, 0, 2), two, size), FRIT_ERROR_INDEX, "index 2 is out of range");
    EXPECT_ERROR(coo(I64S(0, -1, 0, 0), two, size), FRIT_ERROR_INDEX, "index -1 is negative");
    EXPECT_REFUSED(coo(columns, two, size), "do not make f32[3, 2]");
    EXPECT_SHAPE(coo(I64S(0, 4, 0, 6), two, ALL), 5, 7);
}

LAZY_TEST(sparse, both_layouts_compute_what_the_dense_matrix_does) {
    frit_tensor layouts[] = {csr(FRIT_I32, F32S(1, 2, 3)),
                             coo(I64S(2, 0, 0, 2, 0, 2, 1, 0), F32S(1, 2, 1, 2), FRIT_DIMS(3, 3))};
    for (int i = 0; i < 2; i++) {
        frit_tensor t = layouts[i], two = frit_scalar(2);
        example table[] = {
            IS(frit_to_dense(t), 0, 1, 2, 0, 0, 0, 3, 0, 0),
            IS(frit_crow_indices(frit_to_sparse_csr(t)), 0, 2, 2, 3),
            IS(frit_indices(frit_coalesce(frit_to_sparse(t))), 0, 0, 2, 1, 2, 0),
            IS(frit_to_dense(frit_transpose(t, 0, 1)), 0, 0, 3, 1, 0, 0, 2, 0, 0),
            IS(frit_sum(frit_neg(frit_mul(two, t)), ALL, false), -12),
            IS(frit_sum(frit_div(t, two), FRIT_DIMS(1), false), 1.5, 0, 1.5),
            IS(frit_sum(frit_cast(t, FRIT_I32), FRIT_DIMS(0), true), 3, 1, 2),
            IS(frit_mv(t, F32S(1, 10, 100)), 210, 0, 3),
            IS(frit_mm(t, COUNTING(3, 2)), 10, 13, 0, 0, 0, 3),
            IS(frit_matmul(COUNTING(2, 3), t), 6, 0, 0, 15, 3, 6),
        };
        EXPECT_ALL(table);
    }
}

RECORDING_TEST(sparse, dense_tensors_and_dense_dimensions_convert) {
    frit_tensor t = frit_to_sparse_csr(SHAPED(F32S(0, 5, NAN, 0), 2, 2));
    EXPECT_VALUES(frit_values(t), 5, NAN);
    EXPECT_VALUES(frit_col_indices(t), 1, 0);
    frit_tensor nothing = frit_to_sparse_csr(frit_zeros(FRIT_DIMS(2, 2), FRIT_F32));
    EXPECT_VALUES(frit_mv(nothing, F32S(1, 2)), 0, 0);
    frit_tensor rows = coo(I64S(1, 1), COUNTING(2, 2), FRIT_DIMS(2, 2));
    EXPECT_VALUES(frit_to_dense(frit_coalesce(rows)), 0, 0, 2, 4);
    EXPECT_VALUES(frit_sum(rows, FRIT_DIMS(1), false), 0, 6);
    EXPECT_REFUSED(frit_mv(t, F32S(1, 2, 3)), "inner sizes differ");
    EXPECT_REFUSED(frit_mm(t, t), "only one operand may be sparse");
    EXPECT_REFUSED(frit_mul(t, F32S(1, 2)), "only by a scalar");
    EXPECT_REFUSED(frit_exp(t), "sparse");
}

RECORDING_TEST(sparse, two_sparse_tensors_add_and_multiply) {
    frit_tensor a = csr(FRIT_I32, F32S(1, 2, 3)), turned = frit_to_sparse(frit_transpose(a, 0, 1));
    frit_tensor sum = frit_add(a, turned);
    EXPECT_VALUES(frit_col_indices(sum), 1, 2, 0, 0);
    EXPECT_VALUES(frit_values(sum), 1, 5, 1, 5);
    EXPECT_VALUES(frit_indices(frit_mul(turned, a)), 0, 2, 2, 0);
    EXPECT_VALUES(frit_values(frit_mul(turned, frit_sparse_like(a, F32S(7, 8, 9)))), 24, 18);
    EXPECT_REFUSED(frit_sparse_like(a, F32S(1, 2)), "must have the shape");
}

// The lengths lie on both sides of a vector and of the blocks that a long sum is taken in.
LAZY_TEST(sparse, rows_of_any_length_are_summed_whole) {
    frit_tensor bounds = I64S(0, 0, 1, 17, 34, 162, 291, 2339, 4388, 4388, 40000);
    frit_tensor columns = frit_zeros(FRIT_DIMS(40000), FRIT_I64);
    frit_tensor ones = frit_ones(FRIT_DIMS(40000), FRIT_F32);
    frit_tensor t = frit_sparse_csr_tensor(bounds, columns, ones, FRIT_DIMS(10, 2));
    EXPECT_VALUES(frit_mv(t, F32S(1, 0)), 0, 1, 16, 17, 128, 129, 2048, 2049, 0, 35612);
    EXPECT_VALUES(frit_sum(frit_mm(t, frit_ones(FRIT_DIMS(2, 16), FRIT_F32)), ALL, false), 640000);
}

RECORDING_TEST(sparse, work_follows_the_entries_and_not_the_size) {
    int64_t side = 100000000;
    frit_tensor t = coo(I64S(side - 1, 5, side - 1, 7, 9, 7), F32S(1, 2, 3), FRIT_DIMS(side, side));
    frit_reset_counters();
    frit_tensor turned = frit_coalesce(frit_transpose(t, 0, 1));
    EXPECT_VALUES(frit_values(turned), 4, 2);
    EXPECT_VALUES(frit_sum(turned, ALL, false), 6);
    cr_expect_lt(frit_counter_value(FRIT_COUNTER_PEAK_BYTES), 1 << 20);
}

TEST_IN(MODE_FUSED, sparse, products_and_their_gradients_never_store_a_row_for_each_entry) {
    enum { SIDE = 64, NNZ = 20000, COLUMNS = 256 };
    frit_tensor at = frit_randint(0, SIDE, FRIT_DIMS(2, NNZ), FRIT_I64);
    frit_tensor values = frit_variable(frit_ones(FRIT_DIMS(NNZ), FRIT_F32));
    frit_tensor dense = frit_variable(frit_ones(FRIT_DIMS(SIDE, COLUMNS), FRIT_F32));
    frit_tensor columns = frit_select(at, 0, 1), rows = I64S(0, 1, NNZ);
    EXPECT_OK(frit_realize_all((frit_tensor[]){values, dense}, 2));
    frit_tensor layouts[] = {frit_sparse_coo_tensor(at, values, FRIT_DIMS(SIDE, SIDE)),
                             frit_sparse_csr_tensor(rows, columns, values, FRIT_DIMS(2, SIDE))};
    for (int i = 0; i < 2; i++) {
        frit_reset_counters();
        frit_tensor y = frit_mm(layouts[i], dense), square = frit_square(y);
        frit_tensor got[] = {y, slope(square, values), slope(square, dense)};
        EXPECT_OK(frit_realize_all(got, 3));
        cr_expect_lt(frit_counter_value(FRIT_COUNTER_PEAK_BYTES), NNZ * COLUMNS, "layout %d", i);
        EXPECT_VALUES(frit_sum(y, ALL, false), NNZ * COLUMNS);
    }
}

RECORDING_TEST(sparse, derivatives_reach_the_values) {
    frit_tensor values = frit_variable(F32S(1, 2, 3)), v = F32S(1, 10, 100);
    frit_tensor t = csr(FRIT_I64, values);
    EXPECT_VALUES(slope(frit_mv(t, v), values), 10, 100, 1);
    EXPECT_VALUES(slope(frit_mv(frit_transpose(t, 0, 1), v), values), 1, 1, 100);
}

RECORDING_TEST(sparse, a_compiled_function_checks_structure_on_each_call) {
    frit_scope trace = frit_trace_begin();
    frit_named rows = {"rows", frit_input(I64S(0, 1, 2))};
    frit_tensor t = frit_sparse_csr_tensor(rows.tensor, I64S(1, 0), F32S(2, 3), FRIT_DIMS(2, 2));
    frit_named product = {"product", frit_mv(t, F32S(1, 10))};
    frit_function *f;
    EXPECT_OK(frit_compile(&rows, 1, &product, 1, &f));
    EXPECT_OK(frit_scope_end(trace));
    frit_tensor good = I64S(0, 2, 2), bad = I64S(0, 2, 1), y;
    EXPECT_OK(frit_call(f, &good, 1, &y, 1));
    EXPECT_VALUES(y, 23, 0);
    EXPECT_FAILURE(frit_call(f, &bad, 1, &y, 1), FRIT_ERROR_INDEX, "frit_sparse_csr_tensor");
    frit_function_free(f);
}

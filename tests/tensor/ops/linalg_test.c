// Matrix products and einsum.
#include "tests/tensor/ops/examples.h"

#define EINSUM(equation, ...)                                                                      \
    frit_einsum((equation), (frit_tensor[]){__VA_ARGS__},                                          \
                (int)(sizeof((frit_tensor[]){__VA_ARGS__}) / sizeof(frit_tensor)))

LAZY_TEST(matmul, vectors_batches_and_strides_all_multiply) {
    frit_tensor x = COUNTING(2, 3), v = F32S(1, 0, -1);
    example table[] = {
        IS(frit_mm(x, frit_transpose(x, 0, 1)), 5, 14, 14, 50),
        IS(frit_mv(x, v), -2, -2),
        IS(frit_matmul(F32S(1, 2), x), 6, 9, 12),
        IS(frit_dot(I32S(2, 3), I32S(4, 5)), 23),
        IS(frit_matmul(COUNTING(2, 1, 1, 2), COUNTING(3, 2, 1)), 1, 3, 5, 3, 13, 23),
        IS(frit_bmm(COUNTING(2, 1, 2), COUNTING(2, 2, 1)), 1, 13),
        IS(frit_matmul(COUNTING(2, 0), COUNTING(0, 1)), 0, 0),
        IS(frit_dot(VECTOR(FRIT_F16, 2048, 1, 1), VECTOR(FRIT_F16, 1, 1, 1)), 2050),
        IS(frit_outer(I32S(1, 2), F32S(0.5, 3)), 0.5, 3, 1, 6),
        IS(frit_trace(x), 4),
        IS(frit_linear(v, x, F32S(10, 20)), 8, 18),
    };
    EXPECT_ALL(table);
}

// Added one by one to the first term, each of the others would be rounded away.
LAZY_TEST(matmul, small_terms_of_a_long_product_are_not_lost) {
    enum { ROWS = 16, DEPTH = 1 << 15 };
    frit_tensor x = frit_full(FRIT_DIMS(ROWS, DEPTH), 0x1p-25, FRIT_F32);
    frit_tensor y = frit_ones(FRIT_DIMS(DEPTH, ROWS), FRIT_F32);
    frit_fill_(frit_select(x, 1, 0), 1);
    EXPECT_OK(frit_realize_all((frit_tensor[]){x, y}, 2));
    frit_tensor product = frit_mm(x, y);
    EXPECT_OK(frit_realize(product));
    EXPECT_CLOSE(frit_select(frit_select(product, 0, 3), 0, 5), 1e-4, 1 + DEPTH * 0x1p-25);
}

LAZY_TEST(einsum, every_form_of_equation_works) {
    frit_tensor x = COUNTING(2, 3), square = COUNTING(2, 2), v = F32S(1, 0, -1);
    example table[] = {
        IS(EINSUM("ji", x), 0, 3, 1, 4, 2, 5),
        IS(EINSUM("ii", square), 3),
        IS(EINSUM("ii->i", square), 0, 3),
        IS(EINSUM("ij, kj -> ik", x, x), 5, 14, 14, 50),
        IS(EINSUM("ij,k->k", x, F32S(1, 2)), 15, 30),
        IS(EINSUM("ij,ij->i", x, SHAPED(F32S(2, 3), 2, 1)), 6, 36),
        IS(EINSUM("...j,j", COUNTING(2, 1, 3), v), -2, -2),
        IS(EINSUM("i...->i", COUNTING(2, 2, 2)), 6, 22),
        IS(EINSUM("ab,bC,C->a", square, x, v), -2, -10),
        IS(EINSUM("i->", VECTOR(FRIT_U8, 200, 100)), 300),
    };
    EXPECT_ALL(table);
}

RECORDING_TEST(einsum, the_cheapest_pair_is_contracted_first) {
    frit_tensor v = frit_ones(FRIT_DIMS(1 << 30), FRIT_F32);
    cr_expect(frit_defined(EINSUM("i,j,j->i", v, v, v))); // An outer product would be too large.
}

RECORDING_TEST(matmul, operands_that_do_not_fit_are_refused) {
    frit_tensor x = COUNTING(2, 3);
    EXPECT_REFUSED(frit_matmul(x, x), "frit_matmul: inner sizes differ: f32[2, 3] and f32[2, 3]");
    EXPECT_REFUSED(frit_matmul(x, F64S(1, 2, 3)), "dtypes differ");
    EXPECT_REFUSED(frit_matmul(COUNTING(2, 1, 1), COUNTING(3, 1, 1)), "batch sizes");
    EXPECT_REFUSED(frit_mm(x, F32S(1, 2, 3)), "it needs 2 and 2 dimensions");
    EXPECT_REFUSED(frit_linear(x, x, F32S(1, 2, 3)), "the bias f32[3] does not fit");
    EXPECT_REFUSED(EINSUM("i", x), "gives 1 subscripts to operand 0, f32[2, 3]");
    EXPECT_REFUSED(EINSUM("ii", COUNTING(1, 3)), "two sizes");
    EXPECT_REFUSED(EINSUM("ij,jk", x, x), "should be 3 long");
    EXPECT_REFUSED(EINSUM("ij,jk", x), "more than the 1 operands");
    EXPECT_REFUSED(EINSUM("ij", x, x), "names 1 of the 2 operands");
    EXPECT_REFUSED(EINSUM("ij->k", x), "no operand has");
    EXPECT_REFUSED(EINSUM("ij->ii", x), "repeats a letter");
    EXPECT_REFUSED(EINSUM("i.j", x), "position 1");
}

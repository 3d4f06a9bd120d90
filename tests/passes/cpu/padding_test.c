// Register tiles multiply whole vectors. Whatever scratch held before must not be among them: old
// integers read as subnormal floats, which make some processors twenty times slower. Here scratch
// starts as the largest float, so that using any of it raises the overflow flag.
#include "runtime/cpu/allocator.h"

#include <criterion/criterion.h>
#include <fenv.h>
#include <float.h>
#include <frit/frit.h>

frit_status __real_cpu_allocate(int64_t bytes, void **data);

frit_status __wrap_cpu_allocate(int64_t bytes, void **data) {
    TRY(__real_cpu_allocate(bytes, data));
    for (int64_t i = 0; i < bytes / (int64_t)sizeof(float); i++)
        ((float *)*data)[i] = FLT_MAX;
    return FRIT_OK;
}

static frit_scope scope;

// Each thread has flags of its own.
static void begin(void) {
    scope = frit_scope_begin();
    cr_assert_eq(frit_set_num_threads(1), FRIT_OK);
}

static void end(void) { frit_scope_end(scope); }

TestSuite(padding, .init = begin, .fini = end);

static frit_tensor twos(frit_dims shape) {
    frit_tensor t = frit_add(frit_rand(shape, FRIT_F32), frit_scalar(2));
    cr_assert_eq(frit_realize(t), FRIT_OK, "%s", frit_last_error());
    return t;
}

static bool overflows(frit_tensor t) {
    feclearexcept(FE_OVERFLOW);
    cr_assert_eq(frit_realize(t), FRIT_OK, "%s", frit_last_error());
    return fetestexcept(FE_OVERFLOW);
}

Test(padding, reading_unwritten_memory_is_noticed) {
    frit_tensor unwritten = frit_empty(FRIT_DIMS(5000), FRIT_F32);
    cr_assert_eq(frit_realize(unwritten), FRIT_OK);
    cr_expect(overflows(frit_mul(unwritten, twos(FRIT_DIMS(5000)))));
}

Test(padding, of_a_transposed_panel_is_cleared) {
    for (int64_t n = 50; n <= 54; n += 2) { // the later sizes run the general kernel
        frit_tensor right = frit_transpose(twos(FRIT_DIMS(9, n, 140)), 1, 2);
        cr_expect_not(overflows(frit_matmul(twos(FRIT_DIMS(9, n, 140)), right)));
    }
}

Test(padding, of_an_image_is_cleared) {
    for (int64_t stride = 1; stride <= 2; stride++) {
        frit_conv_options options = {.stride = FRIT_DIMS(stride), .padding = FRIT_DIMS(1)};
        cr_expect_not(
            overflows(frit_conv2d(twos(FRIT_DIMS(3, 20, 14, 14)), twos(FRIT_DIMS(21, 20, 3, 3)),
                                  FRIT_UNDEFINED, &options)));
    }
}

Test(padding, between_chained_products_is_cleared) {
    for (int causal = 0; causal < 2; causal++) {
        frit_tensor query = twos(FRIT_DIMS(2, 70, 24)), keys = twos(FRIT_DIMS(2, 150, 24));
        frit_attention_options options = {.is_causal = causal};
        cr_expect_not(overflows(frit_scaled_dot_product_attention(query, keys, keys, &options)));
    }
}

// Kernels are shared, become general when sizes change, and are unloaded when there are too many.
#include "tests/runtime/probe.h"

static frit_scope scope;

static void begin(void) {
    use_empty_cache();
    scope = frit_scope_begin();
}

static void end(void) { frit_scope_end(scope); }

TestSuite(kernel_cache, .init = begin, .fini = end);

static int stored_kernels(void) { return count_files(sandbox_path("cache/*.kernel")); }
static frit_tensor squares(frit_dims shape) {
    frit_tensor x = counting(shape, FRIT_F32);
    return frit_mul(x, x);
}

Test(kernel_cache, equal_kernels_are_shared_between_plans) {
    EXPECT_OK(frit_realize(squares(FRIT_DIMS(64))));
    EXPECT_OK(frit_realize(squares(FRIT_DIMS(1, 64))));
    cr_expect(COUNTER(PLANS) == 2 && COUNTER(COMPILES) == 1 && COUNTER(MEMORY_HITS) == 1);
}

Test(kernel_cache, identical_layers_of_one_plan_are_compiled_once) {
    frit_tensor x = counting(FRIT_DIMS(48, 48), FRIT_F32),
                w = counting(FRIT_DIMS(48, 48), FRIT_F32);
    for (int layer = 0; layer < 40; layer++)
        x = frit_tanh(frit_matmul(w, x));
    EXPECT_OK(frit_realize(x));
    cr_expect_geq(COUNTER(KERNELS), 20);
    cr_expect_leq(stored_kernels(), 4);
}

Test(kernel_cache, crowd_of_sizes_in_one_plan_shares_a_general_kernel) {
    frit_tensor all[30];
    for (int i = 0; i < 30; i++)
        all[i] = squares(FRIT_DIMS(1024 + 64 * i));
    EXPECT_OK(frit_realize_all(all, 30));
    cr_expect_leq(stored_kernels(), 3);
    for (int i = 0; i < 30; i++)
        EXPECT_VALUES(frit_select(all[i], 0, -1), (1023 + 64 * i) * (1023 + 64 * i));
}

Test(kernel_cache, three_hundred_lengths_take_at_most_five_compiles) {
    for (int length = 1; length <= 300; length++)
        EXPECT_OK(probe_sized(1, length));
    cr_expect_leq(COUNTER(COMPILES), 5, "%ld", (long)COUNTER(COMPILES));
}

Test(kernel_cache, three_hundred_lengths_of_softmax_take_at_most_five_compiles) {
    for (int length = 1; length <= 300; length++) {
        frit_tensor y = frit_softmax(counting(FRIT_DIMS(3, length), FRIT_F32), 1);
        EXPECT_OK(frit_realize(y));
        EXPECT_CLOSE(frit_select(frit_select(y, 0, 2), 0, -1), 1e-6, expm1(-1) / expm1(-length));
    }
    cr_expect_leq(COUNTER(COMPILES), 5, "%ld", (long)COUNTER(COMPILES));
}

Test(kernel_cache, moving_slice_stops_compiling) {
    frit_tensor x = counting(FRIT_DIMS(4000), FRIT_F32);
    for (int start = 0; start < 200; start++) {
        frit_tensor part = frit_narrow(frit_mul(x, x), 0, 7 * start, 64);
        frit_tensor y = frit_neg(part);
        EXPECT_OK(frit_realize(y));
        EXPECT_VALUES(frit_select(y, 0, 1), -(7 * start + 1) * (7 * start + 1));
    }
    cr_expect_leq(COUNTER(COMPILES), 5, "%ld", (long)COUNTER(COMPILES));
}

static frit_function *compiled(int additions) {
    frit_scope trace = frit_trace_begin();
    frit_named x = {"x", frit_input(frit_empty(FRIT_DIMS(2), FRIT_F32))}, y = x;
    for (int i = 0; i < additions; i++)
        y.tensor = frit_add(y.tensor, x.tensor);
    y.name = "y";
    frit_function *f = NULL;
    EXPECT_OK(frit_compile(&x, 1, &y, 1, &f));
    frit_scope_end(trace);
    return f;
}

static void expect_multiple(frit_function *f, int factor) {
    frit_scope inner = frit_scope_begin();
    frit_tensor x = F32S(1, 2), y;
    EXPECT_OK(frit_call(f, &x, 1, &y, 1));
    EXPECT_VALUES(y, factor, 2 * factor);
    frit_scope_end(inner);
}

Test(kernel_cache, passing_the_limit_many_times_keeps_mappings_and_descriptors_flat) {
    frit_set_kernel_limit(3);
    frit_function *held = compiled(20);
    int mappings = 0, descriptors = 0;
    for (int step = 0; step < 2000; step++) {
        frit_function *f = compiled(1 + step % 8);
        expect_multiple(f, 2 + step % 8);
        frit_function_free(f);
        if (step == 15) {
            mappings = count_mappings("frit-kernels");
            descriptors = count_descriptors();
        }
    }
    cr_expect(COUNTER(COMPILES) == 9 && COUNTER(DISK_HITS) == 2000 - 8);
    cr_expect_eq(count_mappings("frit-kernels"), mappings);
    cr_expect_eq(count_descriptors(), descriptors);
    frit_empty_cache();
    cr_expect_eq(count_mappings("frit-kernels"), mappings / 4);
    expect_multiple(held, 21);
    frit_function_free(held);
    frit_empty_cache();
    cr_expect_eq(count_mappings("frit-kernels"), 0);
}

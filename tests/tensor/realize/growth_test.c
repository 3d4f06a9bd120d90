// Long programs: what is stored, how much stays pending, and how often anything is compiled.
#include "tests/support/modes.h"

#include <dirent.h>
#include <malloc.h>
#include <stdio.h>

#define FUSED_TEST(name) TEST_IN(MODE_FUSED, growth, name)

static int64_t count_of(frit_counter counter) { return frit_counter_value(counter); }
static frit_tensor total(frit_tensor t) { return frit_sum(t, FRIT_NO_DIMS, false); }

static int64_t heap_bytes(void) {
    struct mallinfo2 heap = mallinfo2();
    return (int64_t)(heap.uordblks + heap.hblkhd);
}

static double item(frit_tensor t) {
    double number = 0;
    EXPECT_OK(frit_item(t, &number));
    return number;
}

// One step towards the mean of a minibatch, of which only the loss is read.
static double train(frit_tensor *w, frit_tensor data, int step, bool in_place) {
    frit_scope scope = frit_scope_begin();
    frit_tensor batch = frit_narrow(data, 0, step * 7 % 500, 8);
    frit_tensor loss = frit_mean(frit_square(frit_sub(batch, *w)), FRIT_NO_DIMS, false);
    frit_tensor slope = frit_mean(frit_sub(*w, batch), FRIT_DIMS(0), false);
    frit_tensor change = frit_mul(slope, frit_scalar(0.1 + 1.0 / (step + 10)));
    if (in_place)
        frit_sub_(*w, change);
    else
        frit_assign(w, frit_sub(*w, change));
    double number = item(loss);
    EXPECT_OK(frit_scope_end(scope));
    return number;
}

static void expect_settles(bool in_place) {
    frit_tensor data = frit_full(FRIT_DIMS(512, 16), 3, FRIT_F32);
    EXPECT_OK(frit_realize(data));
    frit_tensor w = frit_zeros(FRIT_DIMS(16), FRIT_F32);
    for (int step = 0; step < 10; step++)
        train(&w, data, step, in_place);
    int64_t plans = count_of(FRIT_COUNTER_PLANS);
    int64_t heap = heap_bytes();
    for (int step = 10; step < 400; step++)
        train(&w, data, step, in_place);
    cr_assert_lt(train(&w, data, 400, in_place), 1e-6);
    cr_assert_eq(count_of(FRIT_COUNTER_PLANS), plans);
    cr_assert_lt(heap_bytes() - heap, 1 << 16);
}

FUSED_TEST(steps_in_place_stop_planning) { expect_settles(true); }
FUSED_TEST(steps_that_rebind_stop_planning) { expect_settles(false); }

FUSED_TEST(one_expression_over_many_lengths_compiles_a_few_times) {
    EXPECT_OK(frit_set_cache_dir(""));
    for (int length = 1; length <= 300; length++) {
        frit_scope scope = frit_scope_begin();
        frit_tensor x = counting(FRIT_DIMS(length), FRIT_F32);
        cr_assert_eq(item(total(frit_add(frit_mul(x, frit_scalar(2)), frit_scalar(1)))),
                     length * length);
        EXPECT_OK(frit_scope_end(scope));
    }
    cr_assert_leq(count_of(FRIT_COUNTER_COMPILES), 5);
}

static frit_tensor chain(frit_tensor start, int length) {
    frit_tensor x = frit_clone(start);
    frit_tensor one = frit_ones_like(start);
    for (int i = 0; i < length; i++) {
        frit_tensor next = frit_add(x, one);
        frit_release(x);
        x = next;
    }
    return x;
}

FUSED_TEST(long_chain_is_cut_into_bounded_pieces) {
    EXPECT_VALUES(chain(F32S(0, 1), 70000), 70000, 70001);
    int64_t plans = count_of(FRIT_COUNTER_PLANS);
    int64_t heap = heap_bytes();
    frit_tensor x = chain(F32S(0, 1), 700000);
    cr_assert_lt(heap_bytes() - heap, 16 << 20);
    EXPECT_VALUES(x, 700000, 700001);
    cr_assert_leq(count_of(FRIT_COUNTER_PLANS) - plans, 4);
}

TEST_IN(MODE_REFERENCE, growth, long_history_is_differentiated_and_released) {
    frit_tensor start = frit_variable(F32S(1));
    frit_tensor x = frit_clone(start);
    for (int i = 0; i < 100000; i++)
        frit_assign(&x, frit_neg(frit_abs(x)));
    frit_tensor gradient;
    EXPECT_OK(frit_grad(x, &start, 1, &gradient));
    EXPECT_VALUES(gradient, -1);
}

FUSED_TEST(pending_work_keeps_bounded_memory_alive) {
    frit_tensor sum = frit_zeros(FRIT_DIMS(1 << 20), FRIT_F32);
    for (int i = 0; i < 250; i++) {
        frit_scope scope = frit_scope_begin();
        frit_tensor batch = frit_empty_like(sum);
        EXPECT_OK(frit_realize(batch));
        frit_assign(&sum, frit_add(sum, frit_neg(frit_abs(frit_neg(frit_abs(batch))))));
        EXPECT_OK(frit_scope_end(scope));
    }
    cr_assert_lt(count_of(FRIT_COUNTER_PEAK_BYTES), 400 << 20);
}

TEST_IN(MODE_REFERENCE, growth, unread_results_keep_bounded_memory_alive) {
    enum { RESULTS = 200 };
    frit_tensor firsts[RESULTS];
    for (int i = 0; i < RESULTS; i++) {
        frit_scope scope = frit_scope_begin();
        frit_tensor batch = frit_full(FRIT_DIMS(1 << 20), i, FRIT_F32);
        EXPECT_OK(frit_realize(batch));
        firsts[i] = frit_keep(frit_neg(frit_select(batch, 0, 0)));
        EXPECT_OK(frit_scope_end(scope));
    }
    cr_assert_lt(count_of(FRIT_COUNTER_PEAK_BYTES), 450 << 20);
    for (int i = 0; i < RESULTS; i++)
        cr_assert_eq(item(firsts[i]), -i);
}

TEST_IN(MODE_REFERENCE, growth, weights_detached_and_rebound_do_not_keep_earlier_steps) {
    frit_tensor w = frit_variable(counting(FRIT_DIMS(1000), FRIT_F32));
    frit_tensor velocity = frit_zeros_like(w);
    for (int step = 0; step < 100; step++) {
        frit_scope scope = frit_scope_begin();
        frit_tensor loss = total(frit_square(frit_tanh(w)));
        frit_gradients *store = NULL;
        EXPECT_OK(frit_backward(loss, NULL, &store));
        frit_assign(&velocity, frit_add(frit_neg(velocity), frit_gradients_get(store, w)));
        frit_gradients_free(store);
        frit_assign(&w, frit_requires_grad_(frit_detach(frit_sub(w, velocity)), true));
        item(loss);
        EXPECT_OK(frit_scope_end(scope));
    }
    cr_assert_lt(count_of(FRIT_COUNTER_LIVE_BYTES), 10 * 4000);
}

FUSED_TEST(hundreds_of_inputs_make_one_expression) {
    frit_tensor sum = F32S(0, 0);
    for (int i = 1; i <= 600; i++)
        sum = frit_add(sum, F32S(i, 1));
    EXPECT_VALUES(sum, 600 * 601 / 2.0, 600);
}

TEST_IN(MODE_REFERENCE, growth, held_value_is_stored_on_its_second_need) {
    frit_tensor x = counting(FRIT_DIMS(1000), FRIT_F32);
    frit_tensor held = frit_sqrt(x);
    frit_tensor larger = frit_mul(frit_view(x, FRIT_DIMS(-1, 1)), frit_narrow(x, 0, 0, 50));
    int64_t grown[3];
    for (int need = 0; need < 3; need++) {
        int64_t before = count_of(FRIT_COUNTER_LIVE_BYTES);
        EXPECT_OK(frit_realize(frit_add(total(held), total(larger))));
        grown[need] = count_of(FRIT_COUNTER_LIVE_BYTES) - before;
    }
    cr_assert(grown[0] < 1000 && grown[1] >= 4000 && grown[1] < 8000 && grown[2] < 1000);
}

TEST_IN(MODE_REFERENCE, growth, graph_goes_when_nothing_can_name_its_inputs) {
    frit_tensor x = F32S(1, 2);
    int64_t heap = 0;
    for (int step = 0; step < 1000; step++) {
        frit_scope scope = frit_scope_begin();
        frit_tensor input = frit_input(x);
        frit_tensor gradient;
        EXPECT_OK(frit_grad(total(frit_square(input)), &input, 1, &gradient));
        frit_assign(&x, frit_sub(x, frit_mul(gradient, frit_scalar(0.001))));
        EXPECT_OK(frit_realize(x));
        EXPECT_OK(frit_scope_end(scope));
        heap = step == 10 ? heap_bytes() : heap;
    }
    cr_assert_lt(heap_bytes() - heap, 1 << 16);
}

TEST_IN(MODE_REFERENCE, growth, detached_result_does_not_keep_history) {
    frit_tensor w = frit_variable(F32S(1));
    int64_t before = count_of(FRIT_COUNTER_LIVE_BYTES);
    frit_scope scope = frit_scope_begin();
    frit_tensor loss = total(frit_mul(counting(FRIT_DIMS(1000), FRIT_F32), w));
    EXPECT_OK(frit_realize(loss));
    frit_keep(frit_detach(loss));
    EXPECT_OK(frit_scope_end(scope));
    cr_assert_lt(count_of(FRIT_COUNTER_LIVE_BYTES) - before, 1000);
}

static int descriptors(void) {
    DIR *folder = opendir("/proc/self/fd");
    int count = 0;
    while (readdir(folder))
        count++;
    closedir(folder);
    return count;
}

static int mappings(void) {
    FILE *list = fopen("/proc/self/maps", "r");
    int count = 0;
    for (int c = 0; (c = fgetc(list)) != EOF;)
        count += c == '\n';
    (void)fclose(list);
    return count;
}

static void train_by_backward(frit_tensor w, frit_tensor data, int steps) {
    for (int step = 0; step < steps; step++) {
        frit_scope scope = frit_scope_begin();
        frit_tensor loss = total(frit_square(frit_sub(frit_select(data, 0, step % 4), w)));
        frit_gradients *gradients = NULL;
        frit_backward(loss, NULL, &gradients);
        frit_set_grad_enabled(false);
        frit_sub_(w, frit_mul(frit_gradients_get(gradients, w), frit_scalar(0.001)));
        frit_gradients_free(gradients);
        frit_status status = frit_realize(loss);
        if (frit_scope_end(scope) != FRIT_OK || status != FRIT_OK)
            cr_assert_fail("%s", frit_last_error());
    }
}

FUSED_TEST(hundred_thousand_steps_stay_flat) {
    frit_tensor w = frit_variable(F32S(0, 0));
    frit_tensor data = counting(FRIT_DIMS(4, 2), FRIT_F32);
    train_by_backward(w, data, 100);
    int64_t before[] = {descriptors(), mappings(), count_of(FRIT_COUNTER_LIVE_BYTES), heap_bytes()};
    train_by_backward(w, data, frit_is_cuda(w) ? 1000 : 100000);
    cr_assert_lt(heap_bytes() - before[3], 1 << 16);
    cr_assert_eq(descriptors(), before[0]);
    cr_assert_leq(mappings(), before[1] + 8); // A sanitizer's own heap may add a few.
    cr_assert_eq(count_of(FRIT_COUNTER_LIVE_BYTES), before[2]);
    EXPECT_CLOSE(w, 0.15, 3, 4);
}

TEST_IN(MODE_REFERENCE, growth, plan_cache_is_bounded) {
    int64_t heap = 0;
    for (int length = 1; length <= 4000; length++) {
        frit_scope scope = frit_scope_begin();
        EXPECT_OK(frit_realize(
            frit_neg(frit_ones(FRIT_DIMS(length % 64 + 1, length / 64 + 1), FRIT_I8))));
        EXPECT_OK(frit_scope_end(scope));
        heap = length == 1100 ? heap_bytes() : heap;
    }
    cr_assert_lt(heap_bytes() - heap, 1 << 20);
}

// Many threads on shared tensors and functions, and threads with little stack.
#include "tests/support/modes.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

enum { THREADS = 8, ROUNDS = 60 };

static struct {
    frit_device device;
    frit_tensor weights, pending[ROUNDS];
    frit_function *function;
    pthread_barrier_t barrier;
} common;

static frit_tensor total(frit_tensor t) { return frit_sum(t, FRIT_NO_DIMS, false); }

static bool holds(frit_tensor t, double expected) {
    double item = 0;
    return frit_item(t, &item) == FRIT_OK && item == expected;
}

// The weights are 1, 2, 3, and pending[round] is the weights times `round`.
static bool work_one_round(int round, frit_tensor own) {
    frit_tensor x = frit_full(FRIT_DIMS(3), round, FRIT_F32);
    frit_tensor loss = total(frit_mul(frit_square(common.weights), x));
    frit_gradients *gradients = NULL;
    frit_backward(loss, NULL, &gradients);
    frit_add_(own, frit_gradients_get(gradients, common.weights));
    frit_gradients_free(gradients);
    frit_set_grad_enabled(false);
    frit_tensor called = FRIT_UNDEFINED;
    frit_call(common.function, &common.pending[round], 1, &called, 1);
    return holds(loss, 14.0 * round) && holds(called, 14.0 * round) &&
           holds(total(common.pending[round]), 6.0 * round) &&
           (!frit_is_cpu(x) || frit_const_data_ptr(common.pending[round]));
}

static void *work(void *unused) {
    (void)unused;
    frit_scope_begin(); // The thread's exit ends it.
    frit_set_device(common.device);
    frit_tensor own = frit_zeros(FRIT_DIMS(3), FRIT_F32);
    bool right = true;
    for (int round = 0; round < ROUNDS; round++) {
        if (round % 4 == 0)
            pthread_barrier_wait(&common.barrier);
        frit_scope scope = frit_scope_begin();
        right &= work_one_round(round, own);
        right &= frit_scope_end(scope) == FRIT_OK;
    }
    right &= holds(total(own), 6.0 * ROUNDS * (ROUNDS - 1));
    return right ? NULL : strdup(frit_last_error());
}

static pthread_t start(void *(*body)(void *), size_t stack_bytes) {
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, stack_bytes);
    pthread_t thread;
    cr_assert_eq(pthread_create(&thread, &attributes, body, NULL), 0);
    pthread_attr_destroy(&attributes);
    return thread;
}

static void finish(pthread_t thread) {
    void *complaint = NULL;
    pthread_join(thread, &complaint);
    cr_assert_null(complaint, "wrong result; the last error is \"%s\"", (char *)complaint);
}

MODES_TEST(thread, eight_share_weights_pending_values_and_a_function) {
    common.device = frit_get_device();
    common.weights = frit_variable(F32S(1, 2, 3));
    for (int round = 0; round < ROUNDS; round++)
        common.pending[round] = frit_mul(frit_detach(common.weights), frit_scalar(round));
    frit_scope trace = frit_trace_begin();
    frit_named x = {"x", frit_input(common.pending[0])};
    frit_named y = {"y", total(frit_mul(x.tensor, common.weights))};
    EXPECT_OK(frit_compile(&x, 1, &y, 1, &common.function));
    EXPECT_OK(frit_scope_end(trace));

    pthread_barrier_init(&common.barrier, NULL, THREADS);
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        threads[i] = start(work, 8 << 20);
    for (int i = 0; i < THREADS; i++)
        finish(threads[i]);
    pthread_barrier_destroy(&common.barrier);
    frit_function_free(common.function);
}

static void *compute_alike(void *unused) {
    (void)unused;
    frit_scope_begin();
    frit_set_device(common.device);
    frit_tensor sum = total(frit_square(F32S(1, 2, 3)));
    pthread_barrier_wait(&common.barrier);
    return holds(sum, 14) ? NULL : strdup(frit_last_error());
}

TEST_IN(MODE_FUSED, thread, eight_that_miss_the_cache_together_plan_once) {
    common.device = frit_get_device();
    EXPECT_OK(frit_set_cache_dir(""));
    frit_reset_counters();
    pthread_barrier_init(&common.barrier, NULL, THREADS);
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        threads[i] = start(compute_alike, 8 << 20);
    for (int i = 0; i < THREADS; i++)
        finish(threads[i]);
    pthread_barrier_destroy(&common.barrier);
    cr_assert_eq(frit_counter_value(FRIT_COUNTER_PLANS), 1);
}

static void *write_and_leave(void *unused) {
    (void)unused;
    frit_scope_begin();
    frit_add_(common.weights, frit_ones_like(common.weights));
    frit_realize(frit_zeros_like(common.weights));
    frit_neg_(common.weights);
    return NULL;
}

MODES_TEST(thread, exit_releases_its_scopes_and_keeps_its_writes) {
    common.weights = F32S(1, 2);
    int64_t before = frit_counter_value(FRIT_COUNTER_LIVE_BYTES);
    finish(start(write_and_leave, 8 << 20));
    EXPECT_VALUES(common.weights, -2, -3);
    cr_assert_eq(frit_counter_value(FRIT_COUNTER_LIVE_BYTES), before);
}

static void *differentiate_a_deep_network(void *unused) {
    (void)unused;
    frit_scope_begin();
    frit_set_device(common.device);
    frit_tensor w = frit_variable(frit_eye(16, 16, FRIT_F32));
    frit_tensor x = frit_ones(FRIT_DIMS(16, 16), FRIT_F32);
    for (int layer = 0; layer < 40; layer++)
        x = frit_softmax(frit_matmul(x, w), -1);
    for (int i = 0; i < 3000; i++)
        x = frit_add(x, frit_scalar(1));
    frit_tensor gradient = FRIT_UNDEFINED;
    frit_grad(total(x), &w, 1, &gradient);
    char *text = NULL;
    bool right = frit_to_string(gradient, &text) == FRIT_OK &&
                 holds(frit_amax(x, FRIT_NO_DIMS, false), 3000.0625);
    free(text);
    return right ? NULL : strdup(frit_last_error());
}

TEST_IN(MODE_REFERENCE | MODE_FUSED, stack, of_256_kilobytes_is_enough) {
    common.device = frit_get_device();
    finish(start(differentiate_a_deep_network, 256 << 10));
}

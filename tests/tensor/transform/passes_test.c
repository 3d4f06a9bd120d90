// Transforms do not hold the lock while their passes run. The linker sends a pass to the wrapper
// here, which lets another thread do all of its work before the pass goes on.
#include "fixture.h"

#include "passes/derive/batch.h"
#include "passes/derive/differentiate.h"
#include "passes/derive/jacobian.h"

#include <pthread.h>
#include <time.h>

static _Thread_local void *(*meanwhile)(void *);

static void let_another_thread_work(void) {
    if (!meanwhile)
        return;
    pthread_t other;
    cr_assert_eq(pthread_create(&other, NULL, meanwhile, NULL), 0);
    meanwhile = NULL;
    struct timespec deadline = {.tv_sec = time(NULL) + 60};
    cr_assert_eq(pthread_timedjoin_np(other, NULL, &deadline), 0, "it waits for this thread");
}

#define WRAP(pass, parameters, arguments)                                                          \
    ref *__real_##pass parameters;                                                                 \
    ref *__wrap_##pass parameters {                                                                \
        let_another_thread_work();                                                                 \
        return __real_##pass arguments;                                                            \
    }

WRAP(reverse_mode, (const subgraph *f, const ref *seeds), (f, seeds))
WRAP(forward_mode, (const subgraph *f, const ref *seeds), (f, seeds))
WRAP(reverse_jacobians, (const subgraph *f), (f))
WRAP(batch_function, (const subgraph *f, const ref *batches, int64_t size), (f, batches, size))

static frit_tensor shared;
static int finished;

static void *differentiate_another_graph(void *unused) {
    frit_scope_begin();
    frit_set_device(frit_device_of(shared));
    frit_tensor x = frit_variable(F64S(3));
    double slope = 0;
    frit_item(grad_of(total(frit_square(x)), x), &slope);
    finished += slope == 6;
    return unused;
}

TEST_IN(MODE_REFERENCE, passes, another_thread_differentiates_in_the_middle_of_a_transform) {
    frit_tensor x = shared = frit_variable(F64S(1, 2)), y = frit_square(x), jacobian;
    meanwhile = differentiate_another_graph;
    EXPECT_VALUES(grad_of(total(y), x), 2, 4);
    meanwhile = differentiate_another_graph;
    EXPECT_VALUES(tangent_of(y, x, F64S(1, 0)), 2, 0);
    meanwhile = differentiate_another_graph;
    EXPECT_OK(frit_jacrev(&y, 1, &x, 1, &jacobian));
    EXPECT_VALUES(jacobian, 2, 0, 0, 4);
    frit_tensor item = frit_vmap_input(x, 0);
    meanwhile = differentiate_another_graph;
    EXPECT_VALUES(mapped(frit_neg(item), item, x), -1, -2);
    cr_expect_eq(finished, 4);
}

static frit_tensor loss;

static void *release_a_variable_and_store_the_loss(void *unused) {
    frit_realize(shared);
    frit_realize(loss);
    frit_release(shared);
    frit_requires_grad(loss);
    finished++;
    return unused;
}

TEST_IN(MODE_REFERENCE, passes, backward_survives_the_loss_of_a_variable_meanwhile) {
    shared = frit_variable(F64S(5));
    frit_tensor x = frit_variable(F64S(2));
    loss = total(frit_mul(x, shared));
    meanwhile = release_a_variable_and_store_the_loss;
    frit_gradients *store;
    EXPECT_OK(frit_backward(loss, NULL, &store));
    EXPECT_VALUES(frit_gradients_get(store, x), 5);
    frit_gradients_free(store);
    cr_expect_eq(finished, 1);
}

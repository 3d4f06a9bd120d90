// Every differentiable operation: against finite differences, one mode against the other, to second
// order, and under vmap. The logic runs on the reference device, and then once more compiled.
#include "cases.h"

#include "base/integer.h"
#include "tensor/transform/snapshot.h"

#define DEFINE(name, a_shape, b_shape, low, high, result)                                          \
    static frit_tensor case_##name(frit_tensor a, frit_tensor b) { return (void)b, result; }
CASES(DEFINE)

// A case at a point, with a direction for each argument and a weight for each result.
typedef struct trial {
    const char *name;
    frit_tensor (*f)(frit_tensor a, frit_tensor b);
    frit_dims shapes[2];
    double low, high;
    frit_tensor point[2], direction[2], weights;
    frit_tensor x[2], y; // inputs at the point, and the result
} trial;

static void record_trial(trial *t) {
    for (int j = 0; j < 2; j++)
        t->x[j] = frit_input(t->point[j]);
    t->y = t->f(t->x[0], t->x[1]);
    cr_assert_eq(frit_check(t->y), FRIT_OK, "%s: %s", t->name, frit_last_error());
}

#define ENTRY(name_, a_shape, b_shape, low_, high_, result)                                        \
    {.name = #name_, .f = case_##name_, .shapes = {a_shape, b_shape}, .low = low_, .high = high_},

static void each_case(void (*check)(trial *t)) {
    trial trials[] = {CASES(ENTRY)};
    for (trial *t = trials; t < trials + COUNT_OF(trials); t++) {
        for (int j = 0; j < 2; j++) {
            t->point[j] = sample(t->shapes[j], t->low, t->high);
            t->direction[j] = sample_like(t->point[j]);
        }
        record_trial(t);
        t->weights = sample_like(t->y);
        check(t);
    }
}

// So that a failure names its case.
#define IN(name) ((source_line){(name), __LINE__})

static const double step = 1e-6;

static trial moved(const trial *t, double distance) {
    trial other = *t;
    for (int j = 0; j < 2; j++)
        other.point[j] = frit_add(t->point[j], times(distance, t->direction[j]));
    record_trial(&other);
    return other;
}

static frit_tensor difference_quotient(frit_tensor after, frit_tensor before) {
    return times(0.5 / step, frit_sub(after, before));
}

static frit_tensor tangent(const trial *t) {
    frit_tensor result;
    frit_jvp(&t->y, 1, t->x, 2, t->direction, &result);
    return result;
}

static void check_tangent(trial *t) {
    EXPECT_NEAR(frit_all(frit_isfinite(t->y), ALL, false), 1);
    expect_same(IN(t->name), tangent(t), difference_quotient(moved(t, step).y, moved(t, -step).y),
                1e-6);
}

TEST_IN(MODE_REFERENCE, table, tangents_match_finite_differences) { each_case(check_tangent); }

static void check_modes(trial *t) {
    frit_tensor forward[2], reverse[2], gradients[2];
    frit_jacfwd(&t->y, 1, t->x, 2, forward);
    frit_jacrev(&t->y, 1, t->x, 2, reverse);
    frit_vjp(&t->y, 1, t->x, 2, &t->weights, gradients);
    frit_tensor along = frit_scalar(0);
    for (int j = 0; j < 2; j++) {
        expect_same(IN(t->name), reverse[j], forward[j], 1e-11);
        along = frit_add(along, total(frit_mul(gradients[j], t->direction[j])));
    }
    expect_same(IN(t->name), along, total(frit_mul(tangent(t), t->weights)), 1e-11);
}

TEST_IN(MODE_REFERENCE, table, the_two_modes_agree) { each_case(check_modes); }

// Curved even where the case is linear, so that its transpose is differentiated too.
static frit_tensor loss_of(const trial *t) { return total(frit_sin(frit_mul(t->y, t->weights))); }

static void check_second_order(trial *t) {
    trial after = moved(t, step);
    trial before = moved(t, -step);
    frit_tensor above[2], below[2], gradients[2], forward[2], reverse[2];
    frit_grad(loss_of(&after), after.x, 2, above);
    frit_grad(loss_of(&before), before.x, 2, below);
    frit_hvp(loss_of(t), t->x, 2, t->direction, forward);
    frit_grad(loss_of(t), t->x, 2, gradients);
    frit_vjp(gradients, 2, t->x, 2, t->direction, reverse);
    for (int j = 0; j < 2; j++) {
        expect_same(IN(t->name), forward[j], difference_quotient(above[j], below[j]), 1e-5);
        expect_same(IN(t->name), reverse[j], forward[j], 1e-9);
    }
}

TEST_IN(MODE_REFERENCE, table, second_derivatives_match_finite_differences) {
    each_case(check_second_order);
}

enum { EXAMPLES = 3 };

// With `count` arguments batched from `first` on: the results, and the gradient of an argument that
// may be either batched or shared.
static void check_batched(const trial *t, int first, int count) {
    frit_tensor examples[2][EXAMPLES], batches[2], looped[EXAMPLES];
    frit_tensor sources[] = {t->x[0], t->x[1]};
    for (int e = 0; e < EXAMPLES; e++) {
        for (int j = first; j < first + count; j++)
            sources[j] = examples[j][e] =
                frit_add(times(0.5, t->x[j]), times(0.5, sample(t->shapes[j], t->low, t->high)));
        looped[e] = t->f(sources[0], sources[1]);
    }
    for (int j = first; j < first + count; j++) {
        batches[j] = frit_stack(examples[j], EXAMPLES, -1);
        sources[j] = frit_vmap_input(batches[j], -1);
    }
    frit_vmap_options options = {(int[]){-1, -1}, NULL, FRIT_RANDOMNESS_SAME};
    frit_tensor y = t->f(sources[0], sources[1]);
    frit_vmap(&y, 1, sources + first, count, batches + first, &options, &y);
    frit_tensor expected = frit_stack(looped, EXAMPLES, 0);
    expect_same(IN(t->name), y, expected, 1e-11);
    expect_same(IN(t->name), grad_of(total(frit_sin(y)), t->x[0]),
                grad_of(total(frit_sin(expected)), t->x[0]), 1e-10);
}

static void check_vmap(trial *t) {
    check_batched(t, 0, 2);
    check_batched(t, 0, 1);
    check_batched(t, 1, 1);
}

TEST_IN(MODE_REFERENCE, table, vmap_matches_a_loop) { each_case(check_vmap); }

static bool covered[OP_COUNT];

static frit_status note_primitives(const frit_tensor *outputs, int count) {
    STATUS_OPERATION();
    for (int i = 0; i < count; i++) {
        const graph *g = snapshot_of_history((value *[]){take(outputs[i])}, 1)->graph;
        for (ref r = 0; r < g->nodes.count; r++)
            covered[node_at(g, r)->op] = true;
    }
    return FRIT_OK;
}

// The second-order test differentiates the gradients, so their primitives count too.
static void note_case(trial *t) {
    EXPECT_OK(note_primitives(LIST(t->y, grad_of(loss_of(t), t->x[0])), 2));
}

TEST_IN(MODE_REFERENCE, table, has_a_case_for_every_primitive_that_passes_floats_on) {
    each_case(note_case);
    for (op o = 0; o < OP_COUNT; o++) {
        bool on_floats = (ops[o].properties & (ON_FLOAT | LOOP_ONLY)) == ON_FLOAT;
        bool is_constant = ops[o].rule == RULE_SOURCE || ops[o].rule == RULE_COMPARE ||
                           o == OP_BITCAST || o == OP_DECODED;
        bool is_recorded = o != OP_ALIAS && o != OP_TRIM && o != OP_STORED && o != OP_SLAB;
        cr_expect(covered[o] || !on_floats || is_constant || !is_recorded, "no case has %s",
                  ops[o].name);
    }
}

enum { MOST_RESULTS = 1024 };
static frit_device compiled_device;
static frit_tensor expected[MOST_RESULTS], compiled[MOST_RESULTS];
static const char *names[MOST_RESULTS];
static int result_count;

static void both_modes(const trial *t, frit_tensor *results) {
    results[0] = tangent(t);
    frit_vjp(&t->y, 1, t->x, 2, &t->weights, results + 1);
}

static void record_on_both_devices(trial *t) {
    cr_assert_leq(result_count + 3, MOST_RESULTS);
    both_modes(t, expected + result_count);
    frit_device reference = frit_get_device();
    EXPECT_OK(frit_set_device(compiled_device));
    for (int j = 0; j < 2; j++) {
        t->point[j] = frit_to_device(t->point[j], compiled_device);
        t->direction[j] = frit_to_device(t->direction[j], compiled_device);
    }
    t->weights = frit_to_device(t->weights, compiled_device);
    record_trial(t);
    both_modes(t, compiled + result_count);
    EXPECT_OK(frit_set_device(reference));
    for (int i = 0; i < 3; i++)
        names[result_count++] = t->name;
}

TEST_IN(MODE_FUSED, table, compiled_derivatives_match_the_reference_device) {
    compiled_device = frit_get_device();
    frit_set_device((frit_device){FRIT_REFERENCE, -1});
    each_case(record_on_both_devices);
    EXPECT_OK(frit_realize_all(compiled, result_count));
    for (int i = 0; i < result_count; i++)
        expect_same(IN(names[i]), compiled[i], expected[i], 1e-11);
}

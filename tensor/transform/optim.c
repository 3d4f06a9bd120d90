// The optimisers, written on the public API as a user could write them. The operation around each
// gives it its name in errors, and makes it one kernel in eager mode too.
#include <frit/autograd.h>
#include <frit/create.h>
#include <frit/math.h>
#include <frit/optim.h>
#include <frit/view.h>

#include "tensor/realize/write_set.h"
#include "tensor/storage/trace.h"

#include <math.h>

static void require_like(frit_tensor parameter, frit_tensor t, const char *what) {
    REQUIRE(is_given(t), "the %s is undefined", what);
    const type *expected = &dense_of(parameter)->layout.type;
    const type *found = &dense_of(t)->layout.type;
    REQUIRE(type_same_shape(found, expected), "the %s is %s, but the parameter is %s", what,
            type_name(found).text, type_name(expected).text);
}

// Whether `t` is the same tensor in every call of the function that is being traced, if any.
static bool outlives_a_call(frit_tensor t) {
    storage *s = storage_root(dense_of(t)->storage);
    return !s->trace || trace_storage(s) != s || s->input;
}

static void require_state(frit_tensor parameter, frit_tensor state, const char *what) {
    require_like(parameter, state, what);
    REQUIRE(
        !outlives_a_call(parameter) || outlives_a_call(state) || dense_of(state)->storage->initial,
        "the %s was made in the trace, so every call would start it afresh: make it before", what);
}

// As a rank-0 f64, which gives way to the dtype of any tensor that it meets.
static frit_tensor one_number(frit_tensor t, const char *what) {
    const type *found = &dense_of(t)->layout.type;
    REQUIRE(type_count(found) == 1, "the %s must have one element, but is %s", what,
            type_name(found).text);
    return frit_cast(frit_reshape(frit_detach(t), FRIT_NO_DIMS), FRIT_F64);
}

static frit_tensor times(double k, frit_tensor x) { return frit_mul(x, frit_scalar(k)); }

// Returns what `target` will hold.
static frit_tensor will_write(write_set *w, frit_tensor target, frit_tensor next) {
    next = frit_cast(next, dense_of(target)->layout.type.dtype);
    write_set_add(w, target, take(next));
    return next;
}

static frit_tensor finish_step(write_set *w, frit_tensor parameter, frit_tensor next) {
    const type *t = &dense_of(parameter)->layout.type;
    REQUIRE(dtype_is_float(t->dtype), "the parameter must be of floats, not %s", type_name(t).text);
    will_write(w, parameter, next);
    write_set_finish(w);
    return parameter;
}

static void restore_grad_mode(const bool *previous) { frit_set_grad_enabled(*previous); }

// Turns grad mode off until the end of the block.
#define NO_GRAD()                                                                                  \
    const bool grad_mode_ __attribute__((cleanup(restore_grad_mode), unused)) =                    \
        frit_set_grad_enabled(false)

frit_tensor frit_sgd_(frit_tensor parameter, frit_tensor gradient, frit_tensor velocity,
                      frit_tensor learning_rate, const frit_sgd_options *options) {
    NO_GRAD();
    IN_PLACE_OPERATION();
    if (!is_given(gradient))
        return parameter;
    frit_sgd_options o = options ? *options : (frit_sgd_options){0};
    REQUIRE(o.momentum >= 0 && o.weight_decay >= 0,
            "momentum and weight_decay must not be negative");
    require_like(parameter, gradient, "gradient");
    frit_tensor rate = one_number(learning_rate, "learning rate");

    write_set writes = {0};
    frit_tensor g =
        o.weight_decay > 0 ? frit_add(gradient, times(o.weight_decay, parameter)) : gradient;
    if (o.momentum > 0) {
        require_state(parameter, velocity, "velocity");
        frit_tensor v = will_write(&writes, velocity, frit_add(times(o.momentum, velocity), g));
        g = o.nesterov ? frit_add(g, times(o.momentum, v)) : v;
    }
    return finish_step(&writes, parameter, frit_sub(parameter, frit_mul(g, rate)));
}

static frit_tensor moving_average(write_set *w, frit_tensor average, frit_tensor x, double beta) {
    return will_write(w, average, frit_add(times(beta, average), times(1 - beta, x)));
}

// 1 - beta^step, by which an average that started at zero falls short.
static frit_tensor bias(double beta, frit_tensor step) {
    return frit_sub(frit_scalar(1), frit_exp(times(log(beta), step)));
}

frit_adamw_options frit_adamw_defaults(void) {
    return (frit_adamw_options){.beta1 = 0.9, .beta2 = 0.999, .eps = 1e-8, .weight_decay = 0.01};
}

frit_tensor frit_adamw_(frit_tensor parameter, frit_tensor gradient, frit_tensor exp_avg,
                        frit_tensor exp_avg_sq, frit_tensor step, frit_tensor learning_rate,
                        const frit_adamw_options *options) {
    NO_GRAD();
    IN_PLACE_OPERATION();
    if (!is_given(gradient))
        return parameter;
    frit_adamw_options o = options ? *options : frit_adamw_defaults();
    REQUIRE(o.beta1 >= 0 && o.beta1 < 1 && o.beta2 >= 0 && o.beta2 < 1,
            "the betas must lie between 0 and 1");
    REQUIRE(o.eps > 0, "eps must be positive, as it is in the defaults that options start from");
    REQUIRE(o.weight_decay >= 0, "weight_decay must not be negative");
    require_like(parameter, gradient, "gradient");
    require_state(parameter, exp_avg, "first moment");
    require_state(parameter, exp_avg_sq, "second moment");
    frit_tensor rate = one_number(learning_rate, "learning rate");
    frit_tensor t = one_number(step, "step count");

    write_set writes = {0};
    frit_tensor m = moving_average(&writes, exp_avg, gradient, o.beta1);
    frit_tensor v = moving_average(&writes, exp_avg_sq, frit_square(gradient), o.beta2);
    frit_tensor spread =
        frit_add(frit_mul(frit_sqrt(v), frit_rsqrt(bias(o.beta2, t))), frit_scalar(o.eps));
    frit_tensor change = frit_div(frit_mul(m, frit_div(rate, bias(o.beta1, t))), spread);
    frit_tensor decay = frit_sub(frit_scalar(1), times(o.weight_decay, rate));
    return finish_step(&writes, parameter, frit_sub(frit_mul(parameter, decay), change));
}

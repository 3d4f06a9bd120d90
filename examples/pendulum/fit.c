// Fits a pendulum's parameters to a noisy record of its swing, by descending the gradient of a
// simulation. Then it exports that gradient as C, and plots the fit.
#include "plot.h"

#include <frit/frit.h>
#include <stdio.h>

enum { STIFFNESS, FRICTION, RELEASE, PARAMETERS };
enum { STEPS = 1000, ITERATIONS = 400 };
static const double dt = 0.01; // seconds

// The angle after each step, for a pendulum that is let go at rest.
static frit_tensor simulate(frit_tensor parameters) {
    frit_tensor p[PARAMETERS], results[3];
    for (int i = 0; i < PARAMETERS; i++)
        p[i] = frit_select(parameters, 0, i);

    frit_scope body = frit_body_begin();
    frit_tensor angle = frit_body_input(p[RELEASE]);
    frit_tensor speed = frit_body_input(frit_zeros_like(p[RELEASE]));
    frit_tensor braking =
        frit_add(frit_mul(p[STIFFNESS], frit_sin(angle)), frit_mul(p[FRICTION], speed));
    speed = frit_sub(speed, frit_mul(braking, frit_scalar(dt)));
    angle = frit_add(angle, frit_mul(speed, frit_scalar(dt)));
    frit_scan(body, (frit_tensor[]){angle, speed, angle}, 3, STEPS, false, results);
    return results[2];
}

// From the parameters and a record to the mean squared error and its gradient.
static frit_status compile_gradient(frit_function **f) {
    frit_scope trace = frit_trace_begin();
    frit_named in[] = {{"parameters", frit_input(frit_zeros(FRIT_DIMS(PARAMETERS), FRIT_F64))},
                       {"observed", frit_input(frit_zeros(FRIT_DIMS(STEPS), FRIT_F64))}};
    frit_tensor errors = frit_sub(simulate(in[0].tensor), in[1].tensor);
    frit_named out[] = {{"misfit", frit_mean(frit_square(errors), FRIT_NO_DIMS, false)},
                        {"gradient", FRIT_UNDEFINED}};
    frit_grad(out[0].tensor, &in[0].tensor, 1, &out[1].tensor);
    frit_status status = frit_compile(in, 2, out, 2, f);
    frit_scope_end(trace);
    return status;
}

static frit_status fit(frit_function *f, frit_tensor parameters, frit_tensor observed) {
    frit_tensor mean = frit_zeros_like(parameters), square = frit_zeros_like(parameters);
    frit_adamw_options adam = frit_adamw_defaults();
    adam.beta2 = 0.9;
    adam.weight_decay = 0;
    frit_status status = FRIT_OK;
    for (int i = 0; i < ITERATIONS && status == FRIT_OK; i++) {
        frit_scope scope = frit_scope_begin();
        frit_tensor out[2];
        frit_call(f, (frit_tensor[]){parameters, observed}, 2, out, 2);
        frit_tensor rate = frit_scalar(0.05 * (ITERATIONS - i) / ITERATIONS);
        frit_adamw_(parameters, out[1], mean, square, frit_scalar_int(i + 1), rate, &adam);
        double misfit = 0;
        status = frit_item(out[0], &misfit);
        if (status == FRIT_OK && i % 100 == 0)
            printf("iteration %3d  misfit %.4f\n", i, misfit);
        frit_scope_end(scope);
    }
    return status;
}

// The record, and the swing before and after the fit.
static double curves[3][STEPS];

static frit_status run(const char *directory) {
    frit_manual_seed(1);
    frit_tensor truth = frit_from_data((double[]){9.8, 0.35, 2}, FRIT_DIMS(PARAMETERS), FRIT_F64);
    frit_tensor noise = frit_mul(frit_randn(FRIT_DIMS(STEPS), FRIT_F64), frit_scalar(0.1));
    frit_tensor observed = frit_add(simulate(truth), noise);
    double p[PARAMETERS] = {8, 0.8, 1.5};
    frit_tensor parameters = frit_from_data(p, FRIT_DIMS(PARAMETERS), FRIT_F64);
    frit_tensor guessed = simulate(parameters);

    frit_function *f = NULL;
    frit_status status = compile_gradient(&f);
    if (status == FRIT_OK)
        status = fit(f, parameters, observed);
    if (status == FRIT_OK)
        status = frit_export(f, "pendulum", directory, NULL);
    frit_function_free(f);
    if (status == FRIT_OK)
        status = frit_read(parameters, p, PARAMETERS, FRIT_F64);
    if (status != FRIT_OK)
        return status;
    printf("fitted: stiffness %.3f, friction %.3f, release %.3f (truly 9.8, 0.35, 2)\n",
           p[STIFFNESS], p[FRICTION], p[RELEASE]);
    frit_tensor all = frit_stack((frit_tensor[]){observed, guessed, simulate(parameters)}, 3, 0);
    return frit_read(all, curves, frit_numel(all), FRIT_F64);
}

int main(int argc, char **argv) {
    if (argc != 2) {
        fprintf(stderr, "usage: %s DIRECTORY\n", argv[0]);
        return 2;
    }
    frit_scope scope = frit_scope_begin();
    frit_status status = run(argv[1]);
    if (status != FRIT_OK)
        fprintf(stderr, "%s\n", frit_last_error());
    frit_scope_end(scope);
    if (status != FRIT_OK || !plot_fit(argv[1], curves[0], curves[1], curves[2], STEPS, dt))
        return 1;
    printf("wrote pendulum.h, pendulum.c and pendulum.svg in %s\n", argv[1]);
    return 0;
}

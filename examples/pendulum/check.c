// Uses the exported gradient without frit, and checks it against differences of the misfit.
#include "pendulum.h"

#include <math.h>
#include <stdio.h>

enum { PARAMETERS = 3, STEPS = 1000 };

static char workspace[PENDULUM_WORKSPACE_BYTES];
static double observed[STEPS];

// With parameter `moved` changed `by` that much. NaN if the call fails.
static double misfit_near(int moved, double by, double *gradient) {
    double parameters[PARAMETERS] = {9, 0.5, 1}, misfit;
    parameters[moved] += by;
    return pendulum(parameters, observed, &misfit, gradient, workspace) == 0 ? misfit : NAN;
}

int main(void) {
    for (int i = 0; i < STEPS; i++)
        observed[i] = exp(-0.002 * i) * cos(0.03 * i);
    int wrong = 0;
    for (int i = 0; i < PARAMETERS; i++) {
        double gradient[PARAMETERS] = {0}, h = 1e-6;
        double difference = (misfit_near(i, h, gradient) - misfit_near(i, -h, gradient)) / (2 * h);
        misfit_near(i, 0, gradient);
        printf("parameter %d: gradient %11.8f, by differences %11.8f\n", i, gradient[i],
               difference);
        wrong += !(fabs(gradient[i] - difference) < 1e-6 * fabs(difference));
    }
    return wrong > 0;
}

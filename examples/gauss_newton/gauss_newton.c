// Fits a damped oscillation to noisy samples by Gauss-Newton. With few parameters and many
// residuals, forward mode is the cheap way to the Jacobian: one batched jvp, seeded with the
// identity, gives all of it while computing the curve once.
#include <frit/frit.h>
#include <math.h>
#include <stdio.h>

enum { PARAMETERS = 4, SAMPLES = 10000, MOST_ITERATIONS = 30 };

// amplitude * exp(-decay * t) * cos(frequency * t + phase)
static frit_tensor curve(frit_tensor parameters, frit_tensor t) {
    frit_tensor p[PARAMETERS];
    frit_split(parameters, 1, 0, p, PARAMETERS);
    frit_tensor envelope = frit_mul(p[0], frit_exp(frit_neg(frit_mul(p[1], t))));
    return frit_mul(envelope, frit_cos(frit_add(frit_mul(p[2], t), p[3])));
}

// From the parameters to the two sides of the normal equations, and the mean squared residual.
static frit_status compile_equations(frit_tensor t, frit_tensor samples, frit_function **f) {
    frit_scope trace = frit_trace_begin();
    frit_tensor p = frit_input(frit_zeros(FRIT_DIMS(PARAMETERS), FRIT_F64));
    frit_tensor residuals = frit_sub(curve(p, t), samples);
    frit_tensor identity = frit_eye(PARAMETERS, PARAMETERS, FRIT_F64);
    frit_tensor columns; // [PARAMETERS, SAMPLES]: the Jacobian, transposed
    frit_jvp_batched(&residuals, 1, &p, 1, &identity, PARAMETERS, FRIT_JVP_PACKED, &columns);
    frit_named outputs[] = {{"matrix", frit_matmul(columns, frit_transpose(columns, 0, 1))},
                            {"vector", frit_matmul(columns, residuals)},
                            {"error", frit_mean(frit_square(residuals), FRIT_NO_DIMS, false)}};
    frit_status status = frit_compile(&(frit_named){"parameters", p}, 1, outputs, 3, f);
    frit_scope_end(trace);
    return status;
}

typedef struct equations {
    double matrix[PARAMETERS][PARAMETERS], vector[PARAMETERS], error;
} equations;

static frit_status evaluate(frit_function *f, const double *parameters, equations *e) {
    frit_scope scope = frit_scope_begin();
    frit_tensor p = frit_from_data(parameters, FRIT_DIMS(PARAMETERS), FRIT_F64);
    frit_tensor outputs[] = {
        frit_from_blob(e->matrix, FRIT_DIMS(PARAMETERS, PARAMETERS), FRIT_F64, NULL),
        frit_from_blob(e->vector, FRIT_DIMS(PARAMETERS), FRIT_F64, NULL),
        frit_from_blob(&e->error, FRIT_NO_DIMS, FRIT_F64, NULL)};
    frit_status status = frit_call_into(f, &p, 1, outputs, 3);
    frit_scope_end(scope);
    return status;
}

// Leaves the solution in `vector`. The matrix is positive definite, so no row needs exchanging.
static void solve(equations *e) {
    for (int pivot = 0; pivot < PARAMETERS; pivot++) {
        for (int row = 0; row < PARAMETERS; row++) {
            double factor = row == pivot ? 0 : e->matrix[row][pivot] / e->matrix[pivot][pivot];
            for (int column = 0; column < PARAMETERS; column++)
                e->matrix[row][column] -= factor * e->matrix[pivot][column];
            e->vector[row] -= factor * e->vector[pivot];
        }
    }
    for (int i = 0; i < PARAMETERS; i++)
        e->vector[i] /= e->matrix[i][i];
}

static frit_status fit(frit_function *f, double *p, bool *converged) {
    for (int iteration = 1; iteration <= MOST_ITERATIONS && !*converged; iteration++) {
        equations e;
        frit_status status = evaluate(f, p, &e);
        if (status != FRIT_OK)
            return status;
        printf("iteration %d  rms residual %.6f\n", iteration, sqrt(e.error));
        solve(&e);
        *converged = true;
        for (int i = 0; i < PARAMETERS; i++) {
            p[i] -= e.vector[i];
            *converged &= fabs(e.vector[i]) < 1e-9;
        }
    }
    return FRIT_OK;
}

int main(void) {
    frit_scope scope = frit_scope_begin();
    frit_set_device((frit_device){FRIT_CPU, -1}); // The equations are solved in host memory.
    frit_manual_seed(1);
    frit_tensor truth =
        frit_from_data((double[]){2.5, 0.4, 3, 0.5}, FRIT_DIMS(PARAMETERS), FRIT_F64);
    frit_tensor t = frit_linspace(0, 6, SAMPLES, FRIT_F64);
    frit_tensor noise = frit_mul(frit_randn_like(t), frit_scalar(0.05));
    frit_tensor samples = frit_add(curve(truth, t), noise);

    double p[PARAMETERS] = {1.5, 0.6, 2.9, 0.2};
    bool converged = false;
    frit_function *f = NULL;
    if (compile_equations(t, samples, &f) != FRIT_OK || fit(f, p, &converged) != FRIT_OK)
        fprintf(stderr, "%s\n", frit_last_error());
    else
        printf(
            "%s: amplitude %.4f, decay %.4f, frequency %.4f, phase %.4f (truly 2.5, 0.4, 3, 0.5)\n",
            converged ? "converged" : "gave up", p[0], p[1], p[2], p[3]);
    frit_function_free(f);
    frit_scope_end(scope);
    return !converged;
}

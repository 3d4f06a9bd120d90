// Times a scan beside the same loop in plain C, in alternating turns. The loop is the forward pass
// of the comparison's oscillator_fit: a pendulum by Runge-Kutta, and its mean squared misfit.
#include <frit/frit.h>
#include <math.h>
#include <omp.h>
#include <stdlib.h>

enum { STEPS = 20000, TURNS = 31 };
static const double dt = 0.01;

typedef struct state {
    double angle, speed;
} state;

static state plain_rates(const double *p, state s) {
    return (state){s.speed, -p[0] * sin(s.angle) - p[1] * s.speed + p[2]};
}

static state plain_moved(state s, double by, state rates) {
    return (state){s.angle + by * rates.angle, s.speed + by * rates.speed};
}

static double plain_misfit(const double *p, const double *observed) {
    state s = {0.5, 0.5};
    double total = 0;
    for (int i = 0; i < STEPS; i++) {
        state k1 = plain_rates(p, s);
        state k2 = plain_rates(p, plain_moved(s, dt / 2, k1));
        state k3 = plain_rates(p, plain_moved(s, dt / 2, k2));
        state k4 = plain_rates(p, plain_moved(s, dt, k3));
        s = plain_moved(s, dt / 6, plain_moved(plain_moved(plain_moved(k1, 2, k2), 2, k3), 1, k4));
        total += (s.angle - observed[i]) * (s.angle - observed[i]);
    }
    return total / STEPS;
}

static frit_tensor at(frit_tensor vector, int i) { return frit_select(vector, 0, i); }

static frit_tensor rates(frit_tensor p, frit_tensor s) {
    frit_tensor pull = frit_mul(frit_neg(at(p, 0)), frit_sin(at(s, 0)));
    frit_tensor force = frit_add(frit_sub(pull, frit_mul(at(p, 1), at(s, 1))), at(p, 2));
    return frit_stack((frit_tensor[]){at(s, 1), force}, 2, 0);
}

static frit_tensor moved(frit_tensor s, double by, frit_tensor k) {
    return frit_add(s, frit_mul(frit_scalar(by), k));
}

static frit_tensor misfit(frit_tensor p, frit_tensor observed) {
    frit_scope body = frit_body_begin();
    frit_tensor s = frit_body_input(frit_full(FRIT_DIMS(2), 0.5, FRIT_F64));
    frit_tensor k1 = rates(p, s);
    frit_tensor k2 = rates(p, moved(s, dt / 2, k1));
    frit_tensor k3 = rates(p, moved(s, dt / 2, k2));
    frit_tensor k4 = rates(p, moved(s, dt, k3));
    s = moved(s, dt / 6, frit_add(moved(moved(k1, 2, k2), 2, k3), k4));
    frit_tensor error = frit_square(frit_sub(at(s, 0), frit_body_row(observed))), results[2];
    frit_scan(body, (frit_tensor[]){s, error}, 2, STEPS, false, results);
    return frit_mean(results[1], FRIT_NO_DIMS, false);
}

static frit_status compile_misfit(const frit_tensor *examples, frit_function **f) {
    frit_scope trace = frit_trace_begin();
    frit_named in[] = {{"p", frit_input(examples[0])}, {"observed", frit_input(examples[1])}};
    frit_named out = {"misfit", misfit(in[0].tensor, in[1].tensor)};
    frit_status status = frit_compile(in, 2, &out, 1, f);
    frit_scope_end(trace);
    return status;
}

static int by_size(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static double median(double *seconds) {
    qsort(seconds, TURNS, sizeof *seconds, by_size);
    return seconds[TURNS / 2];
}

// Returns what went wrong, or NULL.
static const char *race(frit_function *f, const frit_tensor *in) {
    const double *p = frit_const_data_ptr(in[0]), *observed = frit_const_data_ptr(in[1]);
    double scanned = 0, scan_seconds[TURNS], plain_seconds[TURNS];
    frit_tensor out = frit_from_blob(&scanned, FRIT_NO_DIMS, FRIT_F64, NULL);
    for (int turn = 0; turn < TURNS; turn++) {
        double start = omp_get_wtime();
        if (frit_call_into(f, in, 2, &out, 1) != FRIT_OK)
            return frit_last_error();
        double middle = omp_get_wtime();
        if (!(fabs(plain_misfit(p, observed) - scanned) < 1e-10))
            return "the scan and the plain loop disagree";
        plain_seconds[turn] = omp_get_wtime() - middle;
        scan_seconds[turn] = middle - start;
    }
    double scan = median(scan_seconds), plain = median(plain_seconds);
    printf("scan %.3f ms, plain C %.3f ms, ratio %.2f\n", scan * 1e3, plain * 1e3, scan / plain);
    return NULL;
}

int main(void) {
    frit_scope scope = frit_scope_begin();
    frit_set_device((frit_device){FRIT_CPU, -1});
    frit_set_compile_policy("always");
    frit_tensor in[] = {frit_from_data((double[]){9.8, 0.1, 0.2}, FRIT_DIMS(3), FRIT_F64),
                        frit_randn(FRIT_DIMS(STEPS), FRIT_F64)};
    frit_function *f = NULL;
    bool ready = frit_realize_all(in, 2) == FRIT_OK && compile_misfit(in, &f) == FRIT_OK;
    const char *problem = ready ? race(f, in) : frit_last_error();
    if (problem)
        fprintf(stderr, "%s\n", problem);
    frit_function_free(f);
    frit_scope_end(scope);
    return problem != NULL;
}

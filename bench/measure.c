// The contenders take turns, so that whatever else slows the machine slows them alike, and each is
// reported by its median.
#include "measure.h"

#include "machine.h"

#include <math.h>
#include <stdlib.h>

enum { FEWEST_ROUNDS = 5, MOST_ROUNDS = 501, PROFILED_CALLS = 10, LEAST_STREAM_BYTES = 1 << 20 };
static const double SHORTEST_SAMPLE = 5e-4;      // seconds; quicker calls are timed in bunches
static const double TOLERANCE[] = {2e-4, 1e-11}; // for f32 and f64

typedef struct race {
    const workload *workload;
    frit_tensor inputs[WORKLOAD_TENSORS], outputs[WORKLOAD_TENSORS];
    int argument_count;
    frit_function *function;
    stream *stream;
    bool entered[CONTENDERS];
} race;

static frit_status record_and_realize(const workload *w, const frit_tensor *inputs, bool eager,
                                      frit_tensor *outputs) {
    frit_set_eager(eager);
    workload_record(w, inputs, outputs);
    frit_status status = frit_realize_all(outputs, w->output_count);
    frit_set_eager(false);
    return status;
}

static frit_status call(race *r, contender who) {
    const workload *w = r->workload;
    if (who == COMPILED)
        return frit_call_into(r->function, r->inputs, r->argument_count, r->outputs,
                              w->output_count);
    if (who == STREAM) {
        stream_run(r->stream);
        return FRIT_OK;
    }
    frit_scope scope = frit_scope_begin();
    frit_tensor outputs[WORKLOAD_TENSORS];
    frit_status status = record_and_realize(w, r->inputs, who == EAGER, outputs);
    frit_scope_end(scope);
    return status;
}

// The seconds that one of `calls` calls takes, or NaN if one fails.
static double time_calls(race *r, contender who, int calls) {
    bool on_gpu = frit_get_device().type == FRIT_CUDA;
    double start = seconds_now();
    for (int i = 0; i < calls; i++)
        if (call(r, who) != FRIT_OK)
            return NAN;
    if (on_gpu && frit_cuda_synchronize(-1) != FRIT_OK)
        return NAN;
    return (seconds_now() - start) / calls;
}

static double worst_error(const workload *w, const frit_tensor *actual, const frit_tensor *exact) {
    double error = 0;
    for (int i = 0; i < w->output_count; i++)
        error = fmax(error, workload_error(actual[i], exact[i]));
    return error;
}

// Compares every contender with the same formula on the same numbers, run eagerly in f64.
static frit_status check(race *r, double *error) {
    frit_scope scope = frit_scope_begin();
    workload wide = *r->workload;
    wide.f64 = true;
    frit_tensor inputs[WORKLOAD_TENSORS], exact[WORKLOAD_TENSORS], actual[WORKLOAD_TENSORS];
    workload_inputs(&wide, WORKLOAD_FULL, inputs);
    frit_status status = record_and_realize(&wide, inputs, true, exact);
    *error = status == FRIT_OK ? worst_error(&wide, r->outputs, exact) : 0;
    for (contender who = FUSED; who <= EAGER && status == FRIT_OK; who++) {
        status = record_and_realize(r->workload, r->inputs, who == EAGER, actual);
        *error = fmax(*error, status == FRIT_OK ? worst_error(&wide, actual, exact) : 0);
    }
    frit_scope_end(scope);
    return status;
}

static int64_t bytes_of(const frit_tensor *tensors, int count) {
    int64_t bytes = 0;
    for (int i = 0; i < count; i++) {
        if (frit_layout_of(tensors[i]) == FRIT_STRIDED)
            bytes += frit_numel(tensors[i]) * frit_element_size(tensors[i]);
        else
            bytes += frit_nnz(tensors[i]) * (frit_element_size(tensors[i]) + (int)sizeof(int64_t));
    }
    return bytes;
}

static frit_status prepare(race *r, const measure_options *options, measurement *m) {
    const workload *w = r->workload;
    int count = workload_inputs(w, WORKLOAD_FULL, r->inputs);
    r->argument_count = workload_arguments(w);
    frit_reset_counters();
    double start = seconds_now();
    frit_status status =
        options->only_compiled ? workload_compile(w, r->inputs, &r->function) : call(r, FUSED);
    m->first_call = seconds_now() - start;
    m->compiles = frit_counter_value(FRIT_COUNTER_COMPILES);
    if (status == FRIT_OK && !r->function)
        status = workload_compile(w, r->inputs, &r->function);
    if (status == FRIT_OK)
        status = frit_call(r->function, r->inputs, r->argument_count, r->outputs, w->output_count);
    if (status != FRIT_OK)
        return status;
    m->bytes = bytes_of(r->inputs, count) + bytes_of(r->outputs, w->output_count);
    if (!w->flops && m->bytes >= LEAST_STREAM_BYTES && frit_get_device().type == FRIT_CPU)
        r->stream = stream_new((size_t)m->bytes, frit_get_num_threads());
    r->entered[FUSED] = r->entered[EAGER] = !options->only_compiled;
    r->entered[COMPILED] = true;
    r->entered[STREAM] = r->stream != NULL;
    return options->only_compiled ? FRIT_OK : check(r, &m->error);
}

static int compare_seconds(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static bool take_turns(race *r, double seconds, measurement *m) {
    static double samples[CONTENDERS][MOST_ROUNDS];
    int calls[CONTENDERS] = {0};
    for (contender who = 0; who < CONTENDERS; who++) {
        if (!r->entered[who])
            continue;
        frit_reset_counters();
        time_calls(r, who, 1);
        m->kernels[who] = frit_counter_value(FRIT_COUNTER_KERNELS);
        double estimate = time_calls(r, who, 2);
        if (isnan(estimate))
            return false;
        calls[who] = (int)ceil(SHORTEST_SAMPLE / fmax(estimate, 1e-8));
    }
    int rounds = 0;
    for (double end = seconds_now() + seconds;
         rounds < FEWEST_ROUNDS || (rounds < MOST_ROUNDS && seconds_now() < end); rounds++) {
        // Who follows whom decides what is still in the caches, so the order changes.
        for (int turn = 0; turn < CONTENDERS; turn++) {
            contender who =
                (contender)(rounds % 2 ? turn : CONTENDERS - 1 - turn) ^ (rounds / 2 % 2);
            samples[who][rounds] = calls[who] ? time_calls(r, who, calls[who]) : 0;
            if (isnan(samples[who][rounds]))
                return false;
        }
    }
    for (contender who = 0; who < CONTENDERS; who++) {
        qsort(samples[who], (size_t)rounds, sizeof(double), compare_seconds);
        m->seconds[who] = samples[who][rounds / 2];
    }
    return true;
}

static void print_profile(race *r) {
    frit_profile_start();
    time_calls(r, COMPILED, PROFILED_CALLS);
    frit_profile_stop();
    char *table = NULL;
    frit_profile_table(&table);
    printf("%s:\n%s\n", r->workload->name, table ? table : frit_last_error());
    free(table);
}

const char *measure(const workload *w, const measure_options *options, measurement *result) {
    frit_scope scope = frit_scope_begin();
    race r = {.workload = w};
    *result = (measurement){0};
    const char *problem = NULL;
    if (prepare(&r, options, result) != FRIT_OK)
        problem = frit_last_error();
    else if (result->error > TOLERANCE[w->f64])
        problem = "its results differ from those of eager f64";
    else if (!take_turns(&r, options->seconds, result))
        problem = frit_last_error();
    else if (options->profile)
        print_profile(&r);
    frit_function_free(r.function);
    stream_free(r.stream);
    frit_scope_end(scope);
    return problem;
}

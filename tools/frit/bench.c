// frit bench. Eager runs each operation as it is recorded, so the ratio shows what fusing and
// planning the whole model gain.
#include "inputs.h"
#include "report.h"

#include <stdlib.h>

enum { LEAST_CALLS = 3, MOST_CALLS = 1 << 20 };

static double time_call(frit_onnx *model, const frit_tensor *inputs) {
    frit_scope scope = frit_scope_begin();
    double start = seconds_now();
    free(model_apply(model, inputs, NULL));
    if (frit_get_device().type == FRIT_CUDA)
        require(frit_cuda_synchronize(frit_get_device().index));
    double seconds = seconds_now() - start;
    require(frit_scope_end(scope));
    return seconds;
}

static int ascending(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

// Prints a row of the table, and returns the median.
static double measure(const request *r, frit_onnx *model, const frit_tensor *inputs, bool eager) {
    progress(eager ? "Timing it eager" : "Timing it fused");
    frit_set_eager(eager);
    time_call(model, inputs);
    frit_reset_counters();
    double *times = allocate(MOST_CALLS, sizeof *times), end = seconds_now() + r->seconds;
    int calls = 0;
    while (calls < LEAST_CALLS || (calls < MOST_CALLS && seconds_now() < end))
        times[calls++] = time_call(model, inputs);
    qsort(times, (size_t)calls, sizeof *times, ascending);
    printf("  %-6s %10.3f %10.3f %8d %8lld   %s\n", eager ? "eager" : "fused",
           times[calls / 2] * 1e3, times[0] * 1e3, calls,
           (long long)frit_counter_value(FRIT_COUNTER_KERNELS) / calls,
           byte_count(frit_counter_value(FRIT_COUNTER_PEAK_BYTES)));
    fflush(stdout);
    return times[calls / 2];
}

void command_bench(const request *r, frit_onnx *model) {
    frit_tensor *inputs = inputs_read(r, model);
    inputs_make_up(r, model, inputs);
    puts("Inputs");
    inputs_print(model, inputs);
    printf("\nThe first call took %.3f s. Threads: %d.\n\n", time_call(model, inputs),
           frit_get_num_threads());
    require(frit_set_compile_policy("always")); // No kernel that is timed is still interpreted.
    printf("  %-6s %10s %10s %8s %8s   %s\n", "", "median ms", "least ms", "calls", "kernels",
           "peak memory");
    double fused = measure(r, model, inputs, false);
    frit_profile_start();
    time_call(model, inputs);
    frit_profile_stop();
    double eager = measure(r, model, inputs, true);
    char *table;
    require(frit_profile_table(&table));
    printf("\nFused is %.2f times as fast as eager. One fused call:\n\n%s", eager / fused, table);
    if (r->trace)
        require(frit_profile_save(r->trace));
}

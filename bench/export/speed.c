// Times each workload's export beside its compiled function.
#include "loaded.h"
#include "workloads.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef struct race {
    const workload *w;
    frit_function *function;
    frit_tensor in[WORKLOAD_TENSORS], out[WORKLOAD_TENSORS];
    int input_count;
    exported_function *exported;
    void *arrays[2 * WORKLOAD_TENSORS];
} race;

static void call(void *context, int exported) {
    race *r = context;
    if (exported)
        r->exported(NULL, r->arrays);
    else
        frit_call_into(r->function, r->in, r->input_count, r->out, r->w->output_count);
}

// Returns what went wrong, or NULL.
static const char *prepare(race *r) {
    const workload *w = r->w;
    frit_tensor expected[WORKLOAD_TENSORS];
    r->input_count = workload_inputs(w, WORKLOAD_FULL, r->in);
    if (workload_compile(w, r->in, &r->function) ||
        frit_call(r->function, r->in, r->input_count, expected, w->output_count))
        return frit_last_error();
    const char *problem =
        load_export(r->function, 0, r->input_count + w->output_count, &r->exported);
    if (problem)
        return problem;
    for (int i = 0; i < r->input_count; i++)
        r->arrays[i] = (void *)frit_const_data_ptr(r->in[i]);
    for (int i = 0; i < w->output_count; i++) {
        r->out[i] = frit_zeros_like(expected[i]);
        r->arrays[r->input_count + i] = frit_data_ptr(r->out[i]);
    }
    r->exported(NULL, r->arrays);
    for (int i = 0; i < w->output_count; i++)
        if (workload_error(r->out[i], expected[i]) > 0)
            return "its export gives other results";
    return NULL;
}

static void report(race *r) {
    double seconds[2];
    time_sides(call, r, seconds);
    double compiled = seconds[0], exported = seconds[1];
    printf("%-20s %12.5f %12.5f %8.2f\n", r->w->name, compiled * 1e3, exported * 1e3,
           exported / compiled);
}

int main(int argc, char **argv) {
    char folder[] = P_tmpdir "/frit-export-XXXXXX";
    if (argc > 2 || !mkdtemp(folder) || chdir(folder) != 0) {
        fprintf(stderr, "usage: %s [PART OF A WORKLOAD'S NAME]\n", argv[0]);
        return 2;
    }
    frit_set_compile_policy("always");
    int failures = 0;
    printf("%-20s %12s %12s %8s\n", "workload", "compiled ms", "exported ms", "ratio");
    for (const workload *w = workloads; w < workloads + STANDARD_WORKLOADS; w++) {
        if (argc == 2 && !strstr(w->name, argv[1]))
            continue;
        frit_scope scope = frit_scope_begin();
        race r = {.w = w};
        const char *problem = prepare(&r);
        if (problem)
            fprintf(stderr, "%s: %s\n", w->name, problem);
        else
            report(&r);
        failures += problem != NULL;
        frit_function_free(r.function);
        frit_scope_end(scope);
    }
    rmdir(folder);
    return failures > 0;
}

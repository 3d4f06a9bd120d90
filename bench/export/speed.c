// Times each workload's export beside its compiled function, in alternating turns. The export is
// built for this processor with `cc -O2 -fopenmp`, and loaded into this process, so that both use
// one team of threads and the same arrays.
#define _GNU_SOURCE
#include "workloads.h"

#include <dlfcn.h>
#include <omp.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { TURNS = 15 };
static const double least_turn = 2e-3; // seconds

typedef struct race {
    const workload *w;
    frit_function *function;
    frit_tensor in[WORKLOAD_TENSORS], out[WORKLOAD_TENSORS];
    int input_count;
    void (*exported)(void **arrays);
    void *arrays[2 * WORKLOAD_TENSORS];
} race;

// Adds a function that takes the entry point's arrays as a list, and builds both.
static bool build_export(race *r) {
    FILE *file = fopen("f.c", "a");
    if (!file)
        return false;
    fputs("void run(void **a) {\n    static char workspace[F_WORKSPACE_BYTES];\n    f(", file);
    for (int i = 0; i < r->input_count + r->w->output_count; i++)
        fprintf(file, "a[%d], ", i);
    fputs("workspace);\n}\n", file);
    char path[64];
    snprintf(path, sizeof path, "./%s.so", r->w->name);
    bool built =
        fclose(file) == 0 &&
        system("cc -std=c11 -O2 -fopenmp -fPIC -fno-semantic-interposition -shared f.c -o f.so") ==
            0 &&
        rename("f.so", path) == 0;
    void *library = built ? dlopen(path, RTLD_NOW) : NULL;
    unlink(path);
    unlink("f.c");
    unlink("f.h");
    *(void **)&r->exported = library ? dlsym(library, "run") : NULL;
    return r->exported != NULL;
}

static double time_calls(race *r, bool exported, int calls) {
    double start = omp_get_wtime();
    for (int i = 0; i < calls; i++) {
        if (exported)
            r->exported(r->arrays);
        else
            frit_call_into(r->function, r->in, r->input_count, r->out, r->w->output_count);
    }
    return (omp_get_wtime() - start) / calls;
}

static int by_size(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

// Returns what went wrong, or NULL.
static const char *prepare(race *r) {
    const workload *w = r->w;
    frit_tensor expected[WORKLOAD_TENSORS];
    r->input_count = workload_inputs(w, WORKLOAD_FULL, r->in);
    frit_export_options options = {.target = "native", .threads = frit_get_num_threads()};
    if (workload_compile(w, r->in, &r->function) ||
        frit_call(r->function, r->in, r->input_count, expected, w->output_count) ||
        frit_export(r->function, "f", ".", &options))
        return frit_last_error();
    if (!build_export(r))
        return "its export did not build";
    for (int i = 0; i < r->input_count; i++)
        r->arrays[i] = (void *)frit_const_data_ptr(r->in[i]);
    for (int i = 0; i < w->output_count; i++) {
        r->out[i] = frit_zeros_like(expected[i]);
        r->arrays[r->input_count + i] = frit_data_ptr(r->out[i]);
    }
    r->exported(r->arrays);
    for (int i = 0; i < w->output_count; i++)
        if (workload_error(r->out[i], expected[i]) > 0)
            return "its export gives other results";
    return NULL;
}

static void report(race *r) {
    double seconds[2][TURNS];
    int calls = 1 + (int)(least_turn / time_calls(r, false, 3));
    for (int turn = 0; turn < 2 * TURNS; turn++)
        seconds[turn % 2][turn / 2] = time_calls(r, turn % 2, calls);
    for (int side = 0; side < 2; side++)
        qsort(seconds[side], TURNS, sizeof(double), by_size);
    double compiled = seconds[0][TURNS / 2], exported = seconds[1][TURNS / 2];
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

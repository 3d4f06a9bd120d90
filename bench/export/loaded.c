// Each export gets a function that unpacks the lists, and a library with a name of its own.
#include "loaded.h"

#include <dlfcn.h>
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { TURNS = 15 };
static const double least_turn = 2e-3; // seconds

static bool add_caller(int size_count, int array_count) {
    FILE *file = fopen("f.c", "a");
    if (!file)
        return false;
    fputs("int run(const int64_t *sizes, void **arrays) {\n"
          "    static char workspace[F_WORKSPACE_BYTES];\n    return f(",
          file);
    for (int i = 0; i < size_count; i++)
        fprintf(file, "sizes[%d], ", i);
    for (int i = 0; i < array_count; i++)
        fprintf(file, "arrays[%d], ", i);
    fputs("workspace);\n}\n", file);
    return fclose(file) == 0;
}

const char *load_export(const frit_function *function, int size_count, int array_count,
                        exported_function **result) {
    static int loaded;
    frit_export_options options = {.target = "native", .threads = frit_get_num_threads()};
    if (frit_export(function, "f", ".", &options))
        return frit_last_error();
    char path[32];
    snprintf(path, sizeof path, "./%d.so", loaded++);
    bool built =
        add_caller(size_count, array_count) &&
        system("cc -std=c11 -O2 -fopenmp -fPIC -fno-semantic-interposition -shared f.c -o f.so") ==
            0 &&
        rename("f.so", path) == 0;
    void *library = built ? dlopen(path, RTLD_NOW) : NULL;
    unlink(path);
    unlink("f.c");
    unlink("f.h");
    *(void **)result = library ? dlsym(library, "run") : NULL;
    return *result ? NULL : "its export did not build";
}

static double time_calls(void (*call)(void *, int), void *context, int side, int calls) {
    double start = omp_get_wtime();
    for (int i = 0; i < calls; i++)
        call(context, side);
    return (omp_get_wtime() - start) / calls;
}

static int by_size(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

void time_sides(void (*call)(void *context, int side), void *context, double seconds[2]) {
    double turns[2][TURNS];
    int calls = 1 + (int)(least_turn / time_calls(call, context, 0, 3));
    for (int turn = 0; turn < 2 * TURNS; turn++)
        turns[turn % 2][turn / 2] = time_calls(call, context, turn % 2, calls);
    for (int side = 0; side < 2; side++) {
        qsort(turns[side], TURNS, sizeof(double), by_size);
        seconds[side] = turns[side][TURNS / 2];
    }
}

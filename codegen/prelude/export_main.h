#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { FRIT_MOST_AXES = 12 };

typedef struct frit_array {
    const char *name;
    const char *dtype; // as NumPy spells it
    int rank;
    int64_t shape[FRIT_MOST_AXES];
    void *data;
} frit_array;

// These three are written for each function, at the end of this file. Arrays list the inputs and
// then the outputs.
static void frit_sizes_of(const frit_array *frit_arrays, int64_t *frit_sizes);
static void frit_describe(const int64_t *frit_sizes, frit_array *frit_arrays);
static int frit_run(const int64_t *frit_sizes, const frit_array *frit_arrays, void *frit_weights,
                    uint64_t *frit_random, void *frit_workspace);

static void frit_require(int holds, const char *subject, const char *problem) {
    if (holds)
        return;
    fprintf(stderr, "%s: %s\n", subject, problem);
    exit(1);
}

static size_t frit_count(const frit_array *a) {
    size_t count = 1;
    for (int i = 0; i < a->rank; i++)
        count *= (size_t)a->shape[i];
    return count;
}

static size_t frit_bytes(const frit_array *a) { return frit_count(a) * (a->dtype[2] - '0'); }

static void *frit_allocate(size_t bytes) {
    void *memory = aligned_alloc(64, bytes / 64 * 64 + 64);
    frit_require(memory != NULL, FRIT_NAME, "there is not enough memory");
    return memory;
}

static FILE *frit_open(const char *path, const char *mode) {
    FILE *file = fopen(path, mode);
    if (!file) {
        perror(path);
        exit(1);
    }
    return file;
}

static void *frit_take(FILE *file, const char *path, size_t bytes) {
    void *data = frit_allocate(bytes);
    frit_require(fread(data, 1, bytes, file) == bytes, path, "the file is too short");
    return data;
}

static const char *frit_beside(const char *folder, const char *name) {
    static char path[4096];
    int length = snprintf(path, sizeof path, "%s/%s", folder, name);
    frit_require(length < (int)sizeof path, folder, "the path is too long");
    return path;
}

// Reads the shape in a .npy file, and leaves the file at its elements.
static FILE *frit_open_npy(const char *path, frit_array *a) {
    FILE *file = frit_open(path, "rb");
    unsigned char start[12] = {0};
    frit_require(fread(start, 1, 10, file) == 10 && !memcmp(start, "\x93NUMPY", 6) &&
                     (start[6] == 1 || fread(start + 10, 1, 2, file) == 2) && !start[10] &&
                     !start[11],
                 path, "this is not a .npy file");
    size_t length = start[8] + 256 * start[9];
    char *header = frit_take(file, path, length);
    header[length] = 0;
    if (!strstr(header, a->dtype) || !strstr(header, "False")) {
        fprintf(stderr, "%s: %s must have the dtype '%s', in C order\n", path, a->name, a->dtype);
        exit(1);
    }
    char *at = strchr(header, '('), *end;
    for (int i = 0; at && i < a->rank; i++) {
        a->shape[i] = strtoll(at + 1, &end, 10);
        at = end > at + 1 && a->shape[i] >= 0 ? end + strspn(end, "L") : NULL;
    }
    frit_require(at && at[strspn(at, "(, ")] == ')', path, "it has the wrong number of axes");
    free(header);
    return file;
}

static void frit_save_npy(const char *path, const frit_array *a) {
    char header[512];
    int length = snprintf(header, sizeof header,
                          "{'descr': '%s', 'fortran_order': False, 'shape': (", a->dtype);
    for (int i = 0; i < a->rank; i++)
        length += snprintf(header + length, 32, "%lld,", (long long)a->shape[i]);
    int padded = (length + 13 + 63) / 64 * 64 - 10;
    FILE *file = frit_open(path, "wb");
    fprintf(file, "\x93NUMPY\x01%c%c%c%s%-*s\n", 0, padded % 256, padded / 256, header,
            padded - length - 1, ")}");
    size_t written = fwrite(a->data, 1, frit_bytes(a), file);
    frit_require(!fclose(file) && written == frit_bytes(a), path, "the file cannot be written");
}

static double frit_real(const frit_array *a, const void *data, size_t i) {
    if (a->dtype[2] != '2')
        return a->dtype[2] == '4' ? ((const float *)data)[i] : ((const double *)data)[i];
    int bits = ((const uint16_t *)data)[i], exponent = bits >> 10 & 31, fraction = bits & 1023;
    double size = exponent == 31 ? (fraction ? NAN : INFINITY)
                  : exponent     ? ldexp(1024 + fraction, exponent - 25)
                                 : ldexp(fraction, -24);
    return bits >> 15 ? -size : size;
}

// Other processors sum in other orders, so floats need only agree relative to their norm.
static int frit_agrees(const frit_array *a, const void *expected) {
    if (a->dtype[1] != 'f') {
        int same = !memcmp(a->data, expected, frit_bytes(a));
        printf("%s: %s\n", a->name, same ? "equal" : "differs");
        return same;
    }
    double distance = 0, norm = 0;
    for (size_t i = 0; i < frit_count(a); i++) {
        double x = frit_real(a, a->data, i), y = frit_real(a, expected, i);
        distance += x == y || (isnan(x) && isnan(y)) ? 0 : (x - y) * (x - y);
        norm += isfinite(y) ? y * y : 0;
    }
    double error = distance == 0 ? 0 : sqrt(distance / norm);
    printf("%s: relative error %.2g\n", a->name, error);
    return error <= (a->dtype[2] == '2' ? 2e-2 : a->dtype[2] == '4' ? 1e-3 : 1e-9);
}

static void frit_call(const char *folder, const int64_t *sizes, frit_array *arrays,
                      uint64_t *random) {
    void *weights = NULL, *workspace = frit_allocate(FRIT_WORKSPACE_BYTES);
#ifdef FRIT_WEIGHTS_BYTES
    const char *path = frit_beside(folder, FRIT_NAME ".weights");
    FILE *file = frit_open(path, "rb");
    weights = frit_take(file, path, FRIT_WEIGHTS_BYTES);
    fclose(file);
    frit_require(!FRIT_CHECK_WEIGHTS(weights, FRIT_WEIGHTS_BYTES), path,
                 "the file is damaged, or belongs to other code");
#else
    (void)folder;
#endif
    for (int i = FRIT_INPUTS; i < FRIT_ARRAYS; i++)
        arrays[i].data = frit_allocate(frit_bytes(&arrays[i]));
    struct timespec start, end;
    timespec_get(&start, TIME_UTC);
    int status = frit_run(sizes, arrays, weights, random, workspace);
    timespec_get(&end, TIME_UTC);
    if (status) {
        fprintf(stderr, "%s returned %d: its header says what that means\n", FRIT_NAME, status);
        exit(1);
    }
    printf("The call took %.3f ms.\n",
           (end.tv_sec - start.tv_sec) * 1e3 + (end.tv_nsec - start.tv_nsec) * 1e-6);
    free(workspace);
    free(weights);
}

// NAME.check holds the two words of `random`, then the inputs, then the outputs that frit computed.
static int frit_self_check(const char *folder, frit_array *arrays) {
    const char *name = FRIT_NAME ".check";
    FILE *file = frit_open(frit_beside(folder, name), "rb");
    uint64_t *random = frit_take(file, name, 2 * sizeof *random);
    for (int i = 0; i < FRIT_INPUTS; i++)
        arrays[i].data = frit_take(file, name, frit_bytes(&arrays[i]));
    frit_call(folder, frit_stored_sizes, arrays, random);
    int passed = 1;
    for (int i = FRIT_INPUTS; i < FRIT_ARRAYS; i++) {
        void *expected = frit_take(file, name, frit_bytes(&arrays[i]));
        passed &= frit_agrees(&arrays[i], expected);
        free(expected);
    }
    puts(passed ? "The self-check passed." : "The self-check FAILED.");
    free(random);
    fclose(file);
    return !passed;
}

static void frit_run_on_files(const char *folder, frit_array *arrays, char **paths) {
    FILE *files[FRIT_ARRAYS];
    frit_array found[FRIT_ARRAYS];
    memcpy(found, arrays, sizeof found);
    for (int i = 0; i < FRIT_INPUTS; i++)
        files[i] = frit_open_npy(paths[i], &found[i]);
    int64_t sizes[sizeof frit_stored_sizes / sizeof *frit_stored_sizes];
    frit_sizes_of(found, sizes);
    frit_describe(sizes, arrays);
    for (int i = 0; i < FRIT_INPUTS; i++) {
        frit_require(!memcmp(found[i].shape, arrays[i].shape, sizeof found[i].shape), paths[i],
                     "its shape is not the one in " FRIT_NAME ".h");
        arrays[i].data = frit_take(files[i], paths[i], frit_bytes(&arrays[i]));
        fclose(files[i]);
    }
    frit_call(folder, sizes, arrays, (uint64_t[]){(uint64_t)time(NULL), 0});
    for (int i = FRIT_INPUTS; i < FRIT_ARRAYS; i++)
        frit_save_npy(paths[i], &arrays[i]);
}

int main(int argc, char **argv) {
    static frit_array arrays[FRIT_ARRAYS];
    frit_describe(frit_stored_sizes, arrays);
    int first = argc > 2 && !strcmp(argv[1], "-d") ? 3 : 1;
    const char *folder = first == 3 ? argv[2] : ".";
    if (argc == first)
        return frit_self_check(folder, arrays);
    if (argc - first == FRIT_ARRAYS && argv[first][0] != '-') {
        frit_run_on_files(folder, arrays, argv + first);
        return 0;
    }
    fprintf(stderr, "usage: %s [-d FOLDER] [", argv[0]);
    for (int i = 0; i < FRIT_ARRAYS; i++)
        fprintf(stderr, "%s%s.npy", i ? " " : "", arrays[i].name);
    fprintf(stderr,
            "]\nIt reads the inputs and writes the outputs, or with no files checks itself.\n"
            "FOLDER has the export's data files, and is the current one by default.\n");
    return 2;
}

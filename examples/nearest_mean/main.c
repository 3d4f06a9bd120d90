// Classifies Fashion-MNIST by the nearest class mean, written as plain broadcast expressions.
//
// Read literally, the distances need a 10000 x 10 x 784 array of differences. Eager mode stores
// it, and then its square. Fused, neither ever exists.
#include "fashion_mnist.h"

#include <stdio.h>
#include <time.h>

// [classes, pixels]
static frit_tensor class_means(fashion_set train) {
    frit_tensor classes = frit_unsqueeze(frit_arange(0, FASHION_CLASSES, 1, FRIT_I64), 1);
    frit_tensor members = frit_cast(frit_eq(classes, train.labels), FRIT_F32);
    frit_tensor sums = frit_matmul(members, frit_cast(train.images, FRIT_F32));
    return frit_div(sums, frit_sum(members, FRIT_DIMS(1), true));
}

static frit_tensor count_correct(fashion_set test, frit_tensor means) {
    frit_tensor differences = frit_sub(frit_unsqueeze(test.images, 1), means);
    frit_tensor distances = frit_sum(frit_square(differences), FRIT_DIMS(2), false);
    frit_tensor guesses = frit_argmin(distances, FRIT_DIMS(1), false);
    return frit_sum(frit_eq(guesses, test.labels), FRIT_NO_DIMS, false);
}

static double seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

static frit_status classify(fashion_set train, fashion_set test, int64_t *correct) {
    frit_scope scope = frit_scope_begin();
    frit_status status = frit_item_int(count_correct(test, class_means(train)), correct);
    frit_scope_end(scope);
    return status;
}

// Runs twice: the first run also compiles its kernels, unless they are in the cache.
static bool report(fashion_set train, fashion_set test, bool eager) {
    frit_set_eager(eager);
    int64_t correct = 0;
    double elapsed[2];
    int64_t held = frit_counter_value(FRIT_COUNTER_LIVE_BYTES);
    for (int run = 0; run < 2; run++) {
        frit_reset_counters();
        double start = seconds();
        if (classify(train, test, &correct) != FRIT_OK) {
            fprintf(stderr, "%s\n", frit_last_error());
            return false;
        }
        elapsed[run] = seconds() - start;
    }
    printf("%s: %lld of %lld right in %.0f ms (first run %.0f ms), %lld kernels, %.1f MB of "
           "intermediates\n",
           eager ? "eager" : "fused", (long long)correct, (long long)frit_numel(test.labels),
           1e3 * elapsed[1], 1e3 * elapsed[0], (long long)frit_counter_value(FRIT_COUNTER_KERNELS),
           (double)(frit_counter_value(FRIT_COUNTER_PEAK_BYTES) - held) / 1e6);
    return true;
}

int main(int argc, char **argv) {
    if (argc > 2 || (argc == 2 && argv[1][0] == '-')) {
        fprintf(stderr, "usage: %s [DIRECTORY]\nThe default is " FASHION_DIRECTORY ".\n", argv[0]);
        return 2;
    }
    const char *directory = argc > 1 ? argv[1] : FASHION_DIRECTORY;
    frit_scope scope = frit_scope_begin();
    fashion_set train, test;
    bool done = fashion_load(directory, "train", &train) &&
                fashion_load(directory, "t10k", &test) && report(train, test, false) &&
                report(train, test, true);
    frit_scope_end(scope);
    return !done;
}

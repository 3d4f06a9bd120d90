// A classifier that needs nothing of frit: the exported network, its weights file, and static
// memory. It reads Fashion-MNIST pictures in IDX format from standard input, and names each one or,
// given their labels, counts how many it gets right.
#include "fashion.h"

#include <stdio.h>
#include <string.h>

static const char *const names[] = {"T-shirt", "trousers", "pullover", "dress", "coat",
                                    "sandal",  "shirt",    "sneaker",  "bag",   "ankle boot"};

static uint64_t weights[FASHION_WEIGHTS_BYTES / 8 + 1];
static char workspace[FASHION_WORKSPACE_BYTES];

static int complain(const char *path, const char *problem) {
    fprintf(stderr, "%s: %s\n", path, problem);
    return 1;
}

static bool load_weights(const char *path) {
    FILE *file = fopen(path, "rb");
    if (!file)
        return false;
    size_t bytes = fread(weights, 1, sizeof weights, file);
    fclose(file);
    return fashion_check_weights(weights, bytes) == 0;
}

// The number of items in an IDX file of labels (rank 1) or of 28 x 28 pictures (rank 3), or -1.
static long read_header(FILE *file, int rank) {
    uint8_t h[16] = {0};
    if (!file || fread(h, 4, 1 + rank, file) != 1U + rank || memcmp(h, "\0\0\x08", 3) != 0 ||
        h[3] != rank || (rank == 3 && memcmp(h + 8, "\0\0\0\x1c\0\0\0\x1c", 8) != 0))
        return -1;
    return (long)h[4] << 24 | h[5] << 16 | h[6] << 8 | h[7];
}

int main(int argc, char **argv) {
    if (argc != 2 && argc != 3) {
        fprintf(stderr, "usage: zcat PICTURES.gz | %s fashion.weights [LABELS]\n", argv[0]);
        return 2;
    }
    if (!load_weights(argv[1]))
        return complain(argv[1], "missing, damaged, or the weights of another network");
    long count = read_header(stdin, 3), right = 0;
    if (count < 0)
        return complain("standard input", "not uncompressed IDX pictures of 28 x 28");
    FILE *labels = argc == 3 ? fopen(argv[2], "rb") : NULL;
    if (argc == 3 && read_header(labels, 1) != count)
        return complain(argv[2], "not uncompressed IDX labels, one for each picture");

    for (long i = 0; i < count; i++) {
        uint8_t picture[28 * 28];
        int64_t label = 0;
        float chances[10];
        if (fread(picture, sizeof picture, 1, stdin) != 1)
            return complain("standard input", "ends before its last picture");
        if (fashion(picture, weights, &label, chances, workspace) != 0)
            return complain(argv[1], "the network failed");
        int truth = labels ? fgetc(labels) : 0;
        if (truth == EOF)
            return complain(argv[2], "ends before its last label");
        right += label == truth;
        if (!labels)
            printf("%s %.0f%%\n", names[label], 100 * chances[label]);
    }
    if (labels)
        printf("%ld of %ld right\n", right, count);
    return 0;
}

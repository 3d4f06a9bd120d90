// Reading IDX files. One holds four bytes that give its element type and rank, a big-endian size
// for each axis, and then the elements. zlib reads plain files as well as compressed ones.
#include "fashion_mnist.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <zlib.h>

enum { IDX_UNSIGNED_BYTES = 0x800, MOST_ITEMS = 1 << 20, SIDE = 28 };

typedef struct idx_file {
    char path[4096];
    uint32_t count;
    uint8_t *bytes;
} idx_file;

static uint32_t read_number(gzFile file) {
    uint8_t b[4] = {0};
    gzread(file, b, sizeof b);
    return (uint32_t)b[0] << 24 | (uint32_t)b[1] << 16 | (uint32_t)b[2] << 8 | b[3];
}

// Returns what is wrong, or NULL.
static const char *read_items(gzFile file, uint32_t rank, idx_file *idx) {
    if (read_number(file) != IDX_UNSIGNED_BYTES + rank)
        return rank == 1 ? "it is not an IDX file of labels" : "it is not an IDX file of images";
    idx->count = read_number(file);
    if (idx->count == 0 || idx->count > MOST_ITEMS)
        return "it must hold from 1 to 1048576 items";
    uint32_t size = idx->count;
    for (uint32_t axis = 1; axis < rank; axis++, size *= SIDE)
        if (read_number(file) != SIDE)
            return "its images are not 28 x 28";
    idx->bytes = malloc(size + 1);
    if (!idx->bytes)
        return "out of memory";
    // Asking for a byte too many makes zlib reach the checksum at the end.
    int length = gzread(file, idx->bytes, size + 1);
    int error = Z_OK;
    gzerror(file, &error);
    return length == (int)size && error == Z_OK ? NULL : "it is truncated or damaged";
}

static bool complain(const idx_file *idx, const char *problem) {
    if (problem)
        fprintf(stderr, "%s: %s\n", idx->path, problem);
    return !problem;
}

static bool read_idx(const char *directory, const char *part, uint32_t rank, idx_file *idx) {
    const char *kind = rank == 1 ? "labels" : "images";
    gzFile file = NULL;
    for (int compressed = 0; compressed < 2 && !file; compressed++) {
        snprintf(idx->path, sizeof idx->path, "%s/%s-%s-idx%u-ubyte%s", directory, part, kind, rank,
                 compressed ? ".gz" : "");
        file = gzopen(idx->path, "rb");
    }
    if (!file) {
        fprintf(stderr, "%s: %s (on Debian and Ubuntu, install dataset-fashion-mnist)\n", idx->path,
                strerror(errno));
        return false;
    }
    const char *problem = read_items(file, rank, idx);
    gzclose(file);
    return complain(idx, problem);
}

static bool make_set(const idx_file *images, const idx_file *labels, fashion_set *set) {
    int64_t count = labels->count;
    if (images->count != count)
        return complain(labels, "it does not have one label for each image");
    int64_t *wide = malloc((size_t)count * sizeof *wide);
    const char *problem = wide ? NULL : "out of memory";
    for (int64_t i = 0; wide && i < count; i++) {
        wide[i] = labels->bytes[i];
        if (wide[i] >= FASHION_CLASSES)
            problem = "a label is not from 0 to 9";
    }
    if (!problem) {
        set->images = frit_from_data(images->bytes, FRIT_DIMS(count, FASHION_PIXELS), FRIT_U8);
        set->labels = frit_from_data(wide, FRIT_DIMS(count), FRIT_I64);
        if (frit_check(set->images) != FRIT_OK || frit_check(set->labels) != FRIT_OK)
            problem = frit_last_error();
    }
    free(wide);
    return complain(labels, problem);
}

bool fashion_load(const char *directory, const char *part, fashion_set *set) {
    idx_file images = {0};
    idx_file labels = {0};
    bool loaded = read_idx(directory, part, 3, &images) && read_idx(directory, part, 1, &labels) &&
                  make_set(&images, &labels, set);
    free(images.bytes);
    free(labels.bytes);
    return loaded;
}

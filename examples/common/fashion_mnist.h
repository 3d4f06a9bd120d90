// Fashion-MNIST: 28 x 28 grey pictures of clothes in ten classes.
#pragma once

#include <frit/frit.h>

#define FASHION_DIRECTORY "/usr/share/datasets/fashion-mnist"

enum { FASHION_PIXELS = 28 * 28, FASHION_CLASSES = 10 };

typedef struct fashion_set {
    frit_tensor images; // u8 [count, FASHION_PIXELS]
    frit_tensor labels; // i64 [count]
} fashion_set;

// Reads the part "train" or "t10k" from the IDX files in `directory`, compressed or not, into the
// current scope. On failure it says why on standard error and returns false.
bool fashion_load(const char *directory, const char *part, fashion_set *set);

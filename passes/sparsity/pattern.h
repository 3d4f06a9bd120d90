// The places where a matrix may not be zero, in compressed rows.
#pragma once

#include "base/arena.h"

// The most rows, columns and entries.
enum { MAX_PATTERN_SIZE = 1 << 28 };

typedef struct pattern {
    int rows, columns;
    int *starts; // row i has the entries from starts[i] up to starts[i + 1]
    int *column; // of each entry, rising within a row
} pattern;

static inline int pattern_entries(const pattern *p) { return p->starts[p->rows]; }
static inline int row_length(const pattern *p, int row) {
    return p->starts[row + 1] - p->starts[row];
}

#define each_entry(k, p, row) for (int(k) = (p)->starts[row]; (k) < (p)->starts[(row) + 1]; (k)++)

// Room for so many entries. Fails past MAX_PATTERN_SIZE.
pattern pattern_new(arena *a, int rows, int columns, int64_t entries);
pattern pattern_transposed(arena *a, const pattern *p);
// The union of a square pattern and its transpose.
pattern pattern_symmetric(arena *a, const pattern *p);
// The rows from the longest to the shortest. Equal ones keep their order.
int *rows_by_length(arena *a, const pattern *p);

// Rearranging patterns, in time that is linear in their size.
#include "passes/sparsity/pattern.h"

pattern pattern_new(arena *a, int rows, int columns, int64_t entries) {
    if (entries > MAX_PATTERN_SIZE)
        arena_fail(a, FRIT_ERROR_LIMIT,
                   "the %d by %d matrix would have %lld entries, and the most is %d: an index that "
                   "depends on an input counts as any index",
                   rows, columns, (long long)entries, MAX_PATTERN_SIZE);
    return (pattern){rows, columns, NEW_ARRAY(a, int, rows + 1), NEW_ARRAY(a, int, entries)};
}

pattern pattern_transposed(arena *a, const pattern *p) {
    pattern t = pattern_new(a, p->columns, p->rows, pattern_entries(p));
    for (int k = 0; k < pattern_entries(p); k++)
        t.starts[p->column[k]]++;
    for (int row = 0; row < t.rows; row++)
        t.starts[row + 1] += t.starts[row];
    // Filling each row from its end leaves `starts` at its start.
    for (int row = p->rows - 1; row >= 0; row--)
        each_entry (k, p, row)
            t.column[--t.starts[p->column[k]]] = row;
    return t;
}

// Merges one row of two patterns into `merged`, unless that is NULL. Returns its length.
static int merge_row(const pattern *p, const pattern *q, int row, int *merged) {
    int i = p->starts[row], j = q->starts[row], length = 0;
    for (; i < p->starts[row + 1] || j < q->starts[row + 1]; length++) {
        int left = i < p->starts[row + 1] ? p->column[i] : p->columns;
        int right = j < q->starts[row + 1] ? q->column[j] : p->columns;
        i += left <= right;
        j += right <= left;
        if (merged)
            merged[length] = left < right ? left : right;
    }
    return length;
}

pattern pattern_symmetric(arena *a, const pattern *p) {
    pattern t = pattern_transposed(a, p);
    int64_t entries = 0;
    for (int row = 0; row < p->rows; row++)
        entries += merge_row(p, &t, row, NULL);
    pattern both = pattern_new(a, p->rows, p->columns, entries);
    for (int row = 0; row < p->rows; row++)
        both.starts[row + 1] =
            both.starts[row] + merge_row(p, &t, row, both.column + both.starts[row]);
    return both;
}

int *rows_by_length(arena *a, const pattern *p) {
    int *order = NEW_ARRAY(a, int, p->rows), *longer = NEW_ARRAY(a, int, p->columns + 1);
    for (int row = 0; row < p->rows; row++)
        if (row_length(p, row))
            longer[row_length(p, row) - 1]++;
    for (int length = p->columns - 1; length >= 0; length--)
        longer[length] += longer[length + 1];
    for (int row = 0; row < p->rows; row++)
        order[longer[row_length(p, row)]++] = row;
    return order;
}

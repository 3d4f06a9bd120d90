// A pattern and its colours as text. A small matrix shows the colour that gives each entry. In a
// large one, a character stands for a block, and shows only whether that has any entry.
#include "base/integer.h"
#include "passes/sparsity/colour.h"

#include <string.h>

enum { PICTURE_ROWS = 32, PICTURE_COLUMNS = 64 };

static char colour_mark(const pattern *p, const compression *c, int64_t place) {
    static const char forward[] = "0123456789abcdefghijklmnopqrstuvwxyz";
    int64_t in_reverse = place - (int64_t)c->columns.count * p->rows;
    if (in_reverse >= 0)
        return (char)(in_reverse / p->columns < 26 ? 'A' + in_reverse / p->columns : '#');
    return (char)(place / p->rows < COUNT_OF(forward) - 1 ? forward[place / p->rows] : '#');
}

void compression_describe(text *out, const char *what, const pattern *p, const compression *c) {
    int colours = c->columns.count + c->rows.count, entries = pattern_entries(p);
    text_printf(out, "sparse %s of %d by %d, with %d entr%s\n", what, p->rows, p->columns, entries,
                entries == 1 ? "y" : "ies");
    text_printf(out, "  takes %d colour%s: %d in forward mode, %d in reverse mode\n", colours,
                colours == 1 ? "" : "s", c->columns.count, c->rows.count);
    if (!entries)
        return;
    int height = (int)ceil_div(p->rows, PICTURE_ROWS);
    int width = (int)ceil_div(p->columns, PICTURE_COLUMNS);
    bool is_whole = height == 1 && width == 1;
    if (is_whole)
        text_put(out, "  each entry shows its colour, from 0 in forward mode and A in reverse\n");
    else
        text_printf(out, "  each # is a block of %d by %d that has entries\n", height, width);
    for (int first = 0; first < p->rows; first += height) {
        char line[PICTURE_COLUMNS + 1] = {0};
        memset(line, '.', (size_t)ceil_div(p->columns, width));
        for (int k = p->starts[first]; k < p->starts[min64(first + height, p->rows)]; k++)
            line[p->column[k] / width] = (char)(is_whole ? colour_mark(p, c, c->places[k]) : '#');
        text_printf(out, "    %s\n", line);
    }
}

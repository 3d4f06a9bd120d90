// Star colouring. In a symmetric matrix an entry can be read from its own row or from its mirror's,
// so its column need be alone in its colour in only one of the two. Seen as a graph, with a vertex
// for each row, that holds if no path of four vertices has only two colours.
#include "base/integer.h"
#include "passes/sparsity/colour.h"

// Star colouring looks at each pair of entries in a row. It is not tried past so many an entry.
enum { MOST_PAIRS = 256 };

// How many of the longest rows should get a colour each, and be left out of the search.
static int count_hubs(const pattern *p, const int *order) {
    int hubs = 0, least = p->rows + 1;
    for (int count = 0; count <= p->rows && count <= least; count++) {
        int colours = count + (count < p->rows ? row_length(p, order[count]) : 0);
        if (colours < least) {
            least = colours;
            hubs = count;
        }
    }
    return hubs;
}

static pattern without_hubs(arena *a, const pattern *p, const bool *is_hub) {
    pattern rest = pattern_new(a, p->rows, p->rows, pattern_entries(p));
    for (int row = 0, count = 0; row < p->rows; rest.starts[++row] = count)
        each_entry (k, p, row)
            if (!is_hub[row] && !is_hub[p->column[k]])
                rest.column[count++] = p->column[k];
    return rest;
}

// Two vertices with a neighbour in common may share a colour only if that neighbour has a lower
// one. A path of four in two colours would need each of its colours to be below the other.
static colouring star_colours(arena *a, const pattern *p, const int *order) {
    colouring c = {0, NEW_ARRAY(a, int, p->rows)};
    int *ruled_out_for = NEW_ARRAY(a, int, p->rows + 1); // by colour, as a vertex plus one
    for (int v = 0; v < p->rows; v++)
        c.of[v] = NO_COLOUR;
    for (int i = 0; i < p->rows; i++) {
        int v = order ? order[i] : i, colour = 0;
        if (!row_length(p, v))
            continue;
        each_entry (k, p, v) {
            int between = c.of[p->column[k]];
            if (between != NO_COLOUR)
                ruled_out_for[between] = v + 1;
            each_entry (j, p, p->column[k]) {
                int beyond = c.of[p->column[j]];
                if (beyond != NO_COLOUR && (between == NO_COLOUR || beyond < between))
                    ruled_out_for[beyond] = v + 1;
            }
        }
        while (ruled_out_for[colour] == v + 1)
            colour++;
        c.of[v] = colour;
        c.count = (int)max64(c.count, colour + 1);
    }
    return c;
}

static colouring fewest_colours(arena *a, const pattern *p) {
    colouring best = colour_columns(a, p, p, NULL);
    int64_t pairs = 0;
    for (int row = 0; row < p->rows; row++)
        pairs += (int64_t)row_length(p, row) * row_length(p, row);
    for (int i = 0; i < 2 && pairs <= (int64_t)MOST_PAIRS * pattern_entries(p); i++) {
        colouring star = star_colours(a, p, i ? rows_by_length(a, p) : NULL);
        best = star.count < best.count ? star : best;
    }
    return best;
}

// Entries above the diagonal choose a side, and their mirrors follow. Those are met in rising order
// of their columns, which is the order that they have in their rows.
static int64_t *places_of(arena *a, const pattern *p, const colouring *c) {
    int64_t *places = NEW_ARRAY(a, int64_t, pattern_entries(p));
    int *mirrors = arena_copy(a, p->starts, (size_t)p->rows, sizeof *mirrors);
    int *uses = NEW_ARRAY(a, int, c->count + 1) + 1; // in one row, by colour, from NO_COLOUR
    for (int row = 0; row < p->rows; row++) {
        each_entry (k, p, row)
            uses[c->of[p->column[k]]]++;
        each_entry (k, p, row) {
            int column = p->column[k], colour = c->of[column];
            if (column < row)
                continue;
            places[k] = colour != NO_COLOUR && uses[colour] == 1
                            ? (int64_t)colour * p->rows + row
                            : (int64_t)c->of[row] * p->rows + column;
            places[mirrors[column]++] = places[k];
        }
        each_entry (k, p, row)
            uses[c->of[p->column[k]]] = 0;
    }
    return places;
}

compression compress_symmetric(arena *a, const pattern *p) {
    const int *order = rows_by_length(a, p);
    int hubs = count_hubs(p, order);
    bool *is_hub = NEW_ARRAY(a, bool, p->rows);
    for (int i = 0; i < hubs; i++)
        is_hub[order[i]] = true;
    pattern rest = without_hubs(a, p, is_hub);
    colouring c = fewest_colours(a, &rest);
    for (int i = 0; i < hubs; i++)
        c.of[order[i]] = c.count++;
    return (compression){.columns = c, .places = places_of(a, p, &c)};
}

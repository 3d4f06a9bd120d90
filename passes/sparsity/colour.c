// Greedy colouring, and the choice of a mode. One long row forces as many colours on the columns as
// it has entries. So the longest rows may be left out of that, and be found by reverse mode, and
// the other way round.
#include "passes/sparsity/colour.h"

#include "base/integer.h"
#include "base/vec.h"

#include <limits.h>
#include <string.h>

// Using both modes repeats work that the directions of one mode share. This is its worth in
// colours.
enum { SECOND_MODE = 2 };

// Gives each column in turn the first colour that none of its rows has yet. A word holds the
// colours that a row has, so they are handed out 64 at a time, and a long row costs no more than
// its length.
static colouring first_fit(arena *a, const pattern *t, const bool *counts, const int *order) {
    colouring c = {0, NEW_ARRAY(a, int, t->rows)};
    uint64_t *taken = NEW_ARRAY(a, uint64_t, t->columns);
    int *waiting = NEW_ARRAY(a, int, t->rows), count = 0;
    for (int i = 0; i < t->rows; i++) {
        int column = order ? order[i] : i;
        bool is_needed = false;
        each_entry (k, t, column)
            is_needed |= !counts || counts[t->column[k]];
        c.of[column] = NO_COLOUR;
        if (is_needed)
            waiting[count++] = column;
    }
    for (int first = 0; count; first += 64) {
        int left = 0;
        for (int i = 0; i < count; i++) {
            int column = waiting[i];
            uint64_t ruled_out = 0;
            for (int k = t->starts[column]; k < t->starts[column + 1] && ~ruled_out; k++)
                ruled_out |= taken[t->column[k]];
            int colour = next_bit(~ruled_out, 0);
            if (colour == 64) {
                waiting[left++] = column;
                continue;
            }
            each_entry (k, t, column)
                taken[t->column[k]] |= !counts || counts[t->column[k]] ? BIT(colour) : 0;
            c.of[column] = first + colour;
            c.count = (int)max64(c.count, first + colour + 1);
        }
        count = left;
        memset(taken, 0, (size_t)t->columns * sizeof *taken);
    }
    return c;
}

// The most colours that most_constrained_first() hands out.
enum { FEW_COLOURS = 32 };

// Colours next a column for which the most colours are ruled out, and of those the one that came to
// be so first. That spreads from the row `seed` as a crystal grows, and finds the tilings of a
// regular grid. It returns `to_beat` unless it does better.
static colouring most_constrained_first(arena *a, const pattern *p, const pattern *t,
                                        const bool *counts, int seed, const colouring *to_beat) {
    colouring c = {0, NEW_ARRAY(a, int, p->columns)};
    uint32_t *ruled_out = NEW_ARRAY(a, uint32_t, p->columns);
    int_vec queues[FEW_COLOURS + 1] = {0}; // by the number that are ruled out
    int heads[FEW_COLOURS + 1] = {0};
    for (int column = 0; column < p->columns; column++) {
        c.of[column] = NO_COLOUR;
        if (to_beat->of[column] != NO_COLOUR)
            vec_push(a, &queues[0], column);
    }
    each_entry (k, p, seed)
        vec_push(a, &queues[FEW_COLOURS], p->column[k]);
    for (int level = FEW_COLOURS; level >= 0;) {
        if (heads[level] == queues[level].count) {
            heads[level] = queues[level].count = 0;
            level--;
            continue;
        }
        int column = queues[level].at[heads[level]++];
        if (c.of[column] != NO_COLOUR)
            continue;
        int colour = c.of[column] = next_bit(~(uint64_t)ruled_out[column], 0);
        c.count = (int)max64(c.count, colour + 1);
        if (c.count >= to_beat->count)
            return *to_beat;
        each_entry (k, t, column) {
            if (counts && !counts[t->column[k]])
                continue;
            each_entry (j, p, t->column[k]) {
                int other = p->column[j];
                if (c.of[other] != NO_COLOUR || ruled_out[other] & BIT(colour))
                    continue;
                int raised = __builtin_popcount(ruled_out[other] |= BIT(colour));
                vec_push(a, &queues[raised], other);
                level = (int)max64(level, raised);
            }
        }
    }
    return c;
}

colouring colour_columns(arena *a, const pattern *p, const pattern *t, const bool *counts) {
    int least = 0, longest = 0; // the first from the middle on, which is far from most edges
    for (int i = 0; i < p->rows; i++) {
        int row = (i + p->rows / 2) % p->rows;
        if ((!counts || counts[row]) && row_length(p, row) > least)
            least = row_length(p, longest = row);
    }
    colouring best = first_fit(a, t, counts, NULL);
    if (best.count > least && best.count <= FEW_COLOURS)
        best = most_constrained_first(a, p, t, counts, longest, &best);
    if (best.count == least)
        return best;
    colouring longest_first = first_fit(a, t, counts, rows_by_length(a, t));
    return longest_first.count < best.count ? longest_first : best;
}

// The matrix or its transpose, with its longest rows set apart. The columns are coloured for the
// short rows, and the long rows are coloured among themselves.
typedef struct split {
    const pattern *p, *t;
    const int *order; // of the rows, by length
    int long_rows;
    int cost; // in colours: the least that it can take, until it has been coloured
    bool *is_long;
    colouring columns, rows;
} split;

static split whole(const pattern *p, const pattern *t, const int *order) {
    return (split){p, t, order, .cost = p->rows ? row_length(p, order[0]) : 0};
}

// The split with long rows and short ones that promises the fewest colours.
static split best_split(arena *a, const pattern *p, const pattern *t, const int *order) {
    split best = {p, t, order, .cost = INT_MAX};
    int *in_column = NEW_ARRAY(a, int, p->columns), most = 0;
    for (int count = 1; count < p->rows && row_length(p, order[count]); count++) {
        each_entry (k, p, order[count - 1])
            most = (int)max64(most, ++in_column[p->column[k]]);
        int cost = most + row_length(p, order[count]) + SECOND_MODE;
        if (cost < best.cost) {
            best.cost = cost;
            best.long_rows = count;
        }
    }
    return best;
}

static void colour_split(arena *a, split *s) {
    s->is_long = NEW_ARRAY(a, bool, s->p->rows);
    for (int i = 0; i < s->long_rows; i++)
        s->is_long[s->order[i]] = true;
    bool *is_short = NEW_ARRAY(a, bool, s->p->rows);
    for (int row = 0; row < s->p->rows; row++)
        is_short[row] = !s->is_long[row];
    s->columns = colour_columns(a, s->p, s->t, is_short);
    s->cost = s->columns.count;
    if (!s->long_rows)
        return;
    pattern apart = pattern_new(a, s->p->rows, s->p->columns, pattern_entries(s->p));
    for (int row = 0, k = 0; row < s->p->rows; apart.starts[++row] = k)
        for (int j = 0; s->is_long[row] && j < row_length(s->p, row); j++)
            apart.column[k++] = s->p->column[s->p->starts[row] + j];
    pattern across = pattern_transposed(a, &apart);
    s->rows = colour_columns(a, &across, &apart, NULL);
    s->cost += s->rows.count + SECOND_MODE;
}

// Colours the most promising candidate until one that has been coloured is the best.
static const split *cheapest(arena *a, split *candidates, int count) {
    for (;;) {
        split *best = candidates;
        for (split *s = candidates; s < candidates + count; s++)
            best = s->cost < best->cost ? s : best;
        if (best->is_long)
            return best;
        colour_split(a, best);
    }
}

compression compress_jacobian(arena *a, const pattern *p, bool may_reverse) {
    const pattern t = pattern_transposed(a, p);
    const int *rows = rows_by_length(a, p), *columns = rows_by_length(a, &t);
    split candidates[] = {whole(p, &t, rows), whole(&t, p, columns), best_split(a, p, &t, rows),
                          best_split(a, &t, p, columns)};
    const split *s = cheapest(a, candidates, may_reverse ? COUNT_OF(candidates) : 1);
    bool is_transposed = s->p != p;
    compression c = {is_transposed ? s->rows : s->columns, is_transposed ? s->columns : s->rows,
                     NEW_ARRAY(a, int64_t, pattern_entries(p))};
    int64_t first_reverse = (int64_t)c.columns.count * p->rows;
    for (int row = 0; row < p->rows; row++) {
        each_entry (k, p, row) {
            int column = p->column[k];
            bool is_forward = is_transposed ? s->is_long[column] : !s->is_long[row];
            c.places[k] = is_forward
                              ? (int64_t)c.columns.of[column] * p->rows + row
                              : first_reverse + (int64_t)c.rows.of[row] * p->columns + column;
        }
    }
    return c;
}

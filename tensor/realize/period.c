// Periods are simply tried, shortest first, and nearly all fail at the first comparison. A cut goes
// where a period has the fewest values in hand, which is usually between two steps of the loop. It
// depends on the period alone, so every stretch of one loop gives the same pieces.
#include "tensor/realize/period.h"

#include "base/integer.h"
#include "base/map.h"

enum {
    LONGEST_PERIOD = 4096,
    SHORTEST_PIECE = 64, // items that repay a job
    STARTS_APART = 32,   // items between the places from which periods are tried
};

typedef struct repetition {
    int begin, end, period;
} repetition;

static bool recurs(const sequence_item *items, int at, int period) {
    return items[at].token == items[at + period].token;
}

// The one that has begun by `start`, and not before `earliest`. Its period is 0 if there is none.
static repetition repetition_at(const sequence_item *items, int count, int earliest, int start) {
    for (int period = 1; period <= LONGEST_PERIOD; period++) {
        int least_end = start + (int)max64((int64_t)FEWEST_PERIODS * period, SHORTEST_REPETITION);
        if (least_end > count)
            break;
        if (!recurs(items, least_end - period - 1, period))
            continue;
        repetition r = {start, start + period, period};
        while (r.end < count && recurs(items, r.end - period, period))
            r.end++;
        if (r.end < least_end)
            continue;
        while (r.begin > earliest && recurs(items, r.begin - 1, period))
            r.begin--;
        return r;
    }
    return (repetition){0};
}

// A place in the middle of `r` that is the same point of the period wherever `r` begins.
static int landmark(const sequence_item *items, repetition r) {
    int first = r.begin + 4 * r.period, best = first;
    for (int at = first + 1; at < first + r.period; at++) {
        int same = 0;
        while (same < r.period && items[at + same].token == items[best + same].token)
            same++;
        if (items[at + same].token < items[best + same].token)
            best = at;
    }
    return best;
}

// The first cut. Items that are used much later must be stored wherever it is, and do not count.
static int first_cut(arena *a, const sequence_item *items, repetition r) {
    int from = landmark(items, r), reach = 2 * r.period;
    int *changes = NEW_ARRAY(a, int, r.period + 1); // in how many items are in hand
    for (int at = from - reach; at < from + r.period - 1; at++) {
        int use = items[at].last_use;
        if (use >= from && use > at && use - at <= reach) {
            changes[max64(at + 1 - from, 0)]++;
            changes[min64(use + 1 - from, r.period)]--;
        }
    }
    int best = 0;
    for (int at = 0, in_hand = 0, fewest = INT32_MAX; at < r.period; at++) {
        in_hand += changes[at];
        best = in_hand < fewest ? at : best;
        fewest = (int)min64(fewest, in_hand);
    }
    return r.begin + (from + best - r.begin) % r.period;
}

int_vec period_cuts(arena *a, const sequence_item *items, int count, int longest) {
    int_vec cuts = {0};
    for (int start = 0, done = 0; start + SHORTEST_REPETITION <= count;) {
        repetition r = repetition_at(items, count, done, start);
        if (!r.period) {
            start += STARTS_APART;
            continue;
        }
        int first = first_cut(a, items, r), length = (int)round_up(SHORTEST_PIECE, r.period);
        for (int at = done + longest; at < first; at += longest)
            vec_push(a, &cuts, at);
        for (int at = first > done ? first : first + length; at <= r.end; at += length)
            vec_push(a, &cuts, at);
        done = vec_last(&cuts);
        start = r.end;
    }
    return cuts;
}

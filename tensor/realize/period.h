// Finding the stretches of a sequence that repeat, and cutting them into equal pieces.
#pragma once

#include "base/vec.h"

#include <stdint.h>

// A repetition is at least this long, in items and in periods.
enum { SHORTEST_REPETITION = 512, FEWEST_PERIODS = 16 };

typedef struct sequence_item {
    uint64_t token; // equal for items that do the same
    int last_use;   // the place of the last item that uses it, or its own
} sequence_item;

// The places at which a new piece starts, in order, or none if nothing repeats. What lies before or
// between repetitions is cut only to keep it within `longest`, and what lies after them not at all.
int_vec period_cuts(arena *a, const sequence_item *items, int count, int longest);

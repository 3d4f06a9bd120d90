// The constants of straight-line code, in the form that tuning.h describes.
#pragma once

enum {
    MOST_EXPANDED = 1 << 22, // elements, by hand: of all nodes, that take a moment to write out
    MOST_STRAIGHT = 12000,   // lines, by hand: of such a kernel, that take some seconds to compile
    MOST_LEFT_PERCENT = 75,  // of the work, by hand: that folding may leave, to be worth that
    SHORTEST_RUN = 4,        // pieces, by hand: that are worth a loop
    LONGEST_PERIOD = 64,     // pieces, by hand: of one kind, in one pass of a loop
};

// What an operation may require of its data. The check of a condition sees 1 where it holds, and
// elsewhere minus the condition's number, so that a failure can say what was wrong.
#pragma once

typedef enum condition {
    IS_PROBABILITY,
    IS_QUANTILE,
    RANGE_IS_FINITE,
    WINDOWS_COVER,
    SOURCE_SUFFICES,
    REPEATS_ADD_UP,
    OFFSETS_RISE,
    PATTERN_IS_UNCHANGED,
    SIZES_SUIT,
} condition;

static inline const char *breach_of(condition c) {
    switch (c) {
    case IS_PROBABILITY: return "a probability is not from 0 to 1";
    case IS_QUANTILE: return "a quantile is not from 0 to 1";
    case RANGE_IS_FINITE: return "the data has an infinity or a NaN, so it needs a min and a max";
    case WINDOWS_COVER:
        return "the windows leave a sample uncovered: use a shorter hop or another window";
    case SOURCE_SUFFICES: return "the mask chooses more elements than the source has";
    case REPEATS_ADD_UP: return "the repeats do not add up to the output size";
    case OFFSETS_RISE: return "an offset is less than the one before it";
    case PATTERN_IS_UNCHANGED:
        return "a captured tensor that decided a sparse pattern has changed: trace the function "
               "again";
    case SIZES_SUIT: return "it does not hold for the size that this data gives";
    }
    return "a condition on the data does not hold";
}

// Choosing which candidates to compile, and compiling them.
#pragma once

#include "runtime/cache/candidate.h"

typedef struct prospect {
    candidate *candidate;
    double worth; // nanoseconds that compiling it is taken to save
} prospect;

typedef VEC(prospect) prospect_vec;

// Puts first the prospects that together repay a compiler run, and returns how many they are.
int promotion_choose(prospect_vec prospects);

// Makes `c` repay a compiler run by itself.
void promotion_hasten(candidate *c);

// These two run inside arena_try.
// Whether there is a compiler.
bool promotion_is_possible(arena *a);
// Compiles candidates of one target, and waits for them. The profile gives `reason`.
void promotion_force(arena *a, prospect_vec prospects, const char *reason);

// Whether promotion_review would do anything at this time.
bool promotion_is_due(int64_t now);
// Collects what has been compiled in the background, and sets about the candidates that have become
// worth it. Those that do not compile are marked as failed. Fails only if the host interrupts.
frit_status promotion_review(void);

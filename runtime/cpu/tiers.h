// A launch whose kernel is not compiled is interpreted, and its time is charged to the kernel's
// candidate. Once that is compiled it takes over, with the same bits. Any thread may bring that
// about while others run the program.
#pragma once

#include "runtime/cache/candidate.h"

// The launch's compiled kernel, which it adopts if that is new, or NULL.
static inline void *tiers_entry(launch *l) {
    if (!l->entry && l->candidate && l->candidate->entry)
        l->entry = (void *)l->candidate->entry;
    return l->entry;
}

// Notes that `l` was interpreted from `start` until now. Returns whether it is time for a review.
bool tiers_charge(const program *p, const launch *l, int64_t start);

// Has the candidates compiled that are worth it, and clears p->interprets once all of the program's
// are. It waits for those that cannot be left to the background, and fails if they do not compile.
frit_status tiers_review(program *p);

// Makes every candidate of the program worth compiling, for one that is not to run until they are.
void tiers_hasten(const program *p);

// Contractions whose result is too small to share out.
#pragma once

#include "ir/target/target.h"
#include "passes/stage/stage.h"

// Replaces each such stage that has a long sum by two: a batch of contractions over parts of that
// sum, and a reduction of the batch.
void split_deep_contractions(pool *p, staged_graph *cut, const target *t);

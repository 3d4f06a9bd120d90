// Gives each recurrence of a simple graph a form that a plan can run.
#pragma once

#include "ir/graph/graph.h"
#include "ir/target/target.h"

// Afterwards, a recurrence that fits one kernel ends in good time, and any other has a flag of one
// element.
const graph *settle_recurrences(arena *a, const graph *g, const target *t);

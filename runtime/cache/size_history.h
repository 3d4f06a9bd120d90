// The sizes that this process has seen, for graphs and for kernels. Any thread may use it.
#pragma once

#include "passes/plan/plan.h"

// Hashes of a graph without its sizes, and of those.
typedef struct graph_outline {
    uint64_t structure, sizes;
} graph_outline;
graph_outline graph_outline_of(const graph *g);

// Notes the sizes of `g`, which is about to be planned. SIZES_GENERAL if graphs of its structure
// have come in other sizes, and otherwise SIZES_ADAPT. Unless a general program `can_specialise`
// later, it takes two other sizes.
size_policy size_history_note_graph(const graph *g, bool can_specialise);

// Notes the values of the holes of the template with this hash, and sets the flag of each hole that
// has ever had another value.
void size_history_note_holes(uint64_t template_hash, const int64_t *values, int count,
                             bool *changed);

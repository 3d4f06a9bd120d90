// Running a long graph in pieces, each a job of its own. The last piece is left pending, for the
// caller. Both functions take the latest walk, and end it if they run anything.
#pragma once

#include "tensor/realize/period.h"
#include "tensor/storage/storage.h"

// In pieces of one length, so that no job is huge.
void run_all_but_last_piece(const walk *w, device d);

// In pieces that follow the steps of the loops that recorded the graph, so that they all find one
// plan. Returns false if there is no such loop. The other arguments are those of realize_roots.
bool run_repetitions(const walk *w, device d, value *const *roots, int root_count,
                     const storage_vec *writes);

// A loop takes as long for one of its results as for all. So when it runs, it also stores those
// that the thread still holds, and reading them one after another does not run it again.
#pragma once

#include "tensor/storage/storage.h"

// Notes a new result, if a recurrence gives it.
void note_sibling(const storage *s);
// Adds to `group` the thread's other results of the recurrences that realizing it runs. Makes a
// walk.
void add_siblings(storage_vec *group);

// Sets of a function's input elements, one for each element of each array. A set never changes and
// is named by a number, so moving an element copies four bytes however much it depends on.
#pragma once

#include "base/vec.h"

#include <stdint.h>

// Zeroed memory holds empty sets.
typedef uint32_t set;
enum { EMPTY_SET = 0 };

typedef struct set_store set_store;

set_store *set_store_new(arena *a);
set set_of(set_store *s, int member);
// It is `a` itself whenever `b` adds nothing to that.
set set_union(set_store *s, set a, set b);
int set_size(const set_store *s, set a);
// Writes the members in rising order, and returns where they end.
int *set_list(const set_store *s, set a, int *members);

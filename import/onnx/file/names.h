// A table from names to numbers or pointers, in an arena. A zeroed one is empty.
#pragma once

#include "base/map.h"

typedef struct name_table {
    map by_hash;
} name_table;

// The value of `name`, or NULL.
map_value *name_find(const name_table *t, const char *name);
// The value of `name`, inserted as zero if it is new. The name is not copied.
map_value *name_slot(arena *a, name_table *t, const char *name);

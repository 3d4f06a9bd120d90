// Choosing among the formats. Everything runs inside arena_try.
#pragma once

#include "tensor/io/file_format.h"

// The format that a file's first bytes show. If they show none, it is `expected`, or if that is
// NULL the one that the file's name suggests; its reader will say what is wrong.
const file_format *format_of_contents(arena *a, const contents *c, const file_format *expected);
// Reads and sorts.
catalogue format_read(arena *a, const file_format *format, const contents *c);
// The format to save under this name. It must be `asked`, unless that is NULL.
const file_format *format_to_save(arena *a, const char *path, const file_format *asked);

// One array in the .npy format, which may be a whole file or a member of a .npz archive.
#pragma once

#include "tensor/io/file_format.h"

// Fills in `array` from the header at the start of its stretch. If the header is sound but frit
// cannot hold the array, it sets `unsupported` before it fails.
void npy_read_header(arena *a, reader *r, stored_array *array);
void npy_write(arena *a, const saving *s, const stored_array *array);

// Files that people mistake for ours. These fail inside arena_try, and say what the file is.
#pragma once

#include "tensor/io/file_format.h"

// Returns if the file is of no kind that it knows.
void refuse_lookalikes(arena *a, const signature *start);
_Noreturn void refuse_pytorch_pickle(arena *a);

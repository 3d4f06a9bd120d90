// A kernel's source as a template, for any target. Sizes and offsets are holes in the text, so
// kernels that differ only in those have one template. Filling a template
// prints each hole as its value or, if the hole is general, as a run-time argument.
#pragma once

#include "base/text.h"
#include "base/vec.h"

// What a template holds besides text.
#define MARK_HOLE "\001"       // the next hole: a number, or a variable that MARK_SIZES declares
#define MARK_NAME "\002"       // the function's name
#define MARK_SIZES "\003"      // starts a line: a line `const i64 n0 = sizes[0];` a general hole
#define MARK_SIZE_COUNT "\004" // how many holes are general, or 1 if none is

// Start one as `kernel_source s = {.text.arena = a}`. The text is the template. Filled, it is right
// for whatever values the holes have in any kernel with the same text.
typedef struct kernel_source {
    text text;
    VEC(int64_t) holes; // their values, in order of appearance
    // What a unit of C must know of its kernels. These follow from the template.
    VEC(const struct routine *) routines; // the generated functions that it calls
    int longest_block;                    // lines with no block opening or closing among them
} kernel_source;

typedef VEC(const kernel_source *) source_vec;

// Appends a hole.
void source_hole(kernel_source *s, int64_t value);

// Below, `general` has a flag for each hole. NULL means that none is.

// Appends the kernel as a function called `name`.
void source_fill(text *out, const kernel_source *s, const char *name, const bool *general);
// Writes the values of the general holes, which are the kernel's `sizes`, and returns their count.
int source_sizes(const kernel_source *s, const bool *general, int64_t *sizes);

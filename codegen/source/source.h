// A kernel's source as a template, for any target. Sizes and offsets are holes in the text, so
// kernels that differ only in those have one template, and are called a family. Filling a template
// prints each hole as its value or, if the hole is general, as a run-time argument.
#pragma once

#include "base/text.h"
#include "base/vec.h"

// What a template holds besides text.
#define MARK_HOLE "\001"       // the next hole: a number, or a variable that MARK_SIZES declares
#define MARK_NAME "\002"       // the function's name
#define MARK_SIZES "\003"      // starts a line: a line `const i64 n0 = sizes[0];` a general hole
#define MARK_SIZE_COUNT "\004" // how many holes are general, or 1 if none is

typedef enum hole_kind {
    HOLE_SIZE,   // an extent, a stride, a divisor or a bound
    HOLE_OFFSET, // the constant term of an index
} hole_kind;

typedef struct hole {
    hole_kind kind;
    int64_t value;
} hole;

// Start one as `kernel_source s = {.text.arena = a}`. The text alone names the family, and the
// filled text is right for whatever values the holes have in any kernel of that family.
typedef struct kernel_source {
    text text;
    VEC(hole) holes; // in order of appearance
} kernel_source;

// Appends a hole.
void source_hole(kernel_source *s, hole_kind kind, int64_t value);

// Below, `general` has a flag for each hole. NULL means that none is.

// Appends the kernel as a function called `name`.
void source_fill(text *out, const kernel_source *s, const char *name, const bool *general);
// Writes the values of the general holes, which are the kernel's `sizes`, and returns their count.
int source_sizes(const kernel_source *s, const bool *general, int64_t *sizes);

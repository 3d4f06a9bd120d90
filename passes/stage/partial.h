// Reductions that are taken in parts. Each part leaves a whole copy of the result, those lie one
// after another in a new array, and a second stage combines them in order. Fusion, CPU tasks and
// GPU blocks each have their own reasons to cut a reduction, and all do it this way.
#pragma once

#include "passes/stage/stage.h"

// How the combining stage goes through the result.
typedef enum element_order {
    BY_ADDRESS,   // with one variable, which makes the longest loop
    BY_VARIABLES, // with those of the reduction, so that what was fused after that still fits
} element_order;

// Memory for `parts` results of `s`, in the dtype that it works in.
array *partials_new(pool *p, const stage *s, int64_t parts);
// Where that has the element at `index` of a part.
const expr *partial_index(pool *p, const stage *s, const expr *index, const expr *part);
// A new stage that fills the array of `s` from `partials`.
stage *combining_stage(pool *p, const stage *s, const array *partials, element_order order);

// Makes `s` leave a part for each point of `vars`, which it has reduced so far, and returns the
// stage that combines those.
stage *stage_leave_parts(pool *p, stage *s, uint64_t vars, element_order order);

// Finding, in a group, a contraction whose results are only ever reduced along their rows: by a
// maximum, and by sums and a second contraction of exponentials. Such sums can be taken a tile at a
// time, and rescaled whenever the running maximum rises. Attention has this form.
#pragma once

#include "passes/fuse/fuse.h"

// The sum along a row of `term`, which is proportional to the exponential, times `outside`.
typedef struct scaled_sum {
    const expr *term, *outside;
} scaled_sum;

// Variables are the grid's, and then the three below.
typedef struct rescaling {
    int output_var, key_var, depth_var;
    stage *first, *second;   // the contractions
    int second_at;           // among the group's stages
    const stage *peak;       // the maximum
    const expr *score;       // the load of one result of the first contraction
    const expr *logit;       // what the maximum is taken of
    const expr *exponential; // exp(logit - shift)
    const expr *shift;       // the same along a row
    const expr *values;      // the second contraction's other factor
    scaled_sum *sums;        // for each of the group's stages; no term if it is not a sum
} rescaling;

// `g` runs from the first contraction to the maps that follow the second.
bool find_rescaling(pool *p, const group *g, int second_at, rescaling *r);

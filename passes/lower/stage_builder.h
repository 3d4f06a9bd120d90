// The stages that compute one stored node.
#pragma once

#include "passes/lower/lower.h"

// Backward walk: gives node `r` an array if it has none, sets out its stages' loops, and requests
// what they read.
void begin_stages(lowering *l, ref r, const char *reason);
// A stage that copies `r` into `to`, to run when `owner`'s turn comes.
void begin_copy(lowering *l, ref owner, ref r, array *to, const char *reason);
// Forward walk: the finished stage, once the sites that it requested have their values.
stage *builder_finish(lowering *l, ref r, stage_builder *b);
// Makes a contraction a plain sum, unless it is a matrix product that repays register tiles.
void demote_small_product(pool *p, stage *s);
// Once its limits are known, makes a sum over decoded weights a STAGE_PACKED if it has that form.
void settle_packed_product(const lowering *l, stage *s);

// The node that `r` has the same elements as, in the same order.
ref same_elements(const graph *g, ref r);
array *node_array(lowering *l, ref r);
// The same, with a copy for a parameter that comes by value. NULL if there is nothing to set.
array *array_in_memory(lowering *l, ref r);

// Computing a large map again for the readers that come much later, as those of a gradient do.
#pragma once

#include "ir/target/target.h"
#include "passes/stage/stage.h"

void recompute_for_late_readers(pool *p, staged_graph *cut, const target *t);

// One step of the reference evaluator.
#pragma once

#include "ir/graph/graph.h"

// A value in memory, in row-major order.
typedef struct dense {
    const type *type;
    char *data;
} dense;

// Computes `n`, which is no parameter, call or result, into `out`, which starts as zeros.
frit_status evaluate_node(const node *n, const dense *in, dense out);

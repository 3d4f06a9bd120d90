// The derivatives of a recurrence. Each is a recurrence too, whose body is the derivative of the
// first one's.
#pragma once

#include "passes/derive/absorb.h"
#include "passes/derive/subgraph.h"

// Forward or reverse mode, for a body.
typedef ref *derivative_mode(absorber *a, const subgraph *f, const ref *seeds);

// From a tangent for each operand of `n`, one for each result.
ref *recurrence_tangents(absorber *a, graph *g, const node *n, const ref *tangents,
                         derivative_mode *forward);
// From a gradient for each result, one for each operand that is `wanted`.
ref *recurrence_gradients(absorber *a, graph *g, const node *n, const bool *wanted,
                          const ref *seeds, derivative_mode *reverse);

// The routines of an export for CasADi, traced from a compiled function.
#pragma once

#include "codegen/export/casadi.h"
#include "tensor/compiled/function.h"

// Fills in `routines`, which last as long as the operation that this runs in. The result lacks only
// its names and bundles.
casadi_export *casadi_trace(const frit_function *f, frit_function *routines[CASADI_ROUTINES]);

// An export has no prepare phase: that is run here, and its results are the export's data.
#pragma once

#include "codegen/export/bundle.h"
#include "runtime/device/kind.h"

// Runs the recipes of each edition on `host`, adds a port for each distinct result, and sets the
// editions' `port_of`. Runs inside arena_try on the bundle's arena.
void add_prepared_ports(bundle *b, device host);

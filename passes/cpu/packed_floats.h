// Packed weights times an input of floats.
#pragma once

#include "passes/cpu/packed_writer.h"

// For a few rows: each decodes the weights for itself, and sums in registers.
void emit_row_by_row(const packed_writer *w);
// For more: they share a panel of decoded weights, which is small enough to stay in L1.
void emit_with_panels(const packed_writer *w);

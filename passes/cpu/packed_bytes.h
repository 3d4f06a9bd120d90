// Packed weights times an input of signed bytes. OP_DOT multiplies a quad of each in every lane.
#pragma once

#include "passes/cpu/packed_writer.h"

// With scales. A block of weights is unpacked into registers, and all the rows pass over it.
void emit_scaled_bytes(const packed_writer *w);
// With none: a register tile of i32.
void emit_integer_tiles(const packed_writer *w);

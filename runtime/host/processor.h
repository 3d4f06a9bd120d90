// What this processor can run.
#pragma once

#include "base/error.h"
#include "ir/target/target.h"

typedef struct host_target {
    const char *name;
    instruction_set isa;
    int vector_bytes, vector_registers;
} host_target;

// The target of that name, which may be "native", if this processor can run it.
frit_status host_target_named(const char *name, const host_target **result);
// Whether this processor multiplies bytes in one instruction, with the vectors of `isa`.
bool host_has_byte_dot(instruction_set isa);
// Whether it multiplies matrices of them too. The system may still refuse that to a process.
bool host_has_byte_tiles(instruction_set isa);
// `h` with this processor's cache sizes.
target host_describe(const host_target *h);

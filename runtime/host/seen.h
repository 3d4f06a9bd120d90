// What this process has met before, for telling users why something was planned or compiled again.
#pragma once

#include <stdbool.h>
#include <stdint.h>

// Notes a hash, and returns whether it had been noted already. Among thousands, some are forgotten.
bool seen_before(uint64_t hash);

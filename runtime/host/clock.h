// The time.
#pragma once

#include <stdint.h>

// A monotonic clock, in nanoseconds.
int64_t clock_now(void);

// The counters of frit/profile.h. Any thread may add to them.
#pragma once

#include <frit/profile.h>

void counter_add(frit_counter counter, int64_t amount);
// Adds to the live bytes, or takes from them, and keeps the peak.
void counter_add_bytes(int64_t bytes);

// The process's settings, as the library reads them. The public getters serve for most.
#pragma once

#include "base/error.h"

#include <frit/settings.h>

enum { DEBUG_TIMES = 1, DEBUG_GRAPH, DEBUG_LOOPS, DEBUG_SOURCE };

typedef enum compile_policy { COMPILE_ADAPTIVE, COMPILE_ALWAYS, COMPILE_NEVER } compile_policy;
compile_policy settings_compile_policy(void);

// Fails if the environment gave a setting a senseless value that nothing has replaced since.
frit_status settings_check(void);

// How long an idle thread spins before it sleeps.
int64_t settings_spin_nanoseconds(void);

// Changes whenever programs made before should no longer be found in a plan cache.
int settings_epoch(void);
void settings_advance_epoch(void);

// FRIT_ERROR_INTERRUPTED if the host asks to stop. Costs nanoseconds, since it seldom asks.
frit_status interrupt_check(void);

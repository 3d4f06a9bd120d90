// Telling a user at a terminal what a long wait is for, on one line that is erased afterwards.
#pragma once

#include "base/error.h"

// These two bracket a wait of this thread. They nest, and the outermost pair counts.
void progress_begin(void);
void progress_end(void);

// Says what is going on, if the wait has lasted two seconds. Cheap enough to call all the time.
void progress_show(const char *format, ...) PRINTF_LIKE(1);

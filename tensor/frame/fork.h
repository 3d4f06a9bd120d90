// The list of threads, which a forked child needs in order to do without them.
#pragma once

#include "tensor/context/thread.h"

// Both need the lock. The second leaves the pending work of `t` to whoever reads it next.
void thread_enlist(thread *t);
void thread_discharge(thread *t);

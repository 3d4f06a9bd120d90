// Sharing independent tasks among threads.
#pragma once

#include <stdbool.h>
#include <stdint.h>

// Does the tasks from `first` up to `end`. No two calls in progress have the same `thread`.
typedef void task_function(void *context, int64_t first, int64_t end, int thread);

// The threads that the caller may use now: one inside the host's parallel region or after a fork.
int parallel_threads(void);

// Calls `work` on ranges that cover the tasks once. With `even_split` there is about one a thread.
void parallel_for(int threads, int64_t tasks, bool even_split, task_function *work, void *context);

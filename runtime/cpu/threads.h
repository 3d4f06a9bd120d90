// The threads that help a caller with its kernels.
#pragma once

typedef void thread_function(void *context, int thread);

// Calls `body` as thread 0, and lets up to `threads - 1` others call it too, each with a number of
// its own below `threads`. They may come late, more than once or never, so the caller's own call
// must do whatever is left. Returns when no thread is in `body`.
void threads_run(int threads, thread_function *body, void *context);

// If the system has refused this thread a helper, ends those that it has, to make room for a
// compiler. The next run starts them again.
void threads_make_room(void);

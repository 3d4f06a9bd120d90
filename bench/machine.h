// What this machine can do at best, measured by plain loops on as many threads as frit uses.
#pragma once

#include <stddef.h>

double seconds_now(void);

// Floating-point operations a second, in f32, counting a multiply-add as two.
double peak_flops(int threads);

// A copy that reads and writes `bytes` in all. Bandwidth depends on how much fits in the caches, so
// each workload is compared with a copy of its own size.
typedef struct stream stream;

// NULL if there is no memory for it.
stream *stream_new(size_t bytes, int threads);
void stream_run(const stream *s);
void stream_free(stream *s);

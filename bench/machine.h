// What this machine can do at best, measured by plain loops on as many threads as frit uses.
#pragma once

#include <stddef.h>

double seconds_now(void);

// Floating-point operations a second, in f32, counting a multiply-add as two.
double peak_flops(int threads);

// Reads the first half of `words` and writes the second. Both halves have `count` words.
void stream_copy(unsigned *words, size_t count, int threads);

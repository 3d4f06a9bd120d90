// The check that stands between a schedule and an emitter.
#pragma once

#include "ir/loop/loop.h"

// Fails the pool's arena, with the statement at fault, if `k` uses a variable outside its loop, a
// local outside the block that declares it, or a value that no S_LET in scope has given.
void kernel_verify(pool *p, const kernel *k);

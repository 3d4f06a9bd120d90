// Running a model as compiled functions. Most models are one. A node that needs a value, as NonZero
// does, cannot be traced: it runs by itself, between two *segments*.
#pragma once

#include "import/onnx/replay/walk.h"

typedef struct segment_cache segment_cache;

// It lasts as long as the arena. Any threads may use it at once.
segment_cache *segment_cache_new(arena *a, const onnx_function *main);
// Given the items of the main graph's inputs, fills the slots of its outputs.
void run_in_segments(segment_cache *cache, onnx_frame *f);

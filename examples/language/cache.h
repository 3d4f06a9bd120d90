// The keys and values of the tokens so far, which later tokens attend to.
#pragma once

#include <frit/frit.h>

typedef struct kv_cache {
    frit_tensor *keys, *values; // for each layer, [1, heads, capacity, head width]
    int64_t seen;               // how many places count in this step, which is a dynamic size
} kv_cache;

// Causal attention of q [batch, heads, length, head width], whose heads may share those of k and v.
// With a cache, k and v are first written into it at `positions`, and q attends to all that it
// holds.
frit_tensor attend_causally(frit_tensor q, frit_tensor k, frit_tensor v, frit_tensor positions,
                            const kv_cache *cache, int64_t layer);

#include "cache.h"

frit_tensor attend_causally(frit_tensor q, frit_tensor k, frit_tensor v, frit_tensor positions,
                            const kv_cache *cache, int64_t layer) {
    frit_attention_options options = {.is_causal = !cache, .enable_gqa = true};
    if (cache) {
        k = frit_narrow(frit_index_copy_(cache->keys[layer], 2, positions, k), 2, 0, cache->seen);
        v = frit_narrow(frit_index_copy_(cache->values[layer], 2, positions, v), 2, 0, cache->seen);
        if (frit_size(positions, 0) != 1) // A single token is the last, and so sees everything.
            options.attn_mask =
                frit_le(frit_arange_int(0, cache->seen, 1, FRIT_I64), frit_unsqueeze(positions, 1));
    }
    return frit_scaled_dot_product_attention(q, k, v, &options);
}

// Llama in plain tensor operations. The same code runs weights of f32, f16, bf16 and every
// quantised type, since each is an f32 matrix to it. frit decodes them inside the products.
#include "model.h"

static frit_tensor as_f32(frit_tensor weight) {
    return frit_dtype_of(weight) == FRIT_F32 ? weight : frit_cast(weight, FRIT_F32);
}

static frit_tensor project(const llama *m, frit_tensor x, frit_tensor weight) {
    if (m->rounds_activations && frit_quantization(weight))
        x = frit_quantize_activations(x);
    return frit_linear(x, as_f32(weight), FRIT_UNDEFINED);
}

static frit_tensor norm(const llama *m, frit_tensor x, frit_tensor weight) {
    return frit_rms_norm(x, FRIT_DIMS(m->width), as_f32(weight), m->epsilon);
}

// From [batch, length, width] to [batch, heads, length, head width].
static frit_tensor heads_of(const llama *m, frit_tensor x, frit_tensor weight) {
    frit_dims heads = FRIT_DIMS(frit_size(weight, 0) / m->head_width, m->head_width);
    return frit_transpose(frit_unflatten(project(m, x, weight), 2, heads), 1, 2);
}

typedef struct rotation {
    frit_tensor cos, sin; // [length, head width]
} rotation;

// Turns each pair (a, b) into (a cos - b sin, b cos + a sin). The signs are in the angles.
static frit_tensor rotate(const llama *m, frit_tensor x, rotation by) {
    int64_t pairs = m->head_width / 2;
    frit_dims split = m->pairs_are_adjacent ? FRIT_DIMS(pairs, 2) : FRIT_DIMS(2, pairs);
    frit_tensor partners =
        frit_flip(frit_unflatten(x, 3, split), FRIT_DIMS(m->pairs_are_adjacent ? 4 : 3));
    return frit_add(frit_mul(x, by.cos), frit_mul(frit_flatten(partners, 3, 4), by.sin));
}

frit_tensor llama_states(const void *model, frit_tensor tokens, frit_tensor positions,
                         const kv_cache *cache) {
    const llama *m = model;
    frit_tensor angles = frit_mul(frit_unsqueeze(frit_cast(positions, FRIT_F32), 1), m->speeds);
    rotation by = {frit_cos(angles), frit_sin(angles)};
    frit_tensor x = as_f32(frit_embedding(tokens, m->weights[EMBEDDING]));
    for (int64_t layer = 0; layer < m->layers; layer++) {
        const frit_tensor *w = m->weights + MODEL_WEIGHTS + layer * LAYER_WEIGHTS;
        frit_tensor h = norm(m, x, w[ATTENTION_NORM]);
        frit_tensor q = rotate(m, heads_of(m, h, w[QUERY]), by);
        frit_tensor k = rotate(m, heads_of(m, h, w[KEY]), by);
        h = attend_causally(q, k, heads_of(m, h, w[VALUE]), positions, cache, layer);
        x = frit_add(x, project(m, frit_flatten(frit_transpose(h, 1, 2), 2, 3), w[MIX]));
        h = norm(m, x, w[MLP_NORM]);
        h = frit_mul(frit_silu(project(m, h, w[GATE])), project(m, h, w[UP]));
        x = frit_add(x, project(m, h, w[DOWN]));
    }
    return norm(m, x, m->weights[FINAL_NORM]);
}

frit_tensor llama_logits(const void *model, frit_tensor states) {
    const llama *m = model;
    return project(m, states, m->weights[OUTPUT]);
}

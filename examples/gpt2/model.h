// GPT-2: its weights as published, and its forward pass, with or without a key-value cache.
#pragma once

#include "cache.h"

typedef struct weight_name {
    char text[64];
} weight_name;

typedef struct gpt2 {
    int64_t layers, heads, width, hidden_width, context, vocabulary;
    double epsilon;
    int weight_count;
    frit_tensor *weights; // owned by the scope that loaded them
} gpt2;

// Reads config.json in `folder`, and the weights from `file`, or if that is NULL from the folder's
// model.safetensors. It complains and returns false if that fails; free the model either way.
bool gpt2_load(gpt2 *model, const char *folder, const char *file);
void gpt2_free(gpt2 *model);
// The published name of a weight, after `prefix`.
weight_name gpt2_weight_name(const char *prefix, int index);

// The final states [batch, length, width] of `tokens` [batch, length] at `positions` [length]. With
// a cache, the tokens are written into it in place and attend to what it holds.
frit_tensor gpt2_forward(const void *model, frit_tensor tokens, frit_tensor positions,
                         const kv_cache *cache);
// The score of every token as the one after each state.
frit_tensor gpt2_logits(const void *model, frit_tensor states);

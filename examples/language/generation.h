// The loop that makes text, for any model that is a stack of causal attention layers.
#pragma once

#include "cache.h"
#include "tokenizer.h"

typedef struct language_model {
    const void *network;
    // The final states [1, length, width] of `tokens` [1, length] at `positions` [length].
    frit_tensor (*states)(const void *network, frit_tensor tokens, frit_tensor positions,
                          const kv_cache *cache);
    // The score of every token as the one after each state.
    frit_tensor (*logits)(const void *network, frit_tensor states);
    int64_t layers, heads, head_width; // of the cache
    frit_dtype dtype;
    const tokenizer *words;
    token_list endings; // the tokens that end a text
} language_model;

typedef struct sampling {
    int64_t top_k; // 1 is greedy
    double temperature;
} sampling;

// The options of support.h that set a `sampling` and a seed.
#define SAMPLING_OPTIONS(s, seed)                                                                  \
    {"top-k", "sample among this many of the likeliest (1, which is greedy)",                      \
     .integer = &(s).top_k},                                                                       \
        {"temperature", "divides the logits before sampling (1)", .real = &(s).temperature}, {     \
        "seed", "of the sampling (0)", .integer = &(seed)                                          \
    }

// A text in progress, of at most `context` tokens. Its tensors belong to the current scope.
typedef struct generator generator;
generator *generator_new(const language_model *model, sampling s, int64_t context);
void generator_free(generator *g);
// Forgets the text so far.
void generator_restart(generator *g);

// Adds `prompt` to the text, then prints at most `limit` tokens that continue it, and a line of
// timings. Unless it is NULL, `logits_file` gets the logits of each. It complains and returns false
// if that fails.
bool generate(generator *g, const token_list *prompt, int64_t limit, const char *logits_file);

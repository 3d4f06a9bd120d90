// A model of Llama's family: its weights and tokenizer, and its forward pass.
#pragma once

#include "generation.h"

// The weights lie in one array: these, and then those of each layer.
enum { EMBEDDING, FINAL_NORM, OUTPUT, MODEL_WEIGHTS };
enum { ATTENTION_NORM, QUERY, KEY, VALUE, MIX, MLP_NORM, GATE, UP, DOWN, LAYER_WEIGHTS };

typedef struct llama {
    int64_t layers, width, hidden_width, heads, kv_heads, head_width, context, vocabulary;
    double epsilon;
    // Rotary positions turn pairs of a head's elements: neighbours, or else one from each half.
    bool pairs_are_adjacent;
    frit_tensor speeds;   // [head width]: each pair's angle for one position, negated for its first
    frit_tensor *weights; // owned by the scope that loaded them, like `speeds`
    bool rounds_activations; // to 8 bits, before a product with a quantised weight

    tokenizer *words;
    int64_t first_token; // what starts every text, or NO_TOKEN
    token_list endings;
    char *chat_template; // or NULL
} llama;

// Reads a GGUF file, or a folder as transformers saves one. It complains and returns false if that
// fails; free the model either way.
bool llama_load(llama *model, const char *source);
void llama_free(llama *model);

// As in language_model. The cache may be NULL.
frit_tensor llama_states(const void *model, frit_tensor tokens, frit_tensor positions,
                         const kv_cache *cache);
frit_tensor llama_logits(const void *model, frit_tensor states);

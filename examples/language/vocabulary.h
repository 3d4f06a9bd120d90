// Tokenizers from the files that they are published in. Each function complains and returns NULL if
// it fails.
#pragma once

#include "tokenizer.h"

#include <frit/frit.h>

#define GPT2_END_OF_TEXT "<|endoftext|>"

// GPT-2's vocab.json and merges.txt.
tokenizer *tokenizer_from_gpt2(const char *folder);
// The tokenizer.json of Hugging Face's tokenizers. `*first` gets the token that it puts before any
// text, or NO_TOKEN.
tokenizer *tokenizer_from_json(const char *file, int64_t *first);
// The metadata of a GGUF file, which is called `name`.
tokenizer *tokenizer_from_gguf(const frit_file *file, const char *name, int64_t *first);

// Loads GPT-2's tokenizer in `folder` just to encode one file, or returns false.
bool tokenize_file(const char *folder, const char *file, token_list *tokens);

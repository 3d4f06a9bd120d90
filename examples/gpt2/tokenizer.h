// GPT-2's byte-pair tokenizer.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct tokenizer tokenizer;

typedef struct token_list {
    int64_t *ids; // to free()
    size_t count;
} token_list;

// Reads vocab.json and merges.txt. It complains and returns NULL if that fails.
tokenizer *tokenizer_load(const char *folder);
void tokenizer_free(tokenizer *t);

// Complains and returns false if `text` is not UTF-8.
bool tokenizer_encode(const tokenizer *t, const char *text, token_list *tokens);
// Loads the tokenizer in `folder` just to encode one file.
bool tokenize_file(const char *folder, const char *file, token_list *tokens);
// The bytes that a token stands for, which may be only part of a character.
const char *tokenizer_bytes(const tokenizer *t, int64_t id, size_t *length);
// The token that separates documents.
int64_t tokenizer_end_of_text(const tokenizer *t);

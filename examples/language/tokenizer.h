// A byte-pair tokenizer, as GPT-2 and its descendants have.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct tokenizer tokenizer;

typedef struct token_list {
    int64_t *ids; // to free()
    size_t count;
} token_list;

enum { NO_TOKEN = -1, MOST_PATTERNS = 2 };

// What a tokenizer is made from. Except in special tokens, each byte is spelled as a visible
// character, as the files have it.
typedef struct vocabulary {
    size_t size, merge_count;
    const char **tokens; // by id; NULL where there is none
    bool *special;       // by id: it is found in the text as a whole, before that is cut into words
    const char **merges; // each is "left right", and the first has priority
    // The text is cut at the matches of the first, and each part at those of the second, if any.
    const char *patterns[MOST_PATTERNS];
    bool whole_words; // a word that is a token is taken as it is, with no merging
} vocabulary;

// Keeps nothing of `v`. It complains about `file` and returns NULL if that fails.
tokenizer *tokenizer_new(const vocabulary *v, const char *file);
void tokenizer_free(tokenizer *t);

// These two add to `tokens`, or complain and return false. In plain text, what looks like a special
// token is just text.
bool tokenizer_encode(const tokenizer *t, const char *text, token_list *tokens);
bool tokenizer_encode_plain(const tokenizer *t, const char *text, token_list *tokens);
void token_list_add(token_list *tokens, int64_t id);

// The bytes that a token stands for, which may be only part of a character.
const char *tokenizer_bytes(const tokenizer *t, int64_t id, size_t *length);
// The special token with that text, or NO_TOKEN.
int64_t tokenizer_special(const tokenizer *t, const char *text);

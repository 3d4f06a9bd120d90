// Reading the text of a header a token at a time. Every function skips white space first, and
// malformed text fails through the arena with its position.
//
// JSON is read here and not by Jansson, whose lexer drops characters when memory runs out, and
// recurses deeper than a small stack allows.
#pragma once

#include "base/arena.h"

#define MALFORMED(a, ...) arena_fail((a), FRIT_ERROR_FILE, __VA_ARGS__)

typedef struct scanner {
    arena *arena;
    const char *start; // of the file
    const char *at, *end;
} scanner;

// The next character, or 0 at the end.
char scan_peek(scanner *s);
bool scan_accept(scanner *s, const char *word);
void scan_expect(scanner *s, const char *word);
void scan_end(scanner *s);
_Noreturn void scan_expected(const scanner *s, const char *what);
// Decimal digits. Any number past MAX_ELEMENTS is read as one more than that.
int64_t scan_size(scanner *s);

// Runs its statement with the scanner at each item of a JSON list or object.
#define each_json_item(s, opener, closer)                                                          \
    for (bool more_ = (scan_expect((s), (opener)), !scan_accept((s), (closer))); more_;            \
         more_ = scan_accept((s), ",") || (scan_expect((s), (closer)), false))

// In UTF-8, with no null characters.
const char *scan_json_string(scanner *s);
// A string and the colon after it.
const char *scan_json_key(scanner *s);
void skip_json_value(scanner *s);

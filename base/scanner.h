// Reading text a token at a time. Malformed text fails through the arena, with its position.
#pragma once

#include "base/arena.h"

typedef struct scanner {
    arena *arena;
    const char *subject; // what messages call the text, such as "header"
    const char *start;   // what positions count from
    const char *at, *end;
} scanner;

bool scan_is_at(const scanner *s, const char *any_of);
// Takes the next byte, which is 0 at the end.
uint8_t scan_byte(scanner *s);
_Noreturn void scan_expected(const scanner *s, const char *what);

// The rest skip white space first.

// The next character, or 0 at the end.
char scan_peek(scanner *s);
bool scan_accept(scanner *s, const char *word);
void scan_expect(scanner *s, const char *word);
void scan_end(scanner *s);
// Decimal digits. Any number past 2^59, which is more than any size, is read as that.
int64_t scan_size(scanner *s);

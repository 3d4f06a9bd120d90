// A cursor over bytes that need not end in a null.
#include "base/scanner.h"

#include "base/integer.h"
#include "base/text.h"

#include <string.h>

bool scan_is_at(const scanner *s, const char *any_of) {
    return s->at < s->end && *s->at && strchr(any_of, *s->at);
}

uint8_t scan_byte(scanner *s) { return s->at < s->end ? *s->at++ : 0; }

char scan_peek(scanner *s) {
    while (scan_is_at(s, " \t\r\n"))
        s->at++;
    return s->at < s->end ? *s->at : '\0';
}

bool scan_accept(scanner *s, const char *word) {
    size_t length = strlen(word);
    scan_peek(s);
    if ((size_t)(s->end - s->at) < length || memcmp(s->at, word, length) != 0)
        return false;
    s->at += length;
    return true;
}

void scan_expected(const scanner *s, const char *what) {
    arena_fail(s->arena, FRIT_ERROR_FILE, "the %s is malformed: expected %s at byte %td",
               s->subject, what, s->at - s->start);
}

void scan_expect(scanner *s, const char *word) {
    if (!scan_accept(s, word))
        scan_expected(s, arena_printf(s->arena, "\"%s\"", word));
}

void scan_end(scanner *s) {
    scan_peek(s);
    if (s->at < s->end)
        scan_expected(s, "its end");
}

int64_t scan_size(scanner *s) {
    scan_peek(s);
    const char *first = s->at;
    int64_t size = 0;
    while (scan_is_at(s, "0123456789"))
        size = min64(size * 10 + (*s->at++ - '0'), INT64_C(1) << 59);
    if (s->at == first || scan_is_at(s, ".eE"))
        scan_expected(s, "a whole number that is not negative");
    return size;
}

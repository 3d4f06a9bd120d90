// A cursor over bytes that need not end in a null, and the little of JSON that a header needs.
#include "tensor/io/scanner.h"

#include "base/integer.h"
#include "base/text.h"
#include "ir/graph/type.h"

#include <string.h>

enum {
    MAX_DEPTH = 32,
    HIGH_SURROGATES = 0xd800,
    LOW_SURROGATES = 0xdc00,
    AFTER_SURROGATES = 0xe000,
    LAST_CHARACTER = 0x10ffff,
};

// The least character that UTF-8 writes with this many bytes after the first.
static const uint32_t least_character[] = {0, 0x80, 0x800, 0x10000};

static bool is_at(const scanner *s, const char *any_of) {
    return s->at < s->end && *s->at && strchr(any_of, *s->at);
}

static uint8_t next_byte(scanner *s) { return s->at < s->end ? *s->at++ : 0; }

char scan_peek(scanner *s) {
    while (is_at(s, " \t\r\n"))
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
    MALFORMED(s->arena, "the header is malformed: expected %s at byte %td", what, s->at - s->start);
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
    while (is_at(s, "0123456789"))
        size = min64(size * 10 + (*s->at++ - '0'), MAX_ELEMENTS + 1);
    if (s->at == first || is_at(s, ".eE"))
        scan_expected(s, "a whole number that is not negative");
    return size;
}

static uint32_t scan_code_unit(scanner *s) {
    uint32_t unit = 0;
    for (int i = 0; i < 4; i++) {
        if (!is_at(s, "0123456789abcdefABCDEF"))
            scan_expected(s, "a hexadecimal digit");
        char digit = *s->at++;
        unit = unit * 16 + (digit <= '9' ? digit - '0' : (digit | 0x20) - 'a' + 10);
    }
    return unit;
}

// These two give 0 for what is no character.
static uint32_t scan_escape(scanner *s) {
    static const char letters[] = "\"\\/bfnrt", meanings[] = "\"\\/\b\f\n\r\t";
    if (is_at(s, letters))
        return meanings[strchr(letters, *s->at++) - letters];
    uint32_t high = next_byte(s) == 'u' ? scan_code_unit(s) : 0;
    if (high < HIGH_SURROGATES || high >= LOW_SURROGATES)
        return high;
    bool paired = next_byte(s) == '\\';
    uint32_t low = paired && next_byte(s) == 'u' ? scan_code_unit(s) : 0;
    if (low < LOW_SURROGATES || low >= AFTER_SURROGATES)
        return 0;
    return 0x10000 + ((high - HIGH_SURROGATES) << 10) + (low - LOW_SURROGATES);
}

static uint32_t scan_utf8(scanner *s, uint8_t first) {
    if (first < 0xc0 || first >= 0xf8)
        return first >= ' ' && first < 0x80 ? first : 0;
    int more = 1 + (first >= 0xe0) + (first >= 0xf0);
    uint32_t character = first & (0x3f >> more);
    for (int i = 0; i < more; i++) {
        uint8_t byte = next_byte(s);
        if ((byte & 0xc0) != 0x80)
            return 0;
        character = character << 6 | (byte & 0x3f);
    }
    return character < least_character[more] ? 0 : character;
}

static void append_utf8(text *out, uint32_t character) {
    static const uint8_t leads[] = {0, 0xc0, 0xe0, 0xf0};
    int more = 3;
    while (character < least_character[more])
        more--;
    char bytes[4] = {(char)(leads[more] | character >> 6 * more)};
    for (int i = 1; i <= more; i++)
        bytes[i] = (char)(0x80 | (character >> 6 * (more - i) & 0x3f));
    text_append(out, bytes, 1 + more);
}

const char *scan_json_string(scanner *s) {
    if (!scan_accept(s, "\""))
        scan_expected(s, "a string");
    text string = {.arena = s->arena};
    for (uint8_t byte = next_byte(s); byte != '"'; byte = next_byte(s)) {
        uint32_t character = byte == '\\' ? scan_escape(s) : scan_utf8(s, byte);
        if (character == 0 || character > LAST_CHARACTER ||
            (character >= HIGH_SURROGATES && character < AFTER_SURROGATES))
            scan_expected(s, "a UTF-8 character or a closing quote");
        append_utf8(&string, character);
    }
    return text_string(&string);
}

const char *scan_json_key(scanner *s) {
    const char *key = scan_json_string(s);
    scan_expect(s, ":");
    return key;
}

static void skip_nested(scanner *s, int depth) {
    char first = scan_peek(s);
    if (depth > MAX_DEPTH)
        MALFORMED(s->arena, "the header nests more than %d deep", MAX_DEPTH);
    if (first == '{') {
        each_json_item (s, "{", "}") {
            scan_json_key(s);
            skip_nested(s, depth + 1);
        }
    } else if (first == '[') {
        each_json_item (s, "[", "]")
            skip_nested(s, depth + 1);
    } else if (first == '"') {
        scan_json_string(s);
    } else if (is_at(s, "-0123456789")) {
        while (is_at(s, "+-.eE0123456789"))
            s->at++;
    } else if (!scan_accept(s, "true") && !scan_accept(s, "false") && !scan_accept(s, "null")) {
        scan_expected(s, "a value");
    }
}

void skip_json_value(scanner *s) { skip_nested(s, 1); }

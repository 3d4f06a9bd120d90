// Nothing is built in memory: a reader asks for the token that it expects next, and a writer prints
// its own punctuation. So a header of any size costs only the strings that are kept, and running
// out of memory leaves through the arena like any other failure.
#include "base/json.h"

#include <math.h>
#include <stdio.h>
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

static uint32_t scan_code_unit(scanner *s) {
    uint32_t unit = 0;
    for (int i = 0; i < 4; i++) {
        if (!scan_is_at(s, "0123456789abcdefABCDEF"))
            scan_expected(s, "a hexadecimal digit");
        char digit = *s->at++;
        unit = unit * 16 + (digit <= '9' ? digit - '0' : (digit | 0x20) - 'a' + 10);
    }
    return unit;
}

// These two give 0 for what is no character.
static uint32_t scan_escape(scanner *s) {
    static const char letters[] = "\"\\/bfnrt", meanings[] = "\"\\/\b\f\n\r\t";
    if (scan_is_at(s, letters))
        return meanings[strchr(letters, *s->at++) - letters];
    uint32_t high = scan_byte(s) == 'u' ? scan_code_unit(s) : 0;
    if (high < HIGH_SURROGATES || high >= LOW_SURROGATES)
        return high;
    bool paired = scan_byte(s) == '\\';
    uint32_t low = paired && scan_byte(s) == 'u' ? scan_code_unit(s) : 0;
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
        uint8_t byte = scan_byte(s);
        if ((byte & 0xc0) != 0x80)
            return 0;
        character = character << 6 | (byte & 0x3f);
    }
    return character < least_character[more] ? 0 : character;
}

static bool is_character(uint32_t code) {
    return code > 0 && code <= LAST_CHARACTER &&
           (code < HIGH_SURROGATES || code >= AFTER_SURROGATES);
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
    for (uint8_t byte = scan_byte(s); byte != '"'; byte = scan_byte(s)) {
        uint32_t character = byte == '\\' ? scan_escape(s) : scan_utf8(s, byte);
        if (!is_character(character))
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
        arena_fail(s->arena, FRIT_ERROR_FILE, "the %s nests more than %d deep", s->subject,
                   MAX_DEPTH);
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
    } else if (scan_is_at(s, "-0123456789")) {
        while (scan_is_at(s, "+-.eE0123456789"))
            s->at++;
    } else if (!scan_accept(s, "true") && !scan_accept(s, "false") && !scan_accept(s, "null")) {
        scan_expected(s, "a value");
    }
}

void skip_json_value(scanner *s) { skip_nested(s, 1); }

bool is_utf8(const char *string) {
    scanner s = {.at = string, .end = string + strlen(string)};
    for (uint8_t byte = scan_byte(&s); byte; byte = scan_byte(&s))
        if (byte >= ' ' && !is_character(scan_utf8(&s, byte)))
            return false;
    return true;
}

void put_json_string(text *out, const char *string) { put_json_bytes(out, string, strlen(string)); }

void put_json_bytes(text *out, const char *bytes, size_t length) {
    text_put(out, "\"");
    for (const char *c = bytes; c < bytes + length; c++) {
        if ((uint8_t)*c < ' ')
            text_printf(out, "\\u%04x", *c);
        else if (*c == '"' || *c == '\\')
            text_printf(out, "\\%c", *c);
        else
            text_append(out, c, 1);
    }
    text_put(out, "\"");
}

number_text spell_float(double x, int digits) {
    char local[64];
    (void)snprintf(local, sizeof local, "%.*g", digits, isnan(x) ? fabs(x) : x);
    number_text n;
    size_t length = 0;
    for (const char *c = local; *c && length + 1 < sizeof n.text; c++) {
        bool plain = strchr("0123456789+-einfa", *c);
        if (plain || n.text[length - 1] != '.') // A locale's decimal point may be several bytes.
            n.text[length++] = plain ? *c : '.';
    }
    n.text[length] = '\0';
    return n;
}

void put_json_float(text *out, double x) {
    number_text n = spell_float(x, 17);
    if (!isfinite(x))
        text_put(out, isnan(x) ? "NaN" : x > 0 ? "Infinity" : "-Infinity");
    else
        text_printf(out, "%s%s", n.text, strpbrk(n.text, ".e") ? "" : ".0");
}

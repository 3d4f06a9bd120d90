// Reading and writing JSON.
#pragma once

#include "base/scanner.h"
#include "base/text.h"

// Runs its statement with the scanner at each item of a list or object.
#define each_json_item(s, opener, closer)                                                          \
    for (bool more_ = (scan_expect((s), (opener)), !scan_accept((s), (closer))); more_;            \
         more_ = scan_accept((s), ",") || (scan_expect((s), (closer)), false))

// In UTF-8, with no null characters.
const char *scan_json_string(scanner *s);
// A string and the colon after it.
const char *scan_json_key(scanner *s);
void skip_json_value(scanner *s);

bool is_utf8(const char *string);
// Appends `string`, which must be UTF-8, quoted and escaped.
void put_json_string(text *out, const char *string);
// The same for any bytes. Those that are not ASCII are copied as they are.
void put_json_bytes(text *out, const char *bytes, size_t length);
// Exactly, and so that it reads as a float. Like Python, it spells NaN and Infinity.
void put_json_float(text *out, double x);

typedef struct number_text {
    char text[32];
} number_text;

// As "%.*g", but the same whatever the host's locale.
number_text spell_float(double x, int digits);

// Protobuf's wire format. A message is a run of numbered fields, each a number or a run of bytes.
// Nothing is copied, so a weight is read where it lies in the file. Failures leave by arena_fail.
#pragma once

#include "base/vec.h"

#define MALFORMED_MODEL(a, ...) arena_fail((a), FRIT_ERROR_FILE, __VA_ARGS__)

typedef struct wire {
    arena *arena;
    const uint8_t *at, *end;
} wire;

typedef enum wire_kind {
    WIRE_VARINT = 0,
    WIRE_FIXED64 = 1,
    WIRE_BYTES = 2,
    WIRE_FIXED32 = 5,
} wire_kind;

typedef struct wire_field {
    uint64_t number;
    wire_kind kind;
    uint64_t bits; // of a number
    wire bytes;
} wire_field;

typedef VEC(int64_t) int64_vec;

// Takes the next field off `message`, or returns false at its end.
bool wire_next(wire *message, wire_field *f);

// Each of these requires the field to be of its kind.
int64_t wire_int(const wire_field *f);
double wire_float(const wire_field *f);
wire wire_bytes(const wire_field *f);
// A copy in the arena. It may not hold a zero byte.
const char *wire_string(const wire_field *f);
// Appends the bits of one number or, if they come packed, of several.
void wire_repeated(arena *a, const wire_field *f, wire_kind kind, int64_vec *numbers);

static inline size_t wire_length(wire w) { return (size_t)(w.end - w.at); }
double float_from_bits(uint64_t bits);

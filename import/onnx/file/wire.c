// Every length is checked against what is left of its message before it is followed.
#include "import/onnx/file/wire.h"

#include <string.h>

static _Noreturn void cut_short(const wire *w) {
    MALFORMED_MODEL(w->arena, "the file is truncated or damaged: a field runs past its end");
}

static _Noreturn void garbled(const wire *w) {
    MALFORMED_MODEL(w->arena, "the file is damaged, or is not an ONNX model");
}

static wire take_bytes(wire *w, uint64_t length) {
    if (length > wire_length(*w))
        cut_short(w);
    w->at += length;
    return (wire){w->arena, w->at - length, w->at};
}

static uint64_t take_number(wire *w, wire_kind kind) {
    uint64_t bits = 0;
    if (kind != WIRE_VARINT) {
        size_t length = kind == WIRE_FIXED32 ? 4 : 8;
        memcpy(&bits, take_bytes(w, length).at, length);
        return bits;
    }
    for (int shift = 0; shift < 64; shift += 7) {
        uint8_t byte = *take_bytes(w, 1).at;
        bits |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return bits;
    }
    garbled(w);
}

bool wire_next(wire *message, wire_field *f) {
    if (message->at == message->end)
        return false;
    uint64_t key = take_number(message, WIRE_VARINT);
    *f = (wire_field){.number = key >> 3, .kind = key & 7, .bytes = {message->arena}};
    if (f->number && f->kind == WIRE_BYTES)
        f->bytes = take_bytes(message, take_number(message, WIRE_VARINT));
    else if (f->number && (f->kind <= WIRE_FIXED64 || f->kind == WIRE_FIXED32))
        f->bits = take_number(message, f->kind);
    else
        garbled(message);
    return true;
}

static const wire_field *of_kind(const wire_field *f, wire_kind kind) {
    if (f->kind != kind)
        garbled(&f->bytes);
    return f;
}

double float_from_bits(uint64_t bits) {
    float number;
    memcpy(&number, &(uint32_t){(uint32_t)bits}, sizeof number);
    return number;
}

int64_t wire_int(const wire_field *f) { return (int64_t)of_kind(f, WIRE_VARINT)->bits; }
double wire_float(const wire_field *f) { return float_from_bits(of_kind(f, WIRE_FIXED32)->bits); }
wire wire_bytes(const wire_field *f) { return of_kind(f, WIRE_BYTES)->bytes; }

const char *wire_string(const wire_field *f) {
    wire w = wire_bytes(f);
    if (memchr(w.at, 0, wire_length(w)))
        MALFORMED_MODEL(w.arena, "the file is damaged: a name holds a zero byte");
    return memcpy(arena_alloc(w.arena, wire_length(w) + 1, 1), w.at, wire_length(w));
}

void wire_repeated(arena *a, const wire_field *f, wire_kind kind, int64_vec *numbers) {
    if (f->kind != WIRE_BYTES)
        vec_push(a, numbers, (int64_t)of_kind(f, kind)->bits);
    for (wire packed = f->bytes; packed.at != packed.end;)
        vec_push(a, numbers, (int64_t)take_number(&packed, kind));
}

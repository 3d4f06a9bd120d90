// What the readers of the two formats have in common.
#include "tensor/io/format.h"

#include "base/integer.h"

#include <string.h>

bool read_field(scanner *s, array_reading *r, const char *key) {
    for (int i = 0; i < ARRAY_FIELDS; i++) {
        if (strcmp(key, r->fields[i].key) != 0)
            continue;
        if (r->seen[i])
            MALFORMED(s->arena, "the header has a duplicate key \"%s\"", key);
        r->seen[i] = true;
        r->fields[i].read(s, &r->array);
        return true;
    }
    return false;
}

const char *missing_field(const array_reading *r) {
    for (int i = 0; i < ARRAY_FIELDS; i++)
        if (!r->seen[i])
            return r->fields[i].key;
    return NULL;
}

void refuse_lookalikes(arena *a, const char *bytes, int64_t size) {
    static const struct {
        const char *start, *kind;
    } kinds[] = {
        {"PK\3\4", "a zip archive, such as a .npz file or a PyTorch checkpoint"},
        {"\x1f\x8b\x08", "compressed with gzip"},
        {"version https:", "a Git LFS pointer, not the data that it points to"},
        {"<!DOCTYPE", "a web page"},
        {"\xef\xbb\xbf", "text with a byte order mark"},
    };
    if (size == 0)
        MALFORMED(a, "the file is empty");
    for (int i = 0; i < COUNT_OF(kinds); i++) {
        size_t length = strlen(kinds[i].start);
        if ((size_t)size >= length && memcmp(bytes, kinds[i].start, length) == 0)
            MALFORMED(a, "the file is %s", kinds[i].kind);
    }
}

bool count_within_limit(int64_t *count, int64_t size) {
    return !__builtin_mul_overflow(*count, max64(size, 1), count) && *count <= MAX_ELEMENTS;
}

uint64_t read_little_endian(const char *bytes, int size) {
    uint64_t value = 0;
    for (int i = 0; i < size; i++)
        value |= (uint64_t)(uint8_t)bytes[i] << 8 * i;
    return value;
}

void append_little_endian(text *out, uint64_t value, int size) {
    for (int i = 0; i < size; i++)
        text_append(out, &(char){(char)(value >> 8 * i)}, 1);
}

// A zip archive is its members, each after a local header, then a directory with an entry for each,
// then an end record that says where the directory is. Only the directory is trusted for sizes.
//
// A number too large for its field is stored as all ones, and the true one goes in a "zip64" extra
// field or end record. Like NumPy, frit gives every member such a field, whatever its size.
#include "tensor/io/zip.h"

#include "base/integer.h"
#include "tensor/io/catalogue.h"

#include <stdlib.h>
#include <string.h>

enum {
    LOCAL_BYTES = 30,
    END_BYTES = 22,
    LOCATOR_BYTES = 20,
    END64_BYTES = 56,
    ZIP64_FIELD = 1,
    PADDING_FIELD = 0xd935,
    ZIP64_VERSION = 45,
    MADE_ON_UNIX = 3 << 8,
    ENCRYPTED = 1,
    UTF8_NAME = 1 << 11,
    STORED = 0,
    DEFLATED = 8,
    EARLIEST_DATE = 1 << 5 | 1, // so that equal tensors give equal files
    MOST_DEFLATION = 1032,
    DATA_ALIGNMENT = 64,
};

static const char local_magic[] = "PK\3\4", entry_magic[] = "PK\1\2", end_magic[] = "PK\5\6",
                  end64_magic[] = "PK\6\6", locator_magic[] = "PK\6\7";

static bool has_magic(const char *bytes, const char *magic) { return memcmp(bytes, magic, 4) == 0; }

bool zip_recognises(const char *start) {
    return has_magic(start, local_magic) || has_magic(start, end_magic);
}

// Reading.

// Fields that are taken one after another.
typedef struct record {
    arena *arena;
    const char *at;
    int64_t left;
} record;

static void require_sound(arena *a, bool sound) {
    if (!sound)
        MALFORMED(a, "the zip archive's directory is damaged");
}

static record record_at(arena *a, const contents *c, int64_t offset, int64_t bytes) {
    return (record){a, contents_copy(a, c, offset, bytes), bytes};
}

static record take_bytes(record *r, int64_t bytes) {
    require_sound(r->arena, bytes <= r->left);
    r->at += bytes;
    r->left -= bytes;
    return (record){r->arena, r->at - bytes, bytes};
}

static int64_t take_number(record *r, int bytes) {
    uint64_t number = read_little_endian(take_bytes(r, bytes).at, bytes);
    require_sound(r->arena, number <= INT64_MAX / 4);
    return (int64_t)number;
}

static void take_magic(record *r, const char *magic) {
    require_sound(r->arena, has_magic(take_bytes(r, 4).at, magic));
}

// The end record is followed only by a comment, whose length has 16 bits.
static int64_t find_end(arena *a, const contents *c) {
    int64_t bytes = min64(c->size, END_BYTES + UINT16_MAX);
    const char *tail = contents_copy(a, c, c->size - bytes, bytes);
    for (int64_t at = bytes - END_BYTES; at >= 0; at--)
        if (has_magic(tail + at, end_magic))
            return c->size - bytes + at;
    MALFORMED(a, "the file is truncated, or not a zip archive: it has no directory at its end");
}

static stretch find_directory(arena *a, const contents *c, int64_t *count) {
    int64_t end_at = find_end(a, c), before = min64(end_at, LOCATOR_BYTES);
    record end = record_at(a, c, end_at - before, before + END_BYTES);
    record locator = take_bytes(&end, before);
    bool wide = before == LOCATOR_BYTES && has_magic(locator.at, locator_magic);
    if (wide) {
        take_bytes(&locator, 8);
        end = record_at(a, c, take_number(&locator, 8), END64_BYTES);
    }
    take_magic(&end, wide ? end64_magic : end_magic);
    take_bytes(&end, wide ? 28 : 6); // versions, and what concerns archives on several disks
    *count = take_number(&end, wide ? 8 : 2);
    int64_t bytes = take_number(&end, wide ? 8 : 4);
    return plain_stretch(take_number(&end, wide ? 8 : 4), bytes);
}

static void read_extra_fields(record extras, zip_member *m) {
    int64_t *numbers[] = {&m->stretch.bytes, &m->stretch.packed_bytes, &m->header_offset};
    while (extras.left >= 4) {
        int64_t kind = take_number(&extras, 2);
        record field = take_bytes(&extras, take_number(&extras, 2));
        for (int i = 0; kind == ZIP64_FIELD && i < COUNT_OF(numbers); i++)
            if (*numbers[i] == UINT32_MAX)
                *numbers[i] = take_number(&field, 8);
    }
}

static zip_member read_entry(record *r) {
    zip_member m = {0};
    take_magic(r, entry_magic);
    take_bytes(r, 4); // versions
    int64_t flags = take_number(r, 2), method = take_number(r, 2);
    take_bytes(r, 4); // time and date
    m.stretch.checksum = take_number(r, 4);
    m.stretch.packed_bytes = take_number(r, 4);
    m.stretch.bytes = take_number(r, 4);
    int64_t name_bytes = take_number(r, 2), extra_bytes = take_number(r, 2);
    int64_t comment_bytes = take_number(r, 2);
    take_bytes(r, 8); // disk and attributes
    m.header_offset = take_number(r, 4);
    m.name = arena_printf(r->arena, "%.*s", (int)name_bytes, take_bytes(r, name_bytes).at);
    read_extra_fields(take_bytes(r, extra_bytes), &m);
    take_bytes(r, comment_bytes);
    if (flags & ENCRYPTED || (method != STORED && method != DEFLATED))
        MALFORMED(r->arena, "\"%s\" is %s: unpack the archive first", m.name,
                  flags & ENCRYPTED ? "encrypted" : "compressed by a method other than deflate");
    m.stretch.packing = method == STORED ? PACKING_CHECKED : PACKING_DEFLATED;
    require_sound(r->arena, method == STORED
                                ? m.stretch.bytes == m.stretch.packed_bytes
                                : m.stretch.bytes / MOST_DEFLATION <= m.stretch.packed_bytes);
    return m;
}

// A local header ends with a name and extra fields, whose lengths may differ from the directory's.
static int64_t data_offset(arena *a, const contents *c, int64_t header_offset) {
    record local = record_at(a, c, header_offset, LOCAL_BYTES);
    take_magic(&local, local_magic);
    take_bytes(&local, local.left - 4);
    int64_t name_bytes = take_number(&local, 2);
    return header_offset + LOCAL_BYTES + name_bytes + take_number(&local, 2);
}

static int in_data_order(const void *a, const void *b) {
    const zip_member *left = a, *right = b;
    return (left->header_offset > right->header_offset) -
           (left->header_offset < right->header_offset);
}

zip_members zip_read(arena *a, const contents *c) {
    int64_t count = 0, covered = 0;
    stretch directory = find_directory(a, c, &count);
    require_header_fits(a, "zip archive's directory", directory.bytes);
    zip_members members = {0};
    for (record entries = record_at(a, c, directory.offset, directory.bytes); entries.left;)
        vec_push(a, &members, read_entry(&entries));
    require_sound(a, (uint16_t)members.count == (uint16_t)count); // Some writers let it wrap.
    if (members.count)
        qsort(members.at, members.count, sizeof *members.at, in_data_order);
    vec_each (m, &members) {
        m->stretch.offset = data_offset(a, c, m->header_offset);
        require_sound(a, m->header_offset >= covered);
        covered = m->stretch.offset + m->stretch.packed_bytes;
    }
    require_sound(a, covered <= directory.offset);
    return members;
}

// Writing.

// The fields that a local header and an entry have in common.
static void print_description(text *out, const zip_member *m, int64_t extra_bytes) {
    append_little_endian(out, ZIP64_VERSION, 2);
    append_little_endian(out, UTF8_NAME, 2);
    append_little_endian(out, m->stretch.packing == PACKING_DEFLATED ? DEFLATED : STORED, 2);
    append_little_endian(out, EARLIEST_DATE << 16, 4);
    append_little_endian(out, m->stretch.checksum, 4);
    append_little_endian(out, UINT64_MAX, 8); // both sizes
    append_little_endian(out, strlen(m->name), 2);
    append_little_endian(out, extra_bytes, 2);
}

static void print_field(text *out, int kind, const void *data, int64_t bytes) {
    append_little_endian(out, kind, 2);
    append_little_endian(out, bytes, 2);
    text_append(out, data, bytes);
}

static void print_zip64_field(text *out, const zip_member *m, bool with_offset) {
    text numbers = {.arena = out->arena};
    append_little_endian(&numbers, m->stretch.bytes, 8);
    append_little_endian(&numbers, m->stretch.packed_bytes, 8);
    append_little_endian(&numbers, m->header_offset, with_offset ? 8 : 0);
    print_field(out, ZIP64_FIELD, numbers.data, (int64_t)numbers.length);
}

// It is padded so that the data is aligned, and can be mapped.
static text local_header(arena *a, const zip_member *m) {
    static const char zeros[DATA_ALIGNMENT];
    text out = {.arena = a}, extras = {.arena = a};
    print_zip64_field(&extras, m, false);
    int64_t end = m->header_offset + LOCAL_BYTES + (int64_t)(strlen(m->name) + extras.length) + 4;
    print_field(&extras, PADDING_FIELD, zeros, round_up(end, DATA_ALIGNMENT) - end);
    text_put(&out, local_magic);
    print_description(&out, m, (int64_t)extras.length);
    text_put(&out, m->name);
    text_append(&out, extras.data, extras.length);
    return out;
}

void zip_start_member(arena *a, writer *w, zip_members *members, const char *name, bool compress) {
    if (strlen(name) > UINT16_MAX)
        arena_fail(a, FRIT_ERROR_LIMIT, "a name in a zip archive has at most %d bytes", UINT16_MAX);
    vec_push(a, members, (zip_member){name, writer_position(w)});
    text header = local_header(a, &vec_last(members));
    writer_put_text(w, &header);
    writer_start(w, compress ? PACKING_DEFLATED : PACKING_CHECKED);
}

void zip_finish_member(arena *a, writer *w, zip_members *members) {
    zip_member *m = &vec_last(members);
    m->stretch = writer_finish(w);
    text header = local_header(a, m);
    writer_amend(w, m->header_offset, &header);
}

static void print_entry(text *out, const zip_member *m) {
    text extras = {.arena = out->arena};
    print_zip64_field(&extras, m, true);
    text_put(out, entry_magic);
    append_little_endian(out, MADE_ON_UNIX | ZIP64_VERSION, 2);
    print_description(out, m, (int64_t)extras.length);
    append_little_endian(out, 0, 6);              // comment, disk and internal attributes
    append_little_endian(out, 0100644U << 16, 4); // a regular file, with the usual permissions
    append_little_endian(out, UINT32_MAX, 4);     // the offset
    text_put(out, m->name);
    text_append(out, extras.data, extras.length);
}

static void print_wide_end(text *out, int count, stretch directory) {
    text_put(out, end64_magic);
    append_little_endian(out, END64_BYTES - 12, 8); // what follows this field
    append_little_endian(out, MADE_ON_UNIX | ZIP64_VERSION, 2);
    append_little_endian(out, ZIP64_VERSION, 2);
    append_little_endian(out, 0, 8); // disks
    append_little_endian(out, count, 8);
    append_little_endian(out, count, 8);
    append_little_endian(out, directory.bytes, 8);
    append_little_endian(out, directory.offset, 8);
    text_put(out, locator_magic);
    append_little_endian(out, 0, 4); // the disk
    append_little_endian(out, directory.offset + directory.bytes, 8);
    append_little_endian(out, 1, 4); // the number of disks
}

void zip_write_directory(arena *a, writer *w, const zip_members *members) {
    text out = {.arena = a};
    vec_each (m, members)
        print_entry(&out, m);
    stretch directory = plain_stretch(writer_position(w), (int64_t)out.length);
    require_header_fits(a, "zip archive's directory", directory.bytes);
    if (members->count >= UINT16_MAX || directory.offset >= UINT32_MAX)
        print_wide_end(&out, members->count, directory);
    text_put(&out, end_magic);
    append_little_endian(&out, 0, 4); // disks
    append_little_endian(&out, min64(members->count, UINT16_MAX), 2);
    append_little_endian(&out, min64(members->count, UINT16_MAX), 2);
    append_little_endian(&out, directory.bytes, 4);
    append_little_endian(&out, min64(directory.offset, UINT32_MAX), 4);
    append_little_endian(&out, 0, 2); // the comment
    writer_put_text(w, &out);
}

// What a format supplies. Each is a NAME_format.c that defines one file_format, and a line in the
// table of format.c. Everything runs inside arena_try.
#pragma once

#include "tensor/io/catalogue.h"

// The first bytes of a file, with zeros past its end.
typedef struct signature {
    char bytes[32];
} signature;

// A file that is being saved. Only the names and types of the arrays are filled in.
typedef struct saving {
    catalogue catalogue;
    bool compress;
    writer *writer;
    // Gives the writer the elements of one of the arrays, in row-major order.
    void (*put_elements)(const struct saving *s, const stored_array *array);
    void *context;
} saving;

// Opens a file that another one refers to.
typedef catalogue part_reader(arena *a, const char *path);

typedef struct file_format {
    const char *name;
    const char *extension;
    bool (*recognises)(const signature *start);
    // Appends the arrays and metadata, having checked that each array lies inside its file.
    void (*read)(arena *a, const contents *c, catalogue *found);
    void (*write)(arena *a, const saving *s); // NULL if frit only reads it
    bool compresses;
    // In place of `read`, for a file whose arrays are in other files.
    void (*read_index)(arena *a, const contents *c, part_reader *read_part, catalogue *found);
} file_format;

extern const file_format gguf_format, npy_format, npz_format, safetensors_format, sharded_format;

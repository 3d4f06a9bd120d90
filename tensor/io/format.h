// The formats of files. Each is a NAME_format.c that defines one file_format, and a line in the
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

typedef struct file_format {
    const char *name;
    const char *extension;
    bool (*recognises)(const signature *start);
    // Appends the arrays and metadata, having checked that each array lies inside its file.
    void (*read)(arena *a, const contents *c, catalogue *found);
    void (*write)(arena *a, const saving *s); // NULL if frit only reads it
    bool compresses;
} file_format;

extern const file_format npy_format, npz_format, safetensors_format, sharded_format;

// The format that a file's first bytes show. If they show none, it is `expected`, or if that is
// NULL the one that the file's name suggests; its reader will say what is wrong.
const file_format *format_of_contents(arena *a, const contents *c, const file_format *expected);
// Reads and sorts.
catalogue format_read(arena *a, const file_format *format, const contents *c);
// The format to save under this name. It must be `asked`, unless that is NULL.
const file_format *format_to_save(arena *a, const char *path, const file_format *asked);

_Noreturn void refuse_pytorch_pickle(arena *a);

// Tensors are realized together, and then read out a piece at a time with the lock released, so
// saving needs little memory, works from any device, and holds up no other thread.
#include "tensor/io/contents.h"

#include "base/integer.h"
#include "runtime/host/file.h"
#include "tensor/frame/operation.h"

#include <errno.h>
#include <frit/realize.h>
#include <frit/view.h>

enum { PIECE_BYTES = 1 << 22 };

typedef struct saving {
    const char *path;
    const text *header;
    const frit_tensor *tensors;
    int count;
    char *piece;
    frit_status status; // of reading the tensors
} saving;

static bool write_piece(saving *s, int descriptor, frit_tensor t) {
    s->status = frit_read(t, s->piece, frit_numel(t), frit_dtype_of(t));
    errno = ECANCELED;
    return s->status == FRIT_OK &&
           write_all(descriptor, s->piece, frit_numel(t) * frit_element_size(t));
}

// Splits along the first axis, and along the next if one row is too large.
static bool write_elements(saving *s, int descriptor, frit_tensor t) {
    int64_t bytes = frit_numel(t) * frit_element_size(t), rows = frit_size(t, 0);
    if (bytes <= PIECE_BYTES)
        return write_piece(s, descriptor, t);
    int64_t step = max64(PIECE_BYTES / (bytes / rows), 1);
    for (int64_t row = 0; row < rows; row += step) {
        frit_tensor part =
            step == 1 ? frit_select(t, 0, row) : frit_narrow(t, 0, row, min64(step, rows - row));
        if (!write_elements(s, descriptor, part))
            return false;
    }
    return true;
}

static bool write_file(int descriptor, void *context) {
    saving *s = context;
    bool written = write_all(descriptor, s->header->data, s->header->length);
    for (int i = 0; written && i < s->count; i++)
        written = write_elements(s, descriptor, s->tensors[i]);
    return written;
}

static void save(arena *a, void *context) {
    saving *s = context;
    arena_require(a, frit_realize_all(s->tensors, s->count));
    int64_t largest = 0;
    for (int i = 0; i < s->count; i++)
        largest = max64(largest, frit_numel(s->tensors[i]) * frit_element_size(s->tensors[i]));
    s->piece = arena_alloc(a, min64(largest, PIECE_BYTES), 1);
    frit_scope views = frit_scope_begin();
    frit_status status = file_replace(s->path, write_file, s);
    frit_scope_end(views);
    arena_require(a, s->status != FRIT_OK ? s->status : status);
}

void contents_save(const char *path, const text *header, const frit_tensor *tensors, int count) {
    REQUIRE(path, "the path is NULL");
    unlocked(save, &(saving){.path = path, .header = header, .tensors = tensors, .count = count});
}

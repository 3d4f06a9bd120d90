// stored, as frit exported it for the target "baseline".
#ifndef FRIT_EXPORTED_stored_H
#define FRIT_EXPORTED_stored_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define STORED_WORKSPACE_BYTES 256
// The workspace is sized for this many OpenMP threads, and a call uses no more.
#define STORED_THREADS 1

#define STORED_BAD_INDEX 1 // an index was out of range
#define STORED_ZERO_DIVISION 2 // an integer was divided by zero
#define STORED_BAD_FILE 3 // the data is damaged, misaligned, or another function's or version's

// Arrays are row-major and contiguous. One that is written overlaps no other.
//   x            f32[1], read
//   weights      the contents of stored.weights, aligned to 8 bytes
//   state        the contents of stored.state, aligned to 8 bytes; updated
//   y            f32[1], written
//   workspace    STORED_WORKSPACE_BYTES of any contents, for one call at a time
// Returns 0, or one of the codes above. A failed call has updated nothing.
int stored(const float *x, const void *weights, void *state, float *y, void *workspace);

// stored.weights holds these captured tensors:
//   f32[1025] at byte 64
#define STORED_WEIGHTS_BYTES 4224
// Returns 0 if the file, in host memory, is whole and made for this function.
int stored_check_weights(const void *file, size_t bytes);

// stored.state holds these captured tensors:
//   f32[1] at byte 64
#define STORED_STATE_BYTES 128
// Returns 0 if the file, in host memory, is whole and made for this function.
int stored_check_state(const void *file, size_t bytes);
// Renews the checksum, which calls do not: do this before saving the state.
void stored_seal_state(void *file);

#ifdef __cplusplus
}
#endif

#endif

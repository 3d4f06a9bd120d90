// Tensors in files: NumPy's .npy, and safetensors.
//
// Loading checks the whole header first, then maps the file, so data is read only when it is used
// and is not held twice. Loaded tensors go to the current device, and writes to them never reach
// the file. While they live the file may be replaced or deleted, as saving does, but another
// program must not rewrite it in place.
//
// Saving realizes its tensors, and is atomic: on any failure the old file stays whole.
#ifndef FRIT_FILE_H
#define FRIT_FILE_H

#include <frit/tensor.h>

/// The array in a .npy file of any version, order and endianness, or an error tensor.
FRIT_API frit_tensor frit_load_npy(const char *path);
/// NumPy has no bf16, so that dtype is an error.
FRIT_API frit_status frit_save_npy(const char *path, frit_tensor t);

/// An open safetensors file. Any threads may read one at once.
typedef struct frit_safetensors frit_safetensors;

/// Opens and checks a file. On failure `*file` is NULL.
FRIT_API frit_status frit_safetensors_open(const char *path, frit_safetensors **file);
/// Tensors taken from the file stay valid; its strings do not. Accepts NULL.
FRIT_API void frit_safetensors_close(frit_safetensors *file);

/// The number of tensors.
FRIT_API int frit_safetensors_count(const frit_safetensors *file);
/// The name of a tensor, in the order of their data, or NULL if `index` is out of range.
FRIT_API const char *frit_safetensors_name(const frit_safetensors *file, int index);
/// Whether there is a tensor of this name.
FRIT_API bool frit_safetensors_contains(const frit_safetensors *file, const char *name);
/// A new tensor with these contents, or an error tensor that names it if it is missing or of a
/// dtype that frit lacks.
FRIT_API frit_tensor frit_safetensors_get(const frit_safetensors *file, const char *name);
/// As frit_safetensors_get, and an error too unless it has this shape, where -1 matches any size.
FRIT_API frit_tensor frit_safetensors_expect(const frit_safetensors *file, const char *name,
                                             frit_dims shape);

/// A key of the file's metadata, in sorted order, or NULL if `index` is out of range.
FRIT_API const char *frit_safetensors_metadata_key(const frit_safetensors *file, int index);
/// The value of a key, or NULL if there is none.
FRIT_API const char *frit_safetensors_metadata(const frit_safetensors *file, const char *key);

/// Saves `count` tensors under distinct UTF-8 names, with `metadata_count` pairs of strings.
FRIT_API frit_status frit_save_safetensors(const char *path, const frit_named *tensors, int count,
                                           const char *const *metadata_keys,
                                           const char *const *metadata_values, int metadata_count);

#endif

// Tensors in files: NumPy's .npy and .npz, safetensors, checkpoints of several such files, and
// GGUF.
//
// A file is known by its contents when it is read, and by its extension when it is written.
// Loaded tensors go to the current device. They are independent of the file unless the caller asks
// for a mapping. Saving realizes its tensors, and on any failure the old file stays whole.
#ifndef FRIT_FILE_H
#define FRIT_FILE_H

#include <frit/tensor.h>

/// The array in a .npy file of any version, order and endianness, or an error tensor.
FRIT_API frit_tensor frit_load_npy(const char *path);
/// NumPy has no bf16, so that dtype is an error. So is the extension of another format.
FRIT_API frit_status frit_save_npy(const char *path, frit_tensor t);

/// An open file of named tensors. Any threads may read one at once.
typedef struct frit_file frit_file;

/// Zeros are the defaults.
typedef struct frit_file_options {
    /// Leaves large tensors in the file, to be read as they are used. While they live, the file may
    /// be deleted or saved over by frit, but not rewritten in place as `cp` does: the tensors would
    /// change, or the process would get SIGBUS.
    bool mmap;
} frit_file_options;

/// Opens a file of any format, or a sharded checkpoint by its index.json, and checks its headers.
/// `options` may be NULL. On failure `*file` is NULL.
FRIT_API frit_status frit_file_open(const char *path, const frit_file_options *options,
                                    frit_file **file);
/// Tensors taken from the file stay valid; its strings do not. Accepts NULL.
FRIT_API void frit_file_close(frit_file *file);
/// "npy", "npz", "safetensors", "sharded" or "gguf". The one tensor of a .npy file is called "".
FRIT_API const char *frit_file_format(const frit_file *file);

/// The number of tensors.
FRIT_API int frit_file_count(const frit_file *file);
/// The name of a tensor, in the file's order, or NULL if `index` is out of range.
FRIT_API const char *frit_file_name(const frit_file *file, int index);
/// Whether there is a tensor of this name.
FRIT_API bool frit_file_contains(const frit_file *file, const char *name);
/// Why frit cannot hold this tensor of the file, such as a dtype that it lacks, or else NULL.
FRIT_API const char *frit_file_unsupported(const frit_file *file, const char *name);
/// A new tensor with these contents. It is an error tensor if the name is missing or unsupported,
/// or if the file has been rewritten in place since it was opened. A quantised tensor stays packed:
/// see frit/quantize.h.
FRIT_API frit_tensor frit_file_get(const frit_file *file, const char *name);
/// As frit_file_get, and an error too unless it has this shape, where -1 matches any size.
FRIT_API frit_tensor frit_file_expect(const frit_file *file, const char *name, frit_dims shape);

/// A key of the file's metadata, in sorted order, or NULL if `index` is out of range.
FRIT_API const char *frit_file_metadata_key(const frit_file *file, int index);
/// The value of a key, or NULL if there is none. GGUF's numbers, bools and arrays are given as
/// JSON.
FRIT_API const char *frit_file_metadata(const frit_file *file, const char *key);
/// Whether the value of a key is one of those, and not a string.
FRIT_API bool frit_file_metadata_is_json(const frit_file *file, const char *key);
/// The value of a key if it is a number or a bool, and else `otherwise`.
FRIT_API double frit_file_metadata_number(const frit_file *file, const char *key, double otherwise);
/// The number of items if the value of a key is an array, and else -1.
FRIT_API int64_t frit_file_metadata_count(const frit_file *file, const char *key);
/// An item of an array, spelled as by frit_file_metadata, or NULL if there is none. A string may
/// hold null characters, so its bytes are counted in `*length`, unless `length` is NULL.
FRIT_API const char *frit_file_metadata_item(const frit_file *file, const char *key, int64_t index,
                                             int64_t *length);

/// Zeros are the defaults.
typedef struct frit_save_options {
    const char *const *metadata_keys; ///< Distinct UTF-8 strings.
    const char *const *metadata_values;
    int metadata_count;
    bool compress; ///< For .npz only, as numpy.savez_compressed does.
} frit_save_options;

/// Saves `count` tensors under distinct UTF-8 names, in the format that the extension names: .npy,
/// .npz or .safetensors. That of a format which frit does not write, such as .pt, is an error. Any
/// other name gets safetensors. `options` may be NULL.
FRIT_API frit_status frit_save(const char *path, const frit_named *tensors, int count,
                               const frit_save_options *options);
/// Fails if frit_save would refuse this extension, so that a long run can find out at its start.
FRIT_API frit_status frit_check_save_extension(const char *path);

/// After FRIT_ERROR_FILE, the errno behind it, such as ENOENT, or 0 if the contents were at fault.
FRIT_API int frit_last_errno(void);

/// For programs that read only safetensors. Each function is the frit_file one of the same ending.
typedef frit_file frit_safetensors;

/// frit_file_open with the default options.
FRIT_API frit_status frit_safetensors_open(const char *path, frit_safetensors **file);
/// frit_file_close.
FRIT_API void frit_safetensors_close(frit_safetensors *file);
/// frit_file_count.
FRIT_API int frit_safetensors_count(const frit_safetensors *file);
/// frit_file_name.
FRIT_API const char *frit_safetensors_name(const frit_safetensors *file, int index);
/// frit_file_contains.
FRIT_API bool frit_safetensors_contains(const frit_safetensors *file, const char *name);
/// frit_file_get.
FRIT_API frit_tensor frit_safetensors_get(const frit_safetensors *file, const char *name);
/// frit_file_expect.
FRIT_API frit_tensor frit_safetensors_expect(const frit_safetensors *file, const char *name,
                                             frit_dims shape);
/// frit_file_metadata_key.
FRIT_API const char *frit_safetensors_metadata_key(const frit_safetensors *file, int index);
/// frit_file_metadata.
FRIT_API const char *frit_safetensors_metadata(const frit_safetensors *file, const char *key);

/// frit_save as safetensors. The extension of another format is an error.
FRIT_API frit_status frit_save_safetensors(const char *path, const frit_named *tensors, int count,
                                           const char *const *metadata_keys,
                                           const char *const *metadata_values, int metadata_count);

#endif

// The tensors in a model: from their many encodings to frit's tensors.
#pragma once

#include "import/onnx/file/model.h"

// Where a model's external data is.
typedef struct model_folder {
    const char *path; // NULL if it has none
} model_folder;

// From a TensorProto and a SparseTensorProto. The tensor is released with the message's arena.
onnx_constant *constant_parse(wire message, const model_folder *folder, bool is_initializer);
onnx_constant *constant_parse_sparse(wire message, const model_folder *folder, bool is_initializer);

// Fails unless `code` is one of ONNX's types.
element checked_element(arena *a, int64_t code);
// The whole file, mapped until the arena `owner` is freed. `what` starts a message.
wire map_file(arena *owner, const char *path, const char *what);

// From the bytes of a file to a model whose values still go by their names.
#pragma once

#include "import/onnx/file/constant.h"

// All that it makes lives in the file's arena, and none of it points into the file.
void model_parse(onnx_model *model, wire file, const model_folder *folder);

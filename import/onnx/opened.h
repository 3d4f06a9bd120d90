// A model that has been opened.
#pragma once

#include "import/onnx/file/names.h"
#include "import/onnx/link.h"
#include "import/onnx/segment.h"

struct frit_onnx {
    arena arena;
    onnx_model model;
    frit_device device;
    operator_use_vec operators; // the most used first
    VEC(onnx_constant *) weights;
    name_table weights_by_name;
    segment_cache *segments;
};

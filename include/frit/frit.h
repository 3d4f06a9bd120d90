// frit: a lazy, graph-compiling tensor runtime. This header includes every topic.
#ifndef FRIT_FRIT_H
#define FRIT_FRIT_H

#include <frit/autograd.h>
#include <frit/complex.h>
#include <frit/create.h>
#include <frit/cuda.h>
#include <frit/device.h>
#include <frit/dlpack.h>
#include <frit/export.h>
#include <frit/fft.h>
#include <frit/file.h>
#include <frit/function.h>
#include <frit/image.h>
#include <frit/index.h>
#include <frit/linalg.h>
#include <frit/loop.h>
#include <frit/math.h>
#include <frit/nn.h>
#include <frit/onnx.h>
#include <frit/optim.h>
#include <frit/pointer.h>
#include <frit/profile.h>
#include <frit/quantize.h>
#include <frit/random.h>
#include <frit/realize.h>
#include <frit/reduce.h>
#include <frit/settings.h>
#include <frit/shape.h>
#include <frit/size.h>
#include <frit/sparse.h>
#include <frit/special.h>
#include <frit/statistics.h>
#include <frit/tensor.h>
#include <frit/transform.h>
#include <frit/types.h>
#include <frit/view.h>

#endif

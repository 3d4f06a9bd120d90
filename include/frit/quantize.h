// Quantised tensors: weights that are kept as small integers and scales.
//
// A quantised tensor has the dtype f32, and any operation accepts it. It is decoded wherever it is
// used, so it stays packed in memory. It is read-only and has no history: frit_clone() gives an
// ordinary tensor. frit_file_get() gives one for a quantised tensor of a GGUF file.
#ifndef FRIT_QUANTIZE_H
#define FRIT_QUANTIZE_H

#include <frit/tensor.h>

/// The floats of `weight` rounded to `format`, "q8_0" or "q4_0", as llama.cpp rounds them. Each 32
/// elements along the last axis share a scale, so its size must be a multiple of 32.
FRIT_API frit_tensor frit_quantize(frit_tensor weight, const char *format);
/// The quantised tensor (levels - zeros) * scales. `levels` holds integers from 0 below 2^bits,
/// where `bits` is 2 to 6 or 8, and other values are clamped. Its last size is a multiple of 32.
/// `scales` has its shape, but with one float for each run along the last axis. `zeros` has the
/// shape of `scales`, or is undefined for 2^(bits - 1). If either has history, the result is an
/// ordinary tensor.
FRIT_API frit_tensor frit_quantized_from_levels(frit_tensor levels, int bits, frit_tensor scales,
                                                frit_tensor zeros);
/// The floats of `x` rounded to 8 bits, with a scale for each 32 along the last axis. The result is
/// f32, and its derivative is that of `x`. Its product with a quantised weight is summed in
/// integers, which is faster, unless it has been realized first.
FRIT_API frit_tensor frit_quantize_activations(frit_tensor x);
/// The format of a quantised tensor or of a view of one, such as "q4_k", or else NULL.
FRIT_API const char *frit_quantization(frit_tensor t);

#endif

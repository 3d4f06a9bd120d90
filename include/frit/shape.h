// Rearrangements that make a new tensor, where a view would share its operand's memory.
#ifndef FRIT_SHAPE_H
#define FRIT_SHAPE_H

#include <frit/tensor.h>

/// What frit_pad() puts around [a b c d].
typedef enum frit_pad_mode {
    FRIT_PAD_CONSTANT = 0,  ///< v v | a b c d | v v
    FRIT_PAD_REFLECT = 1,   ///< c b | a b c d | c b
    FRIT_PAD_REPLICATE = 2, ///< a a | a b c d | d d
    FRIT_PAD_CIRCULAR = 3,  ///< c d | a b c d | a b
} frit_pad_mode;

/// The tensors joined along `dim`, in their promoted dtype. Their other sizes must agree.
FRIT_API frit_tensor frit_cat(const frit_tensor *tensors, int count, int dim);
/// Tensors of one shape joined along a new axis `dim`.
FRIT_API frit_tensor frit_stack(const frit_tensor *tensors, int count, int dim);
/// x reversed along each of `dims`.
FRIT_API frit_tensor frit_flip(frit_tensor x, frit_dims dims);
/// x rotated by `shifts` along `dims`, or with no `dims` as one flat sequence.
FRIT_API frit_tensor frit_roll(frit_tensor x, frit_dims shifts, frit_dims dims);
/// x tiled `repeats` times along each axis. Extra entries at the front add axes.
FRIT_API frit_tensor frit_repeat(frit_tensor x, frit_dims repeats);
/// x with each slice along `dim` repeated `repeats` times in a row.
FRIT_API frit_tensor frit_repeat_interleave(frit_tensor x, int64_t repeats, int dim);
/// The same with a count for each slice in the vector `repeats`. `output_size` is their sum. With
/// -1 there, this realizes `repeats` to find it.
FRIT_API frit_tensor frit_repeat_interleave_by(frit_tensor x, frit_tensor repeats, int dim,
                                               int64_t output_size);
/// x padded by pairs (before, after), starting from the last axis. Negative amounts crop: before
/// padding in circular mode, and after it in the others. `value` is the scalar of constant mode,
/// and zero if undefined.
FRIT_API frit_tensor frit_pad(frit_tensor x, frit_dims pad, frit_pad_mode mode, frit_tensor value);
/// A matrix with the vector x on the given diagonal, or that diagonal of the matrix x.
FRIT_API frit_tensor frit_diag(frit_tensor x, int64_t diagonal);
/// Matrices in the new axes `dim1` and `dim2`, with the last axis of x on the given diagonal.
FRIT_API frit_tensor frit_diag_embed(frit_tensor x, int64_t offset, int dim1, int dim2);
/// One matrix with the given ones along its diagonal. A vector counts as a row.
FRIT_API frit_tensor frit_block_diag(const frit_tensor *tensors, int count);

/// x with zeros above the given diagonal of its last two axes.
FRIT_API frit_tensor frit_tril(frit_tensor x, int64_t diagonal);
/// x with zeros below the given diagonal of its last two axes.
FRIT_API frit_tensor frit_triu(frit_tensor x, int64_t diagonal);

/// @name In-place forms
/// @{
FRIT_API frit_tensor frit_tril_(frit_tensor x, int64_t diagonal);
FRIT_API frit_tensor frit_triu_(frit_tensor x, int64_t diagonal);
/// @}

#endif

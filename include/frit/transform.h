// Transforms of recorded graphs: forward mode, Jacobians, vmap, custom derivatives, checkpoints.
//
// A function is given as its outputs and the inputs that they were recorded from. An input is a
// variable or comes from frit_input(). Results are ordinary pending tensors in the innermost scope,
// so transforms nest in any order: an input is a leaf only to the transform that names it, and an
// outer transform sees through it to the tensor it was made from. After a failure every result is
// an error tensor.
#ifndef FRIT_TRANSFORM_H
#define FRIT_TRANSFORM_H

#include <frit/tensor.h>

/// The Jacobian-vector product: sets `results[i]` to the tangent of `outputs[i]` when `inputs[j]`
/// has the tangent `seeds[j]`. A seed has its input's shape, or is undefined for zero.
FRIT_API frit_status frit_jvp(const frit_tensor *outputs, int output_count,
                              const frit_tensor *inputs, int input_count, const frit_tensor *seeds,
                              frit_tensor *results);

/// How frit_jvp_batched() is given its directions, and gives their tangents.
typedef enum frit_jvp_layout {
    /// One seed for each input and one result for each output, direction after direction: of shape
    /// [width, ...]. A seed may also be flat, with as many elements; if all are, so are the
    /// results.
    FRIT_JVP_PACKED = 0,
    /// A list for each direction, one after another: `seeds[d * input_count + j]` and
    /// `results[d * output_count + i]`.
    FRIT_JVP_SEPARATE = 1,
} frit_jvp_layout;

/// frit_jvp() in `width` directions at once, with the function itself computed once.
FRIT_API frit_status frit_jvp_batched(const frit_tensor *outputs, int output_count,
                                      const frit_tensor *inputs, int input_count,
                                      const frit_tensor *seeds, int64_t width,
                                      frit_jvp_layout layout, frit_tensor *results);

/// Sets `results[i * input_count + j]` to the Jacobian of `outputs[i]` by `inputs[j]`, whose shape
/// is the output's followed by the input's. Its cost grows with the elements of the inputs.
FRIT_API frit_status frit_jacfwd(const frit_tensor *outputs, int output_count,
                                 const frit_tensor *inputs, int input_count, frit_tensor *results);

/// frit_jacfwd() by reverse mode, whose cost grows with the elements of the outputs.
FRIT_API frit_status frit_jacrev(const frit_tensor *outputs, int output_count,
                                 const frit_tensor *inputs, int input_count, frit_tensor *results);

/// Sets `results[i * input_count + j]` to the second derivatives of `loss`, which has one element,
/// by `inputs[i]` and `inputs[j]`. Its shape is that of the first followed by that of the second.
FRIT_API frit_status frit_hessian(frit_tensor loss, const frit_tensor *inputs, int input_count,
                                  frit_tensor *results);

/// The Hessian of `loss` times `seeds`, without the Hessian. Seeds and results are like the inputs.
FRIT_API frit_status frit_hvp(frit_tensor loss, const frit_tensor *inputs, int input_count,
                              const frit_tensor *seeds, frit_tensor *results);

/// The Jacobian as a CSR matrix with i32 indices. Its rows are the elements of the outputs, one
/// output after another, and its columns are those of the inputs, which come from frit_input(). It
/// stores every entry that is not zero for all values of any frit_input(), in sorted rows. That
/// pattern is found now, and can be read even in a trace. The values cost one directional
/// derivative for each colour: see frit_explain(). A compiled function fails if a captured tensor
/// of integers or bools that the pattern was found from has changed.
FRIT_API frit_tensor frit_sparse_jacobian(const frit_tensor *outputs, int output_count,
                                          const frit_tensor *inputs, int input_count);
/// frit_sparse_jacobian() for the second derivatives of `loss`, which has one element. It stores
/// both triangles, and they are exactly equal.
FRIT_API frit_tensor frit_sparse_hessian(frit_tensor loss, const frit_tensor *inputs,
                                         int input_count);
/// The entries that frit_sparse_jacobian() stores, with true for their values.
FRIT_API frit_tensor frit_jacobian_pattern(const frit_tensor *outputs, int output_count,
                                           const frit_tensor *inputs, int input_count);
/// The entries that frit_sparse_hessian() stores, with true for their values.
FRIT_API frit_tensor frit_hessian_pattern(frit_tensor loss, const frit_tensor *inputs,
                                          int input_count);

/// What frit_vmap() does with a random draw that was recorded after its first input was made.
typedef enum frit_randomness {
    FRIT_RANDOMNESS_ERROR = 0,     ///< Refuses it.
    FRIT_RANDOMNESS_SAME = 1,      ///< Gives every example the same numbers.
    FRIT_RANDOMNESS_DIFFERENT = 2, ///< Gives each example numbers of its own.
} frit_randomness;

/// How frit_vmap() runs. Zero is the default of every field.
typedef struct frit_vmap_options {
    const int *in_dims;  ///< The axis of each batch that lists its examples. NULL: the first.
    const int *out_dims; ///< Where each result gets that axis. NULL: first.
    frit_randomness randomness;
} frit_vmap_options;

/// An input that stands for one example of `batch`, with its shape less the axis `dim`. The batch
/// may be empty.
FRIT_API frit_tensor frit_vmap_input(frit_tensor batch, int dim);

/// Maps a function over batches: `results[i]` stacks what `outputs[i]` would be with each example
/// of `batches[j]` in place of `inputs[j]`. The inputs come from frit_vmap_input() or frit_input(),
/// and what is not batched is simply not listed. `options` may be NULL. A sparse output gives a COO
/// tensor.
FRIT_API frit_status frit_vmap(const frit_tensor *outputs, int output_count,
                               const frit_tensor *inputs, int input_count,
                               const frit_tensor *batches, const frit_vmap_options *options,
                               frit_tensor *results);

/// Gives a function a forward derivative of its own. `seeds[j]` is a frit_input() like `inputs[j]`,
/// and `tangents[i]` is recorded from the inputs, outputs and seeds as the tangent of `outputs[i]`,
/// or is undefined for zero. The results equal the outputs, and both modes use the rule for them.
/// Reverse mode needs it to be linear in the seeds. Only the inputs get a derivative through it.
FRIT_API frit_status frit_custom_jvp(const frit_tensor *outputs, int output_count,
                                     const frit_tensor *inputs, int input_count,
                                     const frit_tensor *seeds, const frit_tensor *tangents,
                                     frit_tensor *results);

/// frit_custom_jvp() with a reverse rule: `seeds[i]` is a frit_input() like `outputs[i]`, and
/// `gradients[j]` is that of `inputs[j]`. Forward mode needs it to be linear in the seeds.
FRIT_API frit_status frit_custom_vjp(const frit_tensor *outputs, int output_count,
                                     const frit_tensor *inputs, int input_count,
                                     const frit_tensor *seeds, const frit_tensor *gradients,
                                     frit_tensor *results);

/// Gives a root the derivative of the implicit function theorem. `inputs` are frit_input() of the
/// solution, however that was found, and `residuals` are recorded from them and are zero there. The
/// two lists have equally many elements, all f32 or all f64. The results equal the inputs. Their
/// derivatives go to whatever else the residuals read, and none goes through the search.
FRIT_API frit_status frit_custom_root(const frit_tensor *residuals, int residual_count,
                                      const frit_tensor *inputs, int input_count,
                                      frit_tensor *results);

/// Results that equal the outputs, but whose derivatives compute what lies between the inputs and
/// the outputs again, with the same random draws, instead of keeping it in memory. Other tensors
/// that the function reads, such as its weights, get their gradients as usual.
FRIT_API frit_status frit_checkpoint(const frit_tensor *outputs, int output_count,
                                     const frit_tensor *inputs, int input_count,
                                     frit_tensor *results);

#endif

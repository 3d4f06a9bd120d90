// ONNX models. A call replays the model as frit operations, so it can be differentiated, batched,
// compiled and exported like any others. docs/onnx.md has the rules.
//
//     frit_onnx *model;
//     frit_tensor image = frit_load_npy("cat.npy"), logits;
//     if (frit_onnx_open("resnet.onnx", &model) || frit_onnx_call(model, &image, 1, &logits, 1,
//     NULL))
//         puts(frit_last_error());
//     frit_onnx_close(model);
#ifndef FRIT_ONNX_H
#define FRIT_ONNX_H

#include <frit/tensor.h>

/// A model with its weights. Several threads may call one at once.
typedef struct frit_onnx frit_onnx;

/// Reads and checks a model, and puts its weights on the current device. If it has operators that
/// frit lacks, the error lists them all. On failure `*model` is NULL.
FRIT_API frit_status frit_onnx_open(const char *path, frit_onnx **model);
/// The same for a model in memory, which is not needed afterwards. Its external data is looked for
/// in `directory`, and is an error if that is NULL.
FRIT_API frit_status frit_onnx_open_bytes(const void *bytes, size_t length, const char *directory,
                                          frit_onnx **model);
/// Frees a model that no thread is calling. Tensors taken from it stay valid; its strings do not.
/// Accepts NULL.
FRIT_API void frit_onnx_close(frit_onnx *model);

/// An input or an output, as the file declares it.
typedef struct frit_onnx_port {
    const char *name;
    /// ONNX's name for the type of the elements, such as "float" or "uint16". NULL if the file does
    /// not say.
    const char *element;
    frit_dtype dtype; ///< What holds such elements: a wider dtype, if frit has no equal one.
    bool is_sequence; ///< It is a list of such tensors: see frit_onnx_call_lists().
    bool is_optional;
    bool has_shape;                       ///< Without one, not even the rank is known.
    frit_dims shape;                      ///< -1 for a size that may vary.
    const char *dim_names[FRIT_MAX_RANK]; ///< The names of those that have one, and otherwise NULL.
} frit_onnx_port;

/// The number of inputs. An input that the file gives a value is a weight instead.
FRIT_API int frit_onnx_input_count(const frit_onnx *model);
/// An input, or NULL if `index` is out of range.
FRIT_API const frit_onnx_port *frit_onnx_input(const frit_onnx *model, int index);
/// The number of outputs.
FRIT_API int frit_onnx_output_count(const frit_onnx *model);
/// An output, or NULL if `index` is out of range.
FRIT_API const frit_onnx_port *frit_onnx_output(const frit_onnx *model, int index);

/// The number of weights. They are the initialisers, except for scalars, for short lists of
/// integers and for settings such as the scales of a Resize, which are all part of the program.
FRIT_API int frit_onnx_weight_count(const frit_onnx *model);
/// The name of a weight, or NULL if `index` is out of range.
FRIT_API const char *frit_onnx_weight_name(const frit_onnx *model, int index);
/// The index of the weight with this name, or -1.
FRIT_API int frit_onnx_weight_index(const frit_onnx *model, const char *name);
/// A view of a weight. Later calls see what is written to it.
FRIT_API frit_tensor frit_onnx_weight(const frit_onnx *model, int index);
/// For a matrix that the model multiplies by, the axis that is summed over. For a table whose rows
/// it looks up, 1. Otherwise -1. This is the axis to quantise along.
FRIT_API int frit_onnx_weight_inner_axis(const frit_onnx *model, int index);

/// The version of the standard operators that the model uses.
FRIT_API int frit_onnx_opset(const frit_onnx *model);
/// The name of one of the model's operators, the most used first, or NULL if `index` is out of
/// range. A name outside the standard domain starts with its own: "com.microsoft.MatMulNBits".
FRIT_API const char *frit_onnx_operator_name(const frit_onnx *model, int index);
/// How many nodes use that operator, or 0.
FRIT_API int frit_onnx_operator_uses(const frit_onnx *model, int index);
/// The name of one of the operators that frit supports, or NULL if `index` is out of range.
FRIT_API const char *frit_onnx_supported_operator(int index);

/// How frit_onnx_call() runs. Zero is the default of every field.
typedef struct frit_onnx_options {
    /// Tensors to use in place of the weights, such as variables: NULL, or one for each weight, of
    /// its shape and dtype. An undefined one leaves the model's own in place.
    const frit_tensor *weights;
    /// For a trace of a model with sizes that depend on the data: NULL, or a place for each output.
    /// An output with such a size is filled up with zeros to its bound, and its place gets its true
    /// shape as an i64 vector. The places of the others get the undefined tensor.
    frit_tensor *shapes;
    /// With `shapes`, the most that any such size may be. 0 allows only those that have a bound of
    /// their own, as the count of NonZero has. A call that goes past it fails with
    /// FRIT_ERROR_INDEX.
    int64_t max_size;
} frit_onnx_options;

/// Applies the model to one tensor for each input, and fills `outputs` with new tensors, or with
/// error tensors if it fails. An optional input or output that is absent is the undefined tensor.
/// `options` may be NULL.
///
/// The model is compiled for each shape of inputs that it meets. Where a graph is needed, as in a
/// trace or for a gradient, its operations are recorded instead. The inputs may then have dynamic
/// sizes.
FRIT_API frit_status frit_onnx_call(frit_onnx *model, const frit_tensor *inputs, int input_count,
                                    frit_tensor *outputs, int output_count,
                                    const frit_onnx_options *options);

/// An input or an output of a model that has sequences.
typedef struct frit_onnx_list {
    frit_tensor *tensors;
    int count; ///< 1 for a plain tensor, the length of a sequence, or -1 for what is absent.
    bool is_sequence;
} frit_onnx_list;

/// As frit_onnx_call(), with sequences. Release the `tensors` of each output with free(). After a
/// failure they are NULL.
FRIT_API frit_status frit_onnx_call_lists(frit_onnx *model, const frit_onnx_list *inputs,
                                          int input_count, frit_onnx_list *outputs,
                                          int output_count, const frit_onnx_options *options);

#endif

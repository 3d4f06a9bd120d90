// A formula that was written for real numbers may record without complaint and yet be wrong for
// complex ones, as a variance that squares its terms is. So only the operations listed here may
// meet a complex tensor or dtype.
#include "tensor/context/arguments.h"
#include "tensor/context/context.h"

static const char complex_operations[] =
    // Handles, memory and files.
    " check keep retain assign realize realize_all read to_string print explain seal"
    " const_data_ptr data_ptr data_ptr_as device_ptr from_blob to_device to_dlpack to_dlpack_copy"
    " to_dlpack_legacy from_dlpack from_dlpack_legacy save save_npy save_safetensors"
    // Creation.
    " from_data empty zeros ones full full_int empty_like zeros_like ones_like full_like fill zero"
    " eye linspace rand rand_like randn randn_like"
    // Parts.
    " real imag conj angle sgn view_as_real"
    // Views and rearrangements.
    " view reshape flatten unflatten as_strided permute movedim transpose expand slice select"
    " narrow narrow_at squeeze unsqueeze diagonal unfold split split_with_sizes tensor_split"
    " meshgrid detach clone contiguous copy cat stack flip roll repeat repeat_interleave"
    " repeat_interleave_by pad diag diag_embed block_diag tril triu pixel_shuffle pixel_unshuffle"
    " channel_shuffle im2col col2im"
    // Elementwise.
    " cast neg abs square reciprocal sqrt rsqrt exp exp2 expm1 log log2 log10 log1p sin cos tan"
    " sinh cosh tanh asin acos atan asinh acosh atanh sigmoid isnan isinf isfinite add sub mul div"
    " pow addcmul addcdiv eq ne equal isclose allclose logical_not logical_and logical_or"
    " logical_xor where masked_fill"
    // Reductions, indexing and products.
    " sum prod mean any all count_nonzero cumsum var std norm diff trapezoids gather index_select"
    " scatter scatter_add index_add index_copy index_fill index index_put masked_select"
    " masked_scatter nonzero matmul mm bmm mv dot outer trace linear einsum addmm addmv addr"
    " baddbmm addbmm tensordot kron cross"
    // Fourier transforms.
    " fft ifft irfft hfft fftn ifftn irfftn hfftn fft2 ifft2 irfft2 hfft2 fftshift ifftshift stft"
    " istft"
    // Transforms.
    " variable requires_grad is_variable set_data backward gradients_get grad vjp jvp hvp"
    " checkpoint custom_jvp custom_vjp vmap_input vmap body_input body_row scan while_loop cond"
    " input compile compile_general function_new call call_into export ";

void require_complex_allowed(void) {
    static const char *last_allowed;
    const char *operation = lock_holder->operation->name;
    REQUIRE(operation == last_allowed || operation_is_among(complex_operations),
            "it does not take complex tensors");
    last_allowed = operation;
}

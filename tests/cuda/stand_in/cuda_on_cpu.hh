// CUDA C++ for the host's compiler, as far as frit's kernels use it. It includes no system header,
// because each would cost more than compiling a kernel does.
extern "C" {
#include "machine.h"
}

#define __global__
#define __device__
#define __shared__
#define __forceinline__ inline
#define __launch_bounds__(...)
#define UNWATCHED __attribute__((no_sanitize("thread")))

struct coordinate {
    unsigned x;
};
#define threadIdx (coordinate{machine_thread()})
#define blockIdx (coordinate{machine_block()})
#define __syncthreads machine_barrier
#define memcpy __builtin_memcpy

#define UNARY(name)                                                                                \
    static inline float name(float x) { return __builtin_##name##f(x); }                           \
    static inline double name(double x) { return __builtin_##name(x); }
#define BINARY(name)                                                                               \
    static inline float name(float x, float y) { return __builtin_##name##f(x, y); }               \
    static inline double name(double x, double y) { return __builtin_##name(x, y); }
// clang-format off
UNARY(fabs) UNARY(floor) UNARY(ceil) UNARY(trunc) UNARY(rint) UNARY(sqrt) UNARY(exp) UNARY(expm1)
UNARY(log) UNARY(log1p) UNARY(sin) UNARY(cos) UNARY(tan) UNARY(asin) UNARY(acos) UNARY(atan)
UNARY(tanh) UNARY(erf) BINARY(fmod) BINARY(pow) BINARY(atan2)
static inline float fma(float a, float b, float c) { return __builtin_fmaf(a, b, c); }
// clang-format on
static inline double fma(double a, double b, double c) { return __builtin_fma(a, b, c); }
template <typename T> static T rsqrt(T x) { return (T)(1 / __builtin_sqrt(x)); }
#define __fmul_rn(a, b) ((a) * (b))
#define __dmul_rn(a, b) ((a) * (b))

template <typename T> UNWATCHED static T exchange_with(unsigned mask, T value, unsigned source) {
    union {
        unsigned long long bits;
        T value;
    } both = {0};
    both.value = value;
    both.bits = machine_shuffle(mask, both.bits, source);
    return both.value;
}
#define __shfl_xor_sync(mask, value, bits) exchange_with(mask, value, machine_thread() % 32 ^ (bits))
#define __shfl_up_sync(mask, value, by)                                                            \
    exchange_with(mask, value, machine_thread() % 32 - ((int)machine_thread() % 32 < (by) ? 0 : (by)))

// Fibers take turns, so every access is atomic already. As on a GPU, f32 sums lose subnormals.
template <typename T> static void atomicAdd(T *at, T value) { *at += value; }
static inline float flushed(float x) { return fabs(x) < 0x1p-126f ? x * 0 : x; }
static inline void atomicAdd(float *at, float value) { *at = flushed(flushed(*at) + flushed(value)); }
template <typename T> static void atomicMax(T *at, T value) { *at = value > *at ? value : *at; }
template <typename T> static T atomicCAS(T *at, decltype(+*at) expected, decltype(+*at) value) {
    const T found = *at;
    *at = found == expected ? value : found;
    return found;
}

// The twins of the prelude's PTX wrappers.
#define ptx_widen_f16 machine_widen
#define ptx_narrow_f16(x) machine_narrow(x, 0)
#define ptx_narrow_bf16(x) machine_narrow(x, 1)
#define ptx_mma_f16(...) machine_mma(MMA_F16, __VA_ARGS__)
#define ptx_mma_bf16(...) machine_mma(MMA_BF16, __VA_ARGS__)
#define ptx_mma_f32(...) machine_mma(MMA_TF32, __VA_ARGS__)
static inline bool ptx_add_four(float *at, float a, float b, float c, float d) {
    machine_access(at, 16, 1);
    atomicAdd(at, a), atomicAdd(at + 1, b), atomicAdd(at + 2, c), atomicAdd(at + 3, d);
    return true;
}

// A kernel's parameters, read off its type.
template <typename T> constexpr short parameter_size = sizeof(T);
template <typename T> constexpr short parameter_size<T *> = 0;
template <int... Positions> struct positions {};
#if __has_builtin(__make_integer_seq)
template <typename, int... Positions> using positions_from = positions<Positions...>;
template <int Count> using first_positions = __make_integer_seq<positions_from, int, Count>;
#else
template <int Count> using first_positions = positions<__integer_pack(Count)...>;
#endif

template <typename Kernel, typename Positions = void> struct signature;
template <typename... P>
struct signature<void(P...)> : signature<void(P...), first_positions<sizeof...(P)>> {};
template <typename... P, int... I> struct signature<void(P...), positions<I...>> {
    static constexpr short sizes[] = {parameter_size<P>...};
    static constexpr int count = sizeof...(P);
    UNWATCHED static void call(void (*kernel)(), void **parameters) {
        ((void (*)(P...))kernel)(*(P *)parameters[I]...);
    }
};

#define ENTRY_OF(kernel, Type, threads)                                                            \
    { (void (*)())kernel, signature<Type>::call, threads, signature<Type>::count, signature<Type>::sizes }
#define ENTRY(kernel, threads)                                                                     \
    extern "C" const kernel_entry kernel##_entry = ENTRY_OF(kernel, decltype(kernel), threads);

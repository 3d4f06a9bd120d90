// The element types of generated C, and vectors of them. A bool is a u8 in memory; f16 and bf16 are
// bit patterns that only the conversions look into. Memory is reused for values of other types, so
// whatever is pointed to may alias.

typedef __INT8_TYPE__ plain_i8;
typedef __UINT8_TYPE__ plain_u8;
typedef __INT16_TYPE__ plain_i16;
typedef __UINT16_TYPE__ plain_u16;
typedef __INT32_TYPE__ plain_i32;
typedef __UINT32_TYPE__ plain_u32;
typedef __INT64_TYPE__ plain_i64;
typedef __UINT64_TYPE__ plain_u64;
typedef plain_u16 plain_f16;
typedef plain_u16 plain_bf16;
typedef float plain_f32;
typedef double plain_f64;

typedef plain_T __attribute__((may_alias)) T;
typedef plain_T TxN __attribute__((vector_size(N * sizeof(plain_T))));
typedef TxN unaligned_TxN __attribute__((aligned(1), may_alias));

// Either reading of an element's bits.
typedef union bits_T {
    T value;
    I bits;
} bits_T;

typedef struct kernel_fault {
    i64 check, value;
} kernel_fault;

// Does the tasks from first_task up to end_task. Few kernels need every parameter.
#define KERNEL(name)                                                                               \
    KERNEL_LINKAGE void name(void *const *arguments OPTIONAL, const i64 *sizes OPTIONAL,           \
                             i64 first_task OPTIONAL, i64 end_task OPTIONAL,                       \
                             void *scratch OPTIONAL, kernel_fault *fault OPTIONAL)
#define KERNEL_LINKAGE
#define OPTIONAL __attribute__((unused))

// Keeps the compiler from loading ahead through `index`, which would take registers that the sums
// need, and from stepping a pointer for each array that it indexes.
#define IN_ORDER(index) __asm__ volatile("" : "+r"(index))
#define UNROLL_PRODUCT _Pragma("GCC unroll 2")
#define UNROLL_FIXED_PRODUCT _Pragma("GCC unroll 4")

// For what is seldom called, so that it stays out of the loops that might call it.
#define SELDOM static __attribute__((noinline, cold))

#define fraction_bits_f32 23
#define fraction_bits_f64 52
#define exponent_bias_f32 127
#define exponent_bias_f64 1023
#define infinity_f32 __builtin_inff()
#define infinity_f64 __builtin_inf()

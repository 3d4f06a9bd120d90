// The element types of generated C, and vectors of them. A bool is a u8 in memory; f16 and bf16 are
// bit patterns that only the conversions look into.

typedef __INT8_TYPE__ i8;
typedef __UINT8_TYPE__ u8;
typedef __INT16_TYPE__ i16;
typedef __UINT16_TYPE__ u16;
typedef __INT32_TYPE__ i32;
typedef __UINT32_TYPE__ u32;
typedef long long i64;
typedef unsigned long long u64;
typedef u16 f16;
typedef u16 bf16;
typedef float f32;
typedef double f64;

typedef T TxN __attribute__((vector_size(N * sizeof(T))));

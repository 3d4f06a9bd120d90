// What AVX2 and AVX-512 share. Instructions are written as inline assembly, which gcc and clang
// spell alike and which fits any vector length; their built-in functions do neither.

// A vector shorter than a register travels in one as a float of its size.
typedef union register_TxN {
    TxN value;
    __typeof__(__builtin_choose_expr(sizeof(TxN) > 8, (TxN){0},
                                     __builtin_choose_expr(sizeof(TxN) == 8, 0.0, 0.0f))) whole;
} register_TxN;

#define X86_UNARY(instruction, Result, Operand, a)                                                 \
    __extension__({                                                                                \
        Result r;                                                                                  \
        __asm__(instruction " %1, %0" : "=v"(r.whole) : "v"((Operand){a}.whole));                  \
        r.value;                                                                                   \
    })

#define X86_BINARY(instruction, a, b)                                                              \
    __extension__({                                                                                \
        __typeof__(a) r;                                                                           \
        __asm__(instruction " %2, %1, %0" : "=v"(r) : "v"(a), "v"(b));                             \
        r;                                                                                         \
    })

#define HAS_FMA 1
#define packed_f32 "ps"
#define packed_f64 "pd"

// The compiler must see through an FMA, to choose the operand that it overwrites.
static inline FxN fma_FxN(FxN a, FxN b, FxN c) {
#if defined(__clang__)
#pragma clang fp contract(on)
    return a * b + c;
#else
    return builtin_fma_FxN(a, b, c);
#endif
}

#define builtin_fma_f32x4 __builtin_ia32_vfmaddps
#define builtin_fma_f64x2 __builtin_ia32_vfmaddpd
#define builtin_fma_f32x8 __builtin_ia32_vfmaddps256
#define builtin_fma_f64x4 __builtin_ia32_vfmaddpd256
#define builtin_fma_f32x16(a, b, c) __builtin_ia32_vfmaddps512_mask(a, b, c, -1, 4)
#define builtin_fma_f64x8(a, b, c) __builtin_ia32_vfmaddpd512_mask(a, b, c, -1, 4)

static inline FxN larger_FxN(FxN a, FxN b) { return X86_BINARY("vmax" packed_F, a, b); }
static inline FxN smaller_FxN(FxN a, FxN b) { return X86_BINARY("vmin" packed_F, a, b); }
static inline FxN sqrt_FxN(FxN a) {
    return X86_UNARY("vsqrt" packed_F, register_FxN, register_FxN, a);
}
static inline FxN round_FxN(FxN a) { return round_by_mode_FxN(a, 8); }
static inline FxN floor_FxN(FxN a) { return round_by_mode_FxN(a, 9); }
static inline FxN ceil_FxN(FxN a) { return round_by_mode_FxN(a, 10); }
static inline FxN trunc_FxN(FxN a) { return round_by_mode_FxN(a, 11); }

#define round_by_mode_FxN(a, mode)                                                                 \
    X86_UNARY(X86_ROUND packed_F " $" #mode ",", register_FxN, register_FxN, a)

static inline int any_TxN(TxN m) { return (byte_signs_TxN(m) & ~(u64)0 >> (64 - sizeof m)) != 0; }

static inline i16xN i16_from_u8xN(u8xN a) {
    return X86_UNARY("vpmovzxbw", register_i16xN, register_TxN, a);
}
static inline i16xN i16_from_i8xN(i8xN a) {
    return X86_UNARY("vpmovsxbw", register_i16xN, register_TxN, a);
}
static inline i32xN i32_from_u8xN(u8xN a) {
    return X86_UNARY("vpmovzxbd", register_i32xN, register_TxN, a);
}
static inline i32xN i32_from_i8xN(i8xN a) {
    return X86_UNARY("vpmovsxbd", register_i32xN, register_TxN, a);
}
static inline i32xN i32_from_u16xN(u16xN a) {
    return X86_UNARY("vpmovzxwd", register_i32xN, register_TxN, a);
}
static inline i32xN i32_from_i16xN(i16xN a) {
    return X86_UNARY("vpmovsxwd", register_i32xN, register_TxN, a);
}
static inline i64xN i64_from_i32xN(i32xN a) {
    return X86_UNARY("vpmovsxdq", register_i64xN, register_TxN, a);
}
static inline f64xN f64_from_i32xN(i32xN a) {
    return X86_UNARY("vcvtdq2pd", register_f64xN, register_TxN, a);
}
static inline f64xN f64_from_f32xN(f32xN a) {
    return X86_UNARY("vcvtps2pd", register_f64xN, register_TxN, a);
}
static inline f32xN f32_from_f16xN(f16xN a) {
    return X86_UNARY("vcvtph2ps", register_f32xN, register_TxN, a);
}
static inline f16xN f16_from_f32xN(f32xN a) {
    return X86_UNARY("vcvtps2ph $8,", register_f16xN, register_TxN, a);
}

// The first instruction saturates, which bytes of `a` up to 128 cannot make it do.
static inline i32xN small_dot_i32xN(i32xN a, i32xN b, i32xN c) {
    i32xN pairs = X86_BINARY("vpmaddubsw", a, b), ones = splat_i32xN(0x10001);
    return add_i32xN(c, X86_BINARY("vpmaddwd", pairs, ones));
}

static inline i32xN dot_i32xN(i32xN a, i32xN b, i32xN c) {
    return small_dot_i32xN(a & 0x7f7f7f7f, b, small_dot_i32xN(a & ~0x7f7f7f7f, b, c));
}

// Every second element, as two runs whose odd lanes are off.
static inline TxN load_alternate_masked_TxN(const T *p, IxN m) {
    IxN off = {0};
    TxN low = load_masked_TxN(p, shuffle_IxN(m, off, EACH(LANE / 2 + LANE % 2 * N)));
    TxN high = load_masked_TxN(p + N, shuffle_IxN(m, off, EACH((N + LANE) / 2 + LANE % 2 * N)));
    return shuffle_TxN(low, high, EACH(2 * LANE));
}

static inline void store_alternate_masked_TxN(T *p, IxN m, TxN a) {
    IxN off = {0};
    store_masked_TxN(p, shuffle_IxN(m, off, EACH(LANE / 2 + LANE % 2 * N)),
                     shuffle_TxN(a, a, EACH(LANE / 2)));
    store_masked_TxN(p + N, shuffle_IxN(m, off, EACH((N + LANE) / 2 + LANE % 2 * N)),
                     shuffle_TxN(a, a, EACH((N + LANE) / 2)));
}

// Bypasses the caches, which only an aligned store can. Other threads see it after stream_fence.
static inline void stream_TxN(T *p, TxN a) {
    if ((u64)p % sizeof a)
        store_TxN(p, a);
    else
        __asm__("vmovntps %1, %0" : "=m"(*(unaligned_TxN *)p) : "v"(a));
}

static inline void stream_fence(void) { __asm__ volatile("sfence" : : : "memory"); }

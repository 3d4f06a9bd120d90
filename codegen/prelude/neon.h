// What is particular to AArch64, where every float vector that a function sees is 16 bytes.

#define arrangement_f32 ".4s"
#define arrangement_f64 ".2d"

#define neon_unary_F(instruction, a)                                                               \
    __extension__({                                                                                \
        __typeof__(a) r;                                                                           \
        __asm__(instruction " %0" arrangement_F ", %1" arrangement_F : "=w"(r) : "w"(a));          \
        r;                                                                                         \
    })

static inline FxN fma_FxN(FxN a, FxN b, FxN c) {
#if defined(__clang__)
#pragma clang fp contract(on)
    return a * b + c;
#else
    __asm__("fmla %0" arrangement_F ", %1" arrangement_F ", %2" arrangement_F
            : "+w"(c)
            : "w"(a), "w"(b));
    return c;
#endif
}

// The instruction takes signed bytes on both sides, so it reads the top bit of one as -128.
static inline i32x4 native_small_dot_i32x4(i32x4 a, i32x4 b, i32x4 c) {
    __asm__(".arch armv8.2-a+dotprod\n\tsdot %0.4s, %1.16b, %2.16b" : "+w"(c) : "w"(a), "w"(b));
    return c;
}

static inline i32x4 native_dot_i32x4(i32x4 a, i32x4 b, i32x4 c) {
    return sub_i32x4(native_small_dot_i32x4(a & 0x7f7f7f7f, b, c),
                     native_small_dot_i32x4(a & ~0x7f7f7f7f, b, (i32x4){0}));
}

static inline FxN sqrt_FxN(FxN a) { return neon_unary_F("fsqrt", a); }
static inline FxN round_FxN(FxN a) { return neon_unary_F("frintn", a); }
static inline FxN floor_FxN(FxN a) { return neon_unary_F("frintm", a); }
static inline FxN ceil_FxN(FxN a) { return neon_unary_F("frintp", a); }
static inline FxN trunc_FxN(FxN a) { return neon_unary_F("frintz", a); }

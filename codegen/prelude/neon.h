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

static inline FxN sqrt_FxN(FxN a) { return neon_unary_F("fsqrt", a); }
static inline FxN round_FxN(FxN a) { return neon_unary_F("frintn", a); }
static inline FxN floor_FxN(FxN a) { return neon_unary_F("frintm", a); }
static inline FxN ceil_FxN(FxN a) { return neon_unary_F("frintp", a); }
static inline FxN trunc_FxN(FxN a) { return neon_unary_F("frintz", a); }

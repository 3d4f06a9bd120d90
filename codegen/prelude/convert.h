// Conversions between element types, lane for lane. The emitter chains these steps, because
// compilers fall back to one lane at a time when the width changes by more than half.

static inline u8xN u8_from_TxN(TxN a) { return __builtin_convertvector(a, u8xN); }
static inline i8xN i8_from_TxN(TxN a) { return __builtin_convertvector(a, i8xN); }
static inline i16xN i16_from_TxN(TxN a) { return __builtin_convertvector(a, i16xN); }
static inline i32xN i32_from_TxN(TxN a) { return __builtin_convertvector(a, i32xN); }
static inline i64xN i64_from_TxN(TxN a) { return __builtin_convertvector(a, i64xN); }
static inline f32xN f32_from_TxN(TxN a) { return __builtin_convertvector(a, f32xN); }
static inline f64xN f64_from_TxN(TxN a) { return __builtin_convertvector(a, f64xN); }
static inline i32xN i32_from_u8xN(u8xN a) { return i32_from_i16xN(i16_from_u8xN(a)); }
static inline i32xN i32_from_i8xN(i8xN a) { return i32_from_i16xN(i16_from_i8xN(a)); }

// The integer nearest `a` on the way to zero, kept from `low` to `high`. NaN gives 0.
static inline i64 saturate(f64 a, i64 low, i64 high) {
    return a != a ? 0 : a <= (f64)low ? low : a >= (f64)high ? high : (i64)a;
}

// The same, to the range of the integer that is as wide as the float.
static inline IxN saturate_FxN(FxN a) {
    const F limit = (F)((U)1 << (8 * sizeof(F) - 1));
    IxN above = a >= limit;
    FxN inside = select_FxN(above, splat_FxN(-limit), larger_FxN(splat_FxN(-limit), a));
    return __builtin_convertvector((FxN)((IxN)inside & (a == a)), IxN) ^ above;
}

// Ready for conversion to a narrower integer, whose limits the float holds exactly.
static inline FxN confine_FxN(FxN a, F low, F high) {
    return (FxN)((IxN)clamp_FxN(a, low, high) & (a == a));
}

static inline f32xN f32_from_bf16xN(bf16xN a) { return (f32xN)((u32xN)i32_from_u16xN(a) << 16); }

// Adding just under half of the last place, and the last bit, rounds ties to even.
static inline bf16xN bf16_from_f32xN(f32xN a) {
    u32xN bits = (u32xN)a, rounded = (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
    return (bf16xN)i16_from_u32xN(select_u32xN(a == a, rounded, splat_u32xN(0x7fc0)));
}

static inline f32xN f32_from_f16xN(f16xN a) {
    i32xN bits = i32_from_u16xN(a), size = bits & 0x7fff;
    i32xN normal = (size << 13) + (112 << 23) + ((size >= 0x7c00) & (112 << 23));
    f32xN result = select_f32xN(size < 0x400, f32_from_i32xN(size) * 0x1p-24f, (f32xN)normal);
    return (f32xN)((u32xN)result | (u32xN)(bits ^ size) << 16);
}

// The last place of 0.5 is that of a subnormal f16, so adding it does their rounding.
static inline f16xN f16_from_f32xN(f32xN a) {
    f32xN size = abs_f32xN(a);
    u32xN bits = (u32xN)size, normal = (bits - (112 << 23) + 0xfff + (bits >> 13 & 1)) >> 13;
    u32xN result = select_u32xN(size < 0x1p-14f, (u32xN)(size + 0.5f) - 0x3f000000, normal);
    result = select_u32xN(size < 65520.0f, result, 0x7c00 | ((u32xN)(a != a) & 0x200));
    return (f16xN)i16_from_u32xN(result | (u32xN)sign_bit_f32xN(a) >> 16);
}

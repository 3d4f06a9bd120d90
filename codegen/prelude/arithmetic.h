// The exact primitives that C has no safe operator for, each named as in ir/graph/op.h. Integers
// wrap by computing unsigned. A processor's own file replaces the few that it has an instruction
// for.

static inline T add_T(T a, T b) { return (T)((u64)a + (u64)b); }
static inline T sub_T(T a, T b) { return (T)((u64)a - (u64)b); }
static inline T mul_T(T a, T b) { return (T)((u64)a * (u64)b); }
static inline T neg_T(T a) { return (T)(0 - (u64)a); }
static inline T abs_T(T a) { return a > 0 ? a : neg_T(a); }
static inline T max_T(T a, T b) { return b > a ? b : a; }
static inline T min_T(T a, T b) { return b < a ? b : a; }
static inline T shl_T(T a, T b) { return (U)b < 8 * sizeof a ? (T)((u64)a << b) : 0; }
static inline T shr_T(T a, T b) { return (U)b < 8 * sizeof a ? a >> b : (T)((i64)a >> 63); }
static inline T rotate_T(T a, T b) { return (T)((U)a << b | (U)a >> (8 * sizeof a - b)); }

static inline T floor_div_T(T a, T b) {
    i64 x = a, y = b;
    if (y == 0 || y == -1) // the machine's division traps on both
        return y ? neg_T(a) : 0;
    return (T)(a / b - (a % b != 0 && (x ^ y) < 0));
}

static inline T floor_mod_T(T a, T b) { return b ? sub_T(a, mul_T(floor_div_T(a, b), b)) : 0; }

static inline T pow_T(T a, T b) {
    i64 base = a, exponent = b;
    if (exponent < 0 && base != 1 && base != -1)
        return 0;
    u64 result = 1, square = (u64)base;
    for (u64 rest = exponent < 0 ? exponent & 1 : exponent; rest; rest >>= 1, square *= square)
        result *= rest & 1 ? square : 1;
    return (T)result;
}

static inline TxN add_TxN(TxN a, TxN b) { return (TxN)((UxN)a + (UxN)b); }
static inline TxN sub_TxN(TxN a, TxN b) { return (TxN)((UxN)a - (UxN)b); }
static inline TxN mul_TxN(TxN a, TxN b) { return (TxN)((UxN)a * (UxN)b); }
static inline TxN neg_TxN(TxN a) { return (TxN)(0 - (UxN)a); }
static inline TxN abs_TxN(TxN a) { return select_TxN(a > 0, a, neg_TxN(a)); }
static inline TxN max_TxN(TxN a, TxN b) { return select_TxN(b > a, b, a); }
static inline TxN min_TxN(TxN a, TxN b) { return select_TxN(b < a, b, a); }
static inline TxN pow_TxN(TxN a, TxN b) { return (TxN){EACH(pow_T(a[LANE], b[LANE]))}; }
static inline TxN floor_div_TxN(TxN a, TxN b) { return (TxN){EACH(floor_div_T(a[LANE], b[LANE]))}; }
static inline TxN floor_mod_TxN(TxN a, TxN b) { return (TxN){EACH(floor_mod_T(a[LANE], b[LANE]))}; }

static inline TxN shl_TxN(TxN a, TxN b) {
    const U last = 8 * sizeof(T) - 1;
    return (TxN)((UxN)a << ((UxN)b & last)) & (TxN)((UxN)b <= last);
}

static inline TxN shr_TxN(TxN a, TxN b) {
    const T last = 8 * sizeof(T) - 1;
    return select_TxN((UxN)b <= (U)last, a >> (b & last), a >> last >> 1);
}

static inline TxN rotate_TxN(TxN a, TxN b) {
    return (TxN)((UxN)a << b[0] | (UxN)a >> (I)(8 * sizeof(T) - b[0]));
}

// Each product of two bytes fits 16 bits.
static inline i32xN dot_i32xN(i32xN a, i32xN b, i32xN c) {
    i32xN even = (i32xN)((i16xD)((u16xD)a & 255) * ((i16xD)((u16xD)b << 8) >> 8));
    i32xN odd = (i32xN)((i16xD)((u16xD)a >> 8) * ((i16xD)b >> 8));
    i32xN low = ((i32xN)((u32xN)even << 16) >> 16) + ((i32xN)((u32xN)odd << 16) >> 16);
    return add_i32xN(c, low + (even >> 16) + (odd >> 16));
}

// The same for bytes of `a` that are below 128, and both for a processor that has an instruction.
static inline i32xN small_dot_i32xN(i32xN a, i32xN b, i32xN c) { return dot_i32xN(a, b, c); }
static inline i32xN native_dot_i32xN(i32xN a, i32xN b, i32xN c) { return dot_i32xN(a, b, c); }
static inline i32xN native_small_dot_i32xN(i32xN a, i32xN b, i32xN c) {
    return native_dot_i32xN(a, b, c);
}

#if defined(__FMA__) || defined(__ARM_FEATURE_FMA) || defined(__FP_FAST_FMA)
#define HAS_FMA 1
#else
#define HAS_FMA 0
#endif

static inline f32 fma_f32(f32 a, f32 b, f32 c) {
    return HAS_FMA ? __builtin_fmaf(a, b, c) : a * b + c;
}
static inline f64 fma_f64(f64 a, f64 b, f64 c) {
    return HAS_FMA ? __builtin_fma(a, b, c) : a * b + c;
}
static inline f32 abs_f32(f32 a) { return __builtin_fabsf(a); }
static inline f64 abs_f64(f64 a) { return __builtin_fabs(a); }
static inline F max_F(F a, F b) { return b != b ? b : b > a ? b : a; }
static inline F min_F(F a, F b) { return b != b ? b : b < a ? b : a; }

static inline FxN fma_FxN(FxN a, FxN b, FxN c) {
    return HAS_FMA ? (FxN){EACH(fma_F(a[LANE], b[LANE], c[LANE]))} : a * b + c;
}

#if defined(__SSE2__) && defined(__has_builtin)
#define HAS_SSE_SQRT __has_builtin(__builtin_ia32_sqrtpd)
#else
#define HAS_SSE_SQRT 0
#endif
#define sse_lanes_f32 4
#define sse_lanes_f64 2
#define sse_sqrt_f32 __builtin_ia32_sqrtps
#define sse_sqrt_f64 __builtin_ia32_sqrtpd

// A root may set errno, which keeps compilers to one lane at a time unless they are told outright.
static inline FxN sqrt_FxN(FxN a) {
#if HAS_SSE_SQRT && N == sse_lanes_F
    return sse_sqrt_F(a);
#else
    return (FxN){EACH((F)__builtin_sqrt(a[LANE]))};
#endif
}

static inline FxN rsqrt_FxN(FxN a) { return 1 / sqrt_FxN(a); }
static inline IxN sign_bit_FxN(FxN a) { return (IxN)a & (IxN)splat_FxN((F)-0.0); }
static inline FxN flip_sign_FxN(FxN a, IxN sign_bit) { return (FxN)((IxN)a ^ sign_bit); }
static inline FxN abs_FxN(FxN a) { return (FxN)((IxN)a & ~(IxN)splat_FxN((F)-0.0)); }

// These two give `b` if the operands are equal or either is NaN.
static inline FxN larger_FxN(FxN a, FxN b) { return select_FxN(a > b, a, b); }
static inline FxN smaller_FxN(FxN a, FxN b) { return select_FxN(a < b, a, b); }

// A mask of all ones is itself a NaN.
static inline FxN max_FxN(FxN a, FxN b) { return (FxN)((IxN)larger_FxN(b, a) | (b != b)); }
static inline FxN min_FxN(FxN a, FxN b) { return (FxN)((IxN)smaller_FxN(b, a) | (b != b)); }

static inline FxN clamp_FxN(FxN a, F low, F high) {
    return smaller_FxN(splat_FxN(high), larger_FxN(splat_FxN(low), a));
}

// From `whole` upwards every float is an integer, so adding it rounds the fraction away.
static inline FxN round_FxN(FxN a) {
    const F whole = (F)((U)1 << fraction_bits_F);
    FxN size = abs_FxN(a);
    return select_FxN(size < whole, flip_sign_FxN(size + whole - whole, sign_bit_FxN(a)), a);
}

static inline FxN floor_FxN(FxN a) {
    FxN nearest = round_FxN(a);
    return select_FxN(nearest > a, nearest - 1, nearest);
}

static inline FxN ceil_FxN(FxN a) { return -floor_FxN(-a); }
static inline FxN trunc_FxN(FxN a) { return flip_sign_FxN(floor_FxN(abs_FxN(a)), sign_bit_FxN(a)); }

// Long division of the significands, eleven bits a step, keeping only the remainder.
static f64 exact_remainder(f64 a, f64 b) {
    const u64 hidden = (u64)1 << 52;
    if (!(abs_f64(a) < __builtin_inf()) || b == 0 || b != b)
        return __builtin_nan("");
    if (abs_f64(a) < abs_f64(b))
        return a;
    u64 x = (u64)(bits_f64){abs_f64(a)}.bits, y = (u64)(bits_f64){abs_f64(b)}.bits;
    u64 x_exponent = x < hidden ? 1 : x >> 52, y_exponent = y < hidden ? 1 : y >> 52;
    u64 divisor = y - (y_exponent - 1) * hidden, rest = (x - (x_exponent - 1) * hidden) % divisor;
    for (u64 left = x_exponent - y_exponent, step; left; left -= step) {
        step = left < 11 ? left : 11;
        rest = (rest << step) % divisor;
    }
    f64 unit = (bits_f64){.bits = (i64)(y_exponent * hidden)}.value;
    return __builtin_copysign((f64)rest / (f64)hidden * unit, a);
}

static __attribute__((noinline)) FxN fmod_lanes_FxN(FxN a, FxN b) {
    return (FxN){EACH((F)exact_remainder(a[LANE], b[LANE]))};
}

// While the quotient is a small integer, one FMA gives the remainder exactly. The rounded quotient
// is never too low, and where it is one too high the remainder comes out negative.
static inline FxN fmod_FxN(FxN a, FxN b) {
    FxN x = abs_FxN(a), y = abs_FxN(b), quotient = trunc_FxN(x / y);
    IxN easy = (quotient < (F)((U)1 << fraction_bits_F)) & (y < infinity_F);
    if (!HAS_FMA || any_IxN(~easy))
        return fmod_lanes_FxN(a, b);
    FxN rest = fma_FxN(-quotient, y, x);
    return flip_sign_FxN(select_FxN(rest < 0, rest + y, rest), sign_bit_FxN(a));
}

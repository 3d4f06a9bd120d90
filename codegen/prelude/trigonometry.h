// Circular functions and their inverses. An angle is a whole number of quarter turns and a rest
// below pi/4 in size, whose sine and cosine are short polynomials.

typedef struct angle_FxN {
    UxN quarters; // only its two low bits count
    FxN rest;
} angle_FxN;

// The 32 bits of 2/pi from `position` on, counting from 96 places before the binary point.
static inline u64 two_over_pi_word(int position) {
    u64 pair = (u64)two_over_pi_bits[position / 32] << 32 | two_over_pi_bits[position / 32 + 1];
    return pair >> (32 - position % 32) & 0xffffffff;
}

static inline u64 upper_product(u64 a, u64 b) {
    u64 a1 = a >> 32, a0 = a & 0xffffffff, b1 = b >> 32, b0 = b & 0xffffffff;
    return a1 * b1 + (a1 * b0 >> 32) + (a0 * b1 >> 32);
}

// Reduces any finite angle above 1, by Payne and Hanek's method. Bits of 2/pi that would only add
// whole turns are skipped, and the significand is multiplied by the next 192, as integers.
SELDOM f64 reduce_exactly(f64 angle, u32 *quarters) {
    u64 bits = (u64)(bits_f64){angle}.bits, carry = 0, words[6] = {0};
    u64 significand[2] = {bits & 0xffffffff, (bits >> 32 & 0xfffff) | 0x100000};
    int position = (int)(bits >> 52) - 1075 - 2 + 96;
    for (int half = 0; half < 2; half++, carry = 0) {
        for (int i = 5 - half; i >= 0; i--) {
            carry += words[i] + significand[half] * two_over_pi_word(position + 32 * (i + half));
            words[i] = carry & 0xffffffff;
            carry >>= 32;
        }
    }
    u64 high = words[0] << 34 | words[1] << 2 | words[2] >> 30;
    u64 low = words[2] << 34 | words[3] << 2 | words[4] >> 30, negative = 0 - (high >> 63);
    *quarters = (u32)((words[0] >> 30) - negative);
    high ^= negative;
    low ^= negative;
    int zeros = __builtin_clzll(high); // no f64 comes nearer a quarter turn than 2^-62
    u64 rest = upper_product(high << zeros | low >> (64 - zeros), quarter_pi_bits);
    return (f64)rest * (negative ? -0x1p-63 : 0x1p-63) / (f64)((u64)1 << zeros);
}

SELDOM void reduce_large_FxN(angle_FxN *reduced, FxN a, IxN large) {
    for (int i = 0; i < N; i++) {
        u32 quarters = 0;
        if (!large[i])
            continue;
        reduced->rest[i] = a[i] < infinity_F ? (F)reduce_exactly(a[i], &quarters) : a[i] - a[i];
        reduced->quarters[i] = quarters;
    }
}

// Subtracts pi/2 in parts, from an angle that is not negative. Without FMA the parts are short, so
// that their multiples are exact up to a lower limit.
static inline angle_FxN reduce_FxN(FxN a) {
    const F *part = HAS_FMA ? half_pi_parts_F : half_pi_short_parts_F;
    FxN rounded = fma_FxN(a, splat_FxN(two_over_pi_F), splat_FxN(rounder_F));
    FxN n = rounder_F - rounded, rest = fma_FxN(n, splat_FxN(part[0]), a);
    rest = fma_FxN(n, splat_FxN(part[2]), fma_FxN(n, splat_FxN(part[1]), rest));
    if (!HAS_FMA)
        rest += n * half_pi_short_parts_F[3];
    IxN large = a > (HAS_FMA ? (F)0x1p17 : half_pi_short_limit_F);
    if (__builtin_expect(any_IxN(large), 0)) {
        angle_FxN reduced = {(UxN)rounded, rest};
        reduce_large_FxN(&reduced, a, large);
        return reduced;
    }
    return (angle_FxN){(UxN)rounded, rest};
}

static inline FxN sin_near_zero_FxN(FxN r) { return fma_FxN(r * r * r, sin_series_FxN(r * r), r); }
static inline FxN cos_near_zero_FxN(FxN r) {
    return fma_FxN(r * r, cos_series_FxN(r * r), splat_FxN(1));
}

static inline FxN sin_turned_FxN(FxN rest, UxN quarters) {
    FxN size = select_FxN((quarters & 1) == 0, sin_near_zero_FxN(rest), cos_near_zero_FxN(rest));
    return flip_sign_FxN(size, sign_bit_FxN((FxN)(quarters << (8 * sizeof(F) - 2))));
}

static inline FxN sin_FxN(FxN x) {
    angle_FxN a = reduce_FxN(abs_FxN(x));
    return flip_sign_FxN(sin_turned_FxN(a.rest, a.quarters), sign_bit_FxN(x));
}

static inline FxN cos_FxN(FxN x) {
    angle_FxN a = reduce_FxN(abs_FxN(x));
    return sin_turned_FxN(a.rest, a.quarters + 1);
}

static inline FxN tan_FxN(FxN x) {
    angle_FxN a = reduce_FxN(abs_FxN(x));
    FxN sine = sin_near_zero_FxN(a.rest), cosine = cos_near_zero_FxN(a.rest);
    IxN even = (a.quarters & 1) == 0;
    FxN ratio = select_FxN(even, sine, -cosine) / select_FxN(even, cosine, sine);
    return flip_sign_FxN(ratio, sign_bit_FxN(x));
}

// The angle whose tangent is `t`, from 0 to 1, or where `steep` holds, whose cotangent is.
static inline FxN atan_folded_FxN(FxN t, IxN steep) {
    FxN z = t * t, angle = fma_FxN(t * z, atan_series_FxN(z), t);
    return select_FxN(steep, half_pi_F - angle, angle);
}

static inline FxN atan_FxN(FxN x) {
    FxN a = abs_FxN(x), angle = atan_folded_FxN(smaller_FxN(1 / a, a), a > 1);
    return flip_sign_FxN(angle, sign_bit_FxN(x));
}

// Equal sides are set apart, because two zeros or two infinities have no quotient.
static inline FxN atan2_FxN(FxN y, FxN x) {
    FxN rise = abs_FxN(y), run = abs_FxN(x);
    IxN steep = rise > run;
    FxN t = select_FxN(steep, run, rise) / select_FxN(steep, rise, run);
    t = select_FxN(rise == run, (FxN)((IxN)splat_FxN(1) & (run != 0)), t);
    FxN angle = atan_folded_FxN(t, steep);
    return flip_sign_FxN(select_FxN((IxN)x < 0, 2 * half_pi_F - angle, angle), sign_bit_FxN(y));
}

// asin a up to 1/2. Above that, where the series is slow, asin sqrt((1 - a) / 2) = acos(a) / 2.
static inline FxN asin_folded_FxN(FxN a) {
    FxN z = select_FxN(a > (F)0.5, (1 - a) * (F)0.5, a * a);
    FxN t = select_FxN(a > (F)0.5, sqrt_FxN(z), a);
    return fma_FxN(t * z, asin_series_FxN(z), t);
}

static inline FxN asin_FxN(FxN x) {
    FxN a = abs_FxN(x), angle = asin_folded_FxN(a);
    return flip_sign_FxN(select_FxN(a > (F)0.5, half_pi_F - 2 * angle, angle), sign_bit_FxN(x));
}

static inline FxN acos_FxN(FxN x) {
    FxN a = abs_FxN(x), angle = flip_sign_FxN(asin_folded_FxN(a), sign_bit_FxN(x));
    FxN near_end = 2 * angle + (FxN)((IxN)splat_FxN(2 * half_pi_F) & (x < 0));
    return select_FxN(a > (F)0.5, near_end, half_pi_F - angle);
}

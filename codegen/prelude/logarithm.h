// Logarithms and powers. A positive float is 2^n m with m within a factor sqrt(2) of 1, so its
// logarithm is n ln 2 plus a polynomial. A power multiplies the logarithm's error by up to 745, so
// there the logarithm is kept as a pair of floats.

typedef struct log_parts_FxN {
    FxN n, m;
} log_parts_FxN;

// Takes a normal float apart. The exponent becomes a float by way of the low bits of rounder.
static inline log_parts_FxN log_split_FxN(FxN x) {
    UxN low = (UxN)splat_FxN(sqrt_half_F), bits = (UxN)x + ((UxN)splat_FxN(1) - low);
    FxN biased = (FxN)(bits >> fraction_bits_F | (UxN)splat_FxN(rounder_F));
    FxN m = (FxN)((bits & (((U)1 << fraction_bits_F) - 1)) + low);
    return (log_parts_FxN){biased - (rounder_F + exponent_bias_F), m};
}

static inline log_parts_FxN log_split_subnormal_FxN(FxN x) {
    IxN tiny = x < (F)0x1p-100;
    log_parts_FxN parts = log_split_FxN(x * select_FxN(tiny, splat_FxN((F)0x1p64), splat_FxN(1)));
    parts.n -= (FxN)(tiny & (IxN)splat_FxN(64));
    return parts;
}

static inline f32xN log_join_f32xN(log_parts_f32xN x) {
    f32xN r = x.m - 1;
    return fma_f32xN(r * r, log1p_series_f32xN(r), fma_f32xN(x.n, splat_f32xN(ln2_f32), r));
}

// log m = 2 atanh s, where s = r / (r + 2) and so 2 s = r - r s. That series is a third as long.
static inline f64xN log_join_f64xN(log_parts_f64xN x) {
    f64xN r = x.m - 1, s = r / (r + 2), z = s * s;
    f64xN rest = fma_f64xN(z, atanh_series_f64xN(z), -r);
    return fma_f64xN(s, rest, fma_f64xN(x.n, splat_f64xN(ln2_f64), r));
}

// Gives the same bits as the usual path in the lanes that could have taken it.
SELDOM FxN log_unusual_FxN(FxN x) {
    FxN result = select_FxN(x < infinity_F, log_join_FxN(log_split_subnormal_FxN(x)), x);
    return (FxN)((IxN)select_FxN(x == 0, splat_FxN(-infinity_F), result) | (x < 0));
}

// Adding one to the exponent makes infinity and NaN negative, and leaves subnormals below 2.
static inline FxN log_FxN(FxN x) {
    const I unit = (I)1 << fraction_bits_F;
    if (__builtin_expect(any_IxN((IxN)((UxN)x + unit) < 2 * unit), 0))
        return log_unusual_FxN(x);
    return log_join_FxN(log_split_FxN(x));
}

// The logarithm of the rounded sum, corrected by what the rounding lost.
static inline FxN log1p_FxN(FxN x) {
    FxN sum = x + 1, lost = (x - (sum - 1)) / sum;
    return select_FxN(sum == 1, x, log_FxN(sum) + (FxN)((IxN)lost & (lost == lost)));
}

// A number held as the sum of two floats.
typedef struct pair_FxN {
    FxN high, low;
} pair_FxN;

// `a` is zero or the larger in size.
static inline pair_FxN exact_sum_FxN(FxN a, FxN b) { return (pair_FxN){a + b, b - ((a + b) - a)}; }

static inline FxN upper_half_FxN(FxN a) {
    FxN spread = a * (F)(((U)1 << (fraction_bits_F / 2 + 1)) + 1);
    return spread - (spread - a);
}

// Without FMA, the factors are cut into halves whose products are exact.
static inline pair_FxN exact_product_FxN(FxN a, FxN b) {
    FxN product = a * b;
    if (HAS_FMA)
        return (pair_FxN){product, fma_FxN(a, b, -product)};
    FxN a1 = upper_half_FxN(a), b1 = upper_half_FxN(b), a2 = a - a1, b2 = b - b1;
    return (pair_FxN){product, a1 * b1 - product + a1 * b2 + a2 * b1 + a2 * b2};
}

// n ln 2 + 2 s + 2/3 s^3 + s^5 P(s^2), for s = (m - 1) / (m + 1).
static inline pair_FxN precise_log_FxN(FxN x) {
    log_parts_FxN parts = log_split_subnormal_FxN(x);
    FxN r = parts.m - 1, divisor = parts.m + 1, inverse = 1 / divisor, s = r * inverse;
    pair_FxN back = exact_product_FxN(s, divisor);
    FxN s_low = (r - back.high - back.low - s * (parts.m - (divisor - 1))) * inverse;
    pair_FxN z = exact_product_FxN(s, s), cube = exact_product_FxN(z.high, s);
    pair_FxN third = exact_product_FxN(cube.high, splat_FxN(two_thirds_high_F));
    FxN low = third.low + fma_FxN(z.low, s, cube.low) * two_thirds_high_F;
    low = fma_FxN(s_low + s_low, fma_FxN(z.high, z.high + 1, splat_FxN(1)), low);
    FxN tail = fma_FxN(z.high, atanh_tail_series_FxN(z.high), splat_FxN(two_thirds_low_F));
    low = fma_FxN(cube.high, tail, fma_FxN(parts.n, splat_FxN(ln2_low_F), low));
    pair_FxN first = exact_sum_FxN(parts.n * ln2_high_F, s + s);
    pair_FxN second = exact_sum_FxN(first.high, third.high);
    return exact_sum_FxN(second.high, first.low + second.low + low);
}

static inline FxN pow_FxN(FxN x, FxN y) {
    FxN size = abs_FxN(x), exponent = clamp_FxN(y, (F)-0x1p70, (F)0x1p70);
    pair_FxN logarithm = precise_log_FxN(size), power = exact_product_FxN(exponent, logarithm.high);
    FxN low = clamp_FxN(fma_FxN(exponent, logarithm.low, power.low), (F)-0.01, (F)0.01);
    IxN ordinary = (size > 0) & (size < infinity_F), whole = round_FxN(y) == y;
    FxN extreme = (FxN)((IxN)select_FxN(y < 0, 1 / size, size) | (y != y));
    FxN result = select_FxN(ordinary, exp_less_FxN(power.high, -low), extreme);
    IxN odd = whole & (round_FxN(y / 2) != y / 2), complex_result = ordinary & (x < 0) & ~whole;
    result = (FxN)((IxN)flip_sign_FxN(result, sign_bit_FxN(x) & odd) | complex_result);
    return select_FxN((x == 1) | (y == 0), splat_FxN(1), result);
}

// The exponential and the functions made from it, for f32 and f64 alike. Each writes its argument
// as n ln 2 + r with r small, takes a polynomial for exp(r) - 1, and builds 2^n from exponent bits.
// None branches, and a NaN passes through the polynomial into the result.

// Adding this rounds a small float to an integer, and leaves that integer in the sum's low bits.
#define rounder_F ((F)((U)3 << (fraction_bits_F - 1)))

typedef struct exp_parts_FxN {
    UxN n;        // in its low bits, with a bias
    FxN fraction; // exp(r) - 1
} exp_parts_FxN;

static inline FxN power_of_two_FxN(UxN biased) { return (FxN)(biased << fraction_bits_F); }
static inline FxN expm1_near_zero_FxN(FxN r) { return fma_FxN(r * r, expm1_series_FxN(r), r); }

// Takes exp(x - excess) apart. n times the high part of ln 2 is exact, even without FMA.
static inline exp_parts_FxN exp_split_FxN(FxN x, FxN excess, int bias) {
    FxN biased = fma_FxN(x, splat_FxN(log2_e_F), splat_FxN(rounder_F + (F)bias));
    FxN n = biased - (rounder_F + (F)bias);
    FxN r = fma_FxN(n, splat_FxN(-ln2_low_F), fma_FxN(n, splat_FxN(-ln2_high_F), x)) - excess;
    return (exp_parts_FxN){(UxN)biased, expm1_near_zero_FxN(r)};
}

// exp(x - excess). 2^n comes as two factors, so that the result can be subnormal or infinite. At
// the lower clamp one factor is zero, so -infinity never meets slow subnormal arithmetic.
static inline FxN exp_less_FxN(FxN x, FxN excess) {
    const F limit = 2 * exponent_bias_F * ln2_F;
    exp_parts_FxN e = exp_split_FxN(clamp_FxN(x, -limit, limit), excess, 2 * exponent_bias_F);
    FxN first = power_of_two_FxN(e.n >> 1), second = power_of_two_FxN(e.n - (e.n >> 1));
    return fma_FxN(e.fraction, first, first) * second;
}

static inline FxN exp_FxN(FxN x) { return exp_less_FxN(x, (FxN){0}); }

// Computes half of the result, because 2^n overflows a little before the result does.
static inline FxN expm1_FxN(FxN x) {
    const F high = (exponent_bias_F + (F)1.25) * ln2_F;
    exp_parts_FxN e = exp_split_FxN(clamp_FxN(x, -40, high), (FxN){0}, exponent_bias_F - 1);
    FxN half = power_of_two_FxN(e.n), result = 2 * fma_FxN(e.fraction, half, half - (F)0.5);
    return select_FxN(abs_FxN(x) < (F)0x1p-60, x, result);
}

// 1 / (1 + exp(-x)), with both sides of the fraction scaled down so that the lower stays finite.
static inline FxN sigmoid_FxN(FxN x) {
    const F scale = (F)0x1p-64, low = -(exponent_bias_F + 62) * ln2_F;
    exp_parts_FxN e = exp_split_FxN(-clamp_FxN(x, low, 40), (FxN){0}, exponent_bias_F - 64);
    return scale / fma_FxN(e.fraction + 1, power_of_two_FxN(e.n), splat_FxN(scale));
}

// exp(x) - 1 up to about 40 in size, for functions that level off. They damp the error of taking
// ln 2 in one part faster than it grows.
static inline FxN expm1_damped_FxN(FxN x) {
    const F rounder = rounder_F + exponent_bias_F;
    FxN biased = fma_FxN(x, splat_FxN(log2_e_F), splat_FxN(rounder));
    FxN r = fma_FxN(biased - rounder, splat_FxN(-ln2_F), x), power = power_of_two_FxN((UxN)biased);
    return fma_FxN(expm1_near_zero_FxN(r), power, power - 1);
}

static inline FxN tanh_FxN(FxN x) {
    FxN e = expm1_damped_FxN(smaller_FxN(splat_FxN(40), abs_FxN(x + x)));
    return flip_sign_FxN(e / (e + 2), sign_bit_FxN(x));
}

// erf(a) = 1 - exp(-a (1 + P(a))) for one polynomial P, from zero to where the result rounds to 1.
static inline FxN erf_FxN(FxN x) {
    FxN a = smaller_FxN(splat_FxN(erf_limit_F), abs_FxN(x));
    FxN e = expm1_damped_FxN(fma_FxN(-a, erf_series_FxN(a), -a));
    return flip_sign_FxN(abs_FxN(e), sign_bit_FxN(x));
}

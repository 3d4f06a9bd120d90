// The elementwise primitives that CUDA has no spelling of, or spells with another meaning.

// Integers wrap, so they are computed without a sign.
template <typename E> DEVICE E wrapping_add(E a, E b) { return (E)((u64)a + (u64)b); }
template <typename E> DEVICE E wrapping_sub(E a, E b) { return (E)((u64)a - (u64)b); }
template <typename E> DEVICE E wrapping_mul(E a, E b) { return (E)((u64)a * (u64)b); }
template <typename E> DEVICE E wrapping_neg(E a) { return (E)(0 - (u64)a); }
template <typename E> DEVICE E wrapping_abs(E a) { return (i64)a < 0 ? wrapping_neg(a) : a; }

template <typename E> DEVICE E wrapping_pow(E base, E exponent) {
    if ((i64)exponent < 0 && (i64)base != 1 && (i64)base != -1)
        return 0;
    E result = 1;
    for (u64 bits = (u64)exponent; bits; bits >>= 1, base = wrapping_mul(base, base))
        result = bits & 1 ? wrapping_mul(result, base) : result;
    return result;
}

template <typename E> DEVICE E floor_div(E a, E b) {
    if (b == 0 || (i64)b == -1)
        return wrapping_mul(a, b);
    return (E)(a / b - (a % b != 0 && (i64)(a ^ b) < 0));
}

template <typename E> DEVICE E floor_mod(E a, E b) {
    return b == 0 ? (E)0 : wrapping_sub(a, wrapping_mul(floor_div(a, b), b));
}

template <typename E> DEVICE E shl(E a, E count) {
    return (u64)count < 8 * sizeof(E) ? (E)((u64)a << count) : (E)0;
}

template <typename E> DEVICE E shr(E a, E count) {
    return (u64)count < 8 * sizeof(E) ? (E)(a >> count) : (E)((i64)a >> 63);
}

DEVICE i32 rotate(i32 a, i32 count) { return (i32)((u32)a << count | (u32)a >> (32 - count)); }

// NaN passes through, and the first operand wins a tie.
template <typename E> DEVICE E maximum(E a, E b) { return a >= b || a != a ? a : b; }
template <typename E> DEVICE E minimum(E a, E b) { return a <= b || a != a ? a : b; }

// A product that no compiler option can contract into an FMA.
DEVICE f32 mul(f32 a, f32 b) { return __fmul_rn(a, b); }
DEVICE f64 mul(f64 a, f64 b) { return __dmul_rn(a, b); }

template <typename E> DEVICE E sigmoid(E x) {
    const E small = exp(-fabs(x));
    return (x < 0 ? small : (E)1) / (1 + small);
}

// To an integer from `low` to `high`; NaN gives 0.
template <typename To, typename From> DEVICE To saturate_to(From x, To low, To high) {
    return x >= (From)high ? high : x <= (From)low ? low : x != x ? (To)0 : (To)x;
}

DEVICE f32 widen_bf16(bf16 x) { return bitcast<f32>((u32)x << 16); }

// What CUDA kernels are made of: types, wide accesses, work shared by a warp, and checks.

typedef signed char i8;
typedef unsigned char u8;
typedef short i16;
typedef unsigned short u16;
typedef int i32;
typedef unsigned u32;
typedef long long i64;
typedef unsigned long long u64;
typedef u16 f16;
typedef u16 bf16;
typedef float f32;
typedef double f64;

#define KERNEL extern "C" __global__
#define DEVICE [[maybe_unused]] static __device__ __forceinline__

extern "C" __shared__ __attribute__((aligned(16))) char shared_memory[];

template <int Count> struct size_list {
    i64 at[Count];
    __device__ i64 operator[](int i) const { return at[i]; }
};

// Neighbours that one instruction moves.
template <typename E, int Count> struct pack { alignas(sizeof(E) * Count) E at[Count]; };

// Packs move as whole words, or narrow elements would be moved one at a time.
template <int Bytes> struct __attribute__((may_alias)) words { pack<u32, Bytes / 4> all; };

template <typename To, typename From> DEVICE To bitcast(From value) {
    To result;
    memcpy(&result, &value, sizeof result);
    return result;
}

template <int Count, typename E> DEVICE pack<E, Count> load(const E *from, bool guard = true) {
    words<sizeof(pack<E, Count>)> value = {};
    if (guard)
        value = *(const decltype(value) *)from;
    return bitcast<pack<E, Count>>(value);
}

template <int Count, typename E> DEVICE void store(E *to, pack<E, Count> value) {
    const auto bits = bitcast<words<sizeof value>>(value);
    *(words<sizeof value> *)to = bits;
}

// The value of the thread whose lane differs from this one's in the bits of `mask`.
template <typename E> DEVICE E shuffle(E value, int mask) {
    return (E)__shfl_xor_sync(~0u, +value, mask);
}

template <int Count, int Stride, typename E, typename Combine>
DEVICE E warp_fold(E value, Combine combine) {
#pragma unroll
    for (int mask = Stride; mask < Stride * Count; mask *= 2)
        value = combine(value, shuffle(value, mask));
    return value;
}

// The sum of the values of the lanes before this one.
template <typename E, typename Add> DEVICE E warp_prefix_sum(E value, Add plus) {
    const int lane = threadIdx.x % 32;
#pragma unroll
    for (int distance = 1; distance < 32; distance *= 2) {
        const E before = (E)__shfl_up_sync(~0u, +value, distance);
        value = lane >= distance ? plus(before, value) : value;
    }
    const E before = (E)__shfl_up_sync(~0u, +value, 1);
    return lane ? before : (E)0;
}

// Replaces an element narrower than a word by update(element), through the word that holds it.
template <typename E, typename Update> DEVICE void atomic_update(E *at, Update update) {
    u32 *word = (u32 *)((u64)at & ~3ull);
    const u32 shift = (u64)at % 4 * 8, mask = (sizeof(E) == 1 ? 0xffu : 0xffffu) << shift;
    for (u32 expected = 0;;) {
        const u32 changed = (u32)update((E)(expected >> shift)) << shift;
        const u32 found = atomicCAS(word, expected, (expected & ~mask) | (changed & mask));
        if (found == expected)
            return;
        expected = found;
    }
}

template <typename E> DEVICE void atomic_add(E *at, E value) {
    if constexpr (sizeof(E) < 4)
        atomic_update(at, [=](E old) { return (E)(old + value); });
    else if constexpr (sizeof(E) == 8 && (E)0.5 == 0)
        atomicAdd((u64 *)at, (u64)value);
    else
        atomicAdd(at, value);
}

// The hardware's f32 addition takes subnormal numbers for zero, which only a tiny term can show.
DEVICE bool is_tiny(f32 value) { return fabs(value) < 0x1p-100f; }

DEVICE void atomic_add_f32(f32 *at, f32 value) {
    if (!is_tiny(value)) {
        atomicAdd(at, value);
        return;
    }
    for (u32 expected = bitcast<u32>(*at);;) {
        const u32 sum = bitcast<u32>(bitcast<f32>(expected) + value);
        const u32 found = sum == expected ? sum : atomicCAS((u32 *)at, expected, sum);
        if (found == expected)
            return;
        expected = found;
    }
}

DEVICE void atomic_add_f16(f16 *at, f32 value) {
    atomic_update(at, [=](f16 old) { return ptx_narrow_f16(ptx_widen_f16(old) + value); });
}

DEVICE void atomic_add_bf16(bf16 *at, f32 value) {
    atomic_update(at, [=](bf16 old) { return ptx_narrow_bf16(widen_bf16(old) + value); });
}

DEVICE void atomic_add_four(f32 *at, pack<f32, 4> value) {
    const f32 a = value.at[0], b = value.at[1], c = value.at[2], d = value.at[3];
    if (is_tiny(a) || is_tiny(b) || is_tiny(c) || is_tiny(d) || !ptx_add_four(at, a, b, c, d)) {
#pragma unroll
        for (int i = 0; i < 4; i++)
            atomic_add_f32(at + i, value.at[i]);
    }
}

// The word of a tensor-core operand that this thread holds, `row` rows and `word` words on.
template <typename E> DEVICE u32 fragment(const E *tile, int pitch, int row, int word) {
    const int lane = threadIdx.x % 32;
    return ((const u32 *)(tile + (row + lane / 4) * pitch))[word + lane % 4];
}

// Each operand is read once, and serves a whole band or run of tiles.
template <int Bands, int Runs>
DEVICE void mma_T(f32 *sums, const T *left, int left_pitch, const T *right, int right_pitch) {
    u32 b[Runs][2];
#pragma unroll
    for (int i = 0; i < 2 * Runs; i++)
        b[i / 2][i % 2] = fragment(right, right_pitch, i / 2 * 8, i % 2 * 4);
#pragma unroll
    for (int band = 0; band < Bands; band++) {
        u32 a[4];
#pragma unroll
        for (int i = 0; i < 4; i++)
            a[i] = fragment(left, left_pitch, 16 * band + i % 2 * 8, i / 2 * 4);
#pragma unroll
        for (int run = 0; run < Runs; run++)
            ptx_mma_T(sums + 4 * (band * Runs + run), a, b[run]);
    }
}

struct fault_record {
    i32 check; // one more than the position of the first check to fail, or 0
    i64 value;
    u64 checks; // tells the host which kernel's list that position is in
};

DEVICE void report(fault_record *fault, u64 checks, int position, i64 value) {
    if (atomicCAS(&fault->check, 0, position + 1) == 0) {
        fault->value = value;
        fault->checks = checks;
    }
}

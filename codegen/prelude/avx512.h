// What is particular to AVX-512. Masks stay integer vectors in the source: compilers keep those
// that only feed selects in mask registers, and the accesses here move theirs into one.

#define X86_ROUND "vrndscale"
#define size_letter_i8 "b"
#define size_letter_i16 "w"
#define size_letter_i32 "d"
#define size_letter_i64 "q"
#define masked_move_i8 "vmovdqu8"
#define masked_move_i16 "vmovdqu16"
#define masked_move_i32 "vmovdqu32"
#define masked_move_i64 "vmovdqu64"

static inline u64 byte_signs_TxN(TxN m) {
    u64 signs;
    __asm__("vpmovb2m %1, %0" : "=k"(signs) : "v"((register_TxN){m}.whole));
    return signs;
}

static inline u64 mask_register_TxN(TxN m) {
    u64 k;
    __asm__("vpmov" size_letter_T "2m %1, %0" : "=Yk"(k) : "v"(m));
    return k;
}

static inline TxN load_masked_TxN(const T *p, IxN m) {
    TxN a;
    __asm__(masked_move_I " %2, %0%{%1%}%{z%}"
            : "=v"(a)
            : "Yk"(mask_register_IxN(m)), "m"(*(const unaligned_TxN *)p));
    return a;
}

static inline void store_masked_TxN(T *p, IxN m, TxN a) {
    __asm__(masked_move_I " %2, %0%{%1%}"
            : "+m"(*(unaligned_TxN *)p)
            : "Yk"(mask_register_IxN(m)), "v"(a));
}

// Volatile, since to gcc the clobber says only that memory is written, and not that it is read.
static inline TxN gather_masked_TxN(const T *p, IxN at, IxN m) {
    TxN a = {0};
    u64 k = mask_register_IxN(m);
    __asm__ volatile("vpgather" size_letter_I size_letter_I " (%2,%3,%c4), %0%{%1%}"
                     : "+&v"(a), "+Yk"(k)
                     : "r"(p), "v"(at), "i"(sizeof(T))
                     : "memory");
    return a;
}

static inline i32xN native_dot_i32xN(i32xN a, i32xN b, i32xN c) {
    __asm__("vpdpbusd %2, %1, %0" : "+v"(c) : "v"(a), "v"(b));
    return c;
}

// Division is slow at this width, so one step of Newton's method refines a 14-bit estimate. At zero
// and infinity the step gives NaN, and the estimate is exact.
static inline f32xN rsqrt_f32xN(f32xN a) {
    f32xN y = X86_UNARY("vrsqrt14ps", register_f32xN, register_f32xN, a);
    f32xN error = fma_f32xN(-(a * y), y, splat_f32xN(1));
    return select_f32xN(error == error, fma_f32xN(y * 0.5f, error, y), y);
}

// One instruction scales by 2^n, into the subnormals and to infinity. It leaves out the lanes that
// are sure to be zero, which would take the slow path of a subnormal.
static inline FxN exp_FxN(FxN x) {
    const F high = (exponent_bias_F + 2) * ln2_F;
    const F low = -(exponent_bias_F + fraction_bits_F + 1) * ln2_F;
    FxN a = smaller_FxN(splat_FxN(high), x), result;
    FxN n = fma_FxN(a, splat_FxN(log2_e_F), splat_FxN(rounder_F)) - rounder_F;
    FxN r = fma_FxN(n, splat_FxN(-ln2_low_F), fma_FxN(n, splat_FxN(-ln2_high_F), a));
    u64 wanted;
    __asm__("vcmpnlt" packed_F " %2, %1, %0" : "=Yk"(wanted) : "v"(a), "v"(splat_FxN(low)));
    __asm__("vscalef" packed_F " %3, %2, %0%{%1%}%{z%}"
            : "=v"(result)
            : "Yk"(wanted), "v"(expm1_near_zero_FxN(r) + 1), "v"(n));
    return result;
}

// `a`, but `b` where that is NaN. The table has four bits for each class of number.
static inline FxN unless_nan_FxN(FxN a, FxN b) {
    __asm__("vfixupimm" packed_F " $0, %2, %1, %0" : "+v"(a) : "v"(b), "v"(splat_IxN(0x11)));
    return a;
}

static inline FxN max_FxN(FxN a, FxN b) { return unless_nan_FxN(larger_FxN(b, a), b); }
static inline FxN min_FxN(FxN a, FxN b) { return unless_nan_FxN(smaller_FxN(b, a), b); }

// AMX has eight tiles, each of 16 rows of 64 bytes. Its instructions are spelled as bytes, since
// the assemblers of many systems that have it do not know them.
#define AMX ".byte 0xc4, 0xe2, "
#define CLEAR_TILE(t) __asm__ volatile(AMX "0x7b, 0x49, 0xc0 + 8 * " #t)
#define MOVE_TILE(opcode, t, p, stride)                                                            \
    __asm__ volatile(AMX #opcode ", 0x4b, 4 + 8 * " #t ", 8"                                       \
                     :                                                                             \
                     : "a"(p), "c"(4 * (stride))                                                   \
                     : "memory")
#define LOAD_TILE(t, p, stride) MOVE_TILE(0x7b, t, p, stride)
#define STORE_TILE(t, p, stride) MOVE_TILE(0x7a, t, p, stride)
// tdpbsud: the signed bytes of `a` times the unsigned bytes of `b`.
#define MULTIPLY_TILES(t, a, b)                                                                    \
    __asm__ volatile(AMX "0x7a - 8 * " #b ", 0x5e, 0xc0 + 8 * " #t " + " #a)

// Linux lends the tiles only to a process that asks, with arch_prctl. That makes its signal frames
// larger, so nothing asks until it needs them.
static int may_use_tiles(void) {
    static int known; // 1 for yes, 2 for no
    int answer = __atomic_load_n(&known, __ATOMIC_ACQUIRE);
    if (!answer) {
        i64 result = 158;
        __asm__ volatile("syscall"
                         : "+a"(result)
                         : "D"(0x1023L), "S"(18L)
                         : "rcx", "r11", "memory");
        __atomic_store_n(&known, answer = result ? 2 : 1, __ATOMIC_RELEASE);
    }
    return answer == 1;
}

// The product that an S_BLOCK describes, 32 rows by 32 columns at a time. False if it may not run.
static __attribute__((noinline)) int multiply_byte_tiles(i64 rows, i64 columns, i64 depth, i32 *to,
                                                         i64 to_stride, const i32 *from,
                                                         i64 from_stride, const i32 *panel,
                                                         i64 line_stride) {
    static const u16 shapes[32] = {1,  [8] = 64,      64,     64,     64,    64, 64, 64,
                                   64, [24] = 0x1010, 0x1010, 0x1010, 0x1010};
    if (!may_use_tiles())
        return 0;
    __asm__ volatile(AMX "0x78, 0x49, 0" : : "a"(shapes) : "memory"); // ldtilecfg
    for (i64 c = 0; c < columns; c += 32, panel += 2 * line_stride) {
        i64 second = c + 16 < columns ? line_stride : 0;
        for (i64 r = 0; r < rows; r += 32) {
            CLEAR_TILE(0);
            CLEAR_TILE(1);
            CLEAR_TILE(2);
            CLEAR_TILE(3);
            for (i64 k = 0; k < depth; k += 16) {
                LOAD_TILE(4, &from[r * from_stride + k], from_stride);
                LOAD_TILE(6, &panel[16 * k], (i64)16);
                MULTIPLY_TILES(0, 4, 6);
                LOAD_TILE(7, &panel[16 * k + second], (i64)16);
                MULTIPLY_TILES(1, 4, 7);
                LOAD_TILE(5, &from[(r + 16) * from_stride + k], from_stride);
                MULTIPLY_TILES(2, 5, 6);
                MULTIPLY_TILES(3, 5, 7);
            }
            i32 *out = &to[r * to_stride + c];
            STORE_TILE(0, out, to_stride);
            STORE_TILE(2, &out[16 * to_stride], to_stride);
            if (second) {
                STORE_TILE(1, &out[16], to_stride);
                STORE_TILE(3, &out[16 * to_stride + 16], to_stride);
            }
        }
    }
    __asm__ volatile(AMX "0x78, 0x49, 0xc0"); // tilerelease
    return 1;
}

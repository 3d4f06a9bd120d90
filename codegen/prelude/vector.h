// Moving vectors and their lanes about, in portable GNU C. A mask is an integer vector whose lanes
// are all ones or all zeros. A load gives zero where its mask is off, and touches no memory there.

static inline TxN splat_TxN(T a) { return a - (TxN){0}; }
static inline TxN select_TxN(IxN m, TxN a, TxN b) { return (TxN)((m & (IxN)a) | (~m & (IxN)b)); }
static const TxN lane_TxN = {EACH(LANE)};

// Picks lanes by number, from those of `a` followed by those of `b`.
#if defined(__clang__)
#define shuffle_TxN(a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#else
#define shuffle_TxN(a, b, ...) __builtin_shuffle(a, b, (IxN){__VA_ARGS__})
#endif

static inline TxN reverse_TxN(TxN a) { return shuffle_TxN(a, a, EACH(N - 1 - LANE)); }

// Float functions exist only for whole registers, so a pair of lanes passes through them twice
// over.
static inline TxD doubled_TxN(TxN a) { return (TxD){a[0], a[1], a[0], a[1]}; }
static inline TxH halved_TxN(TxN a) { return (TxH){a[0], a[1]}; }

static inline int any_TxN(TxN m) {
    u64 words[(sizeof m + 7) / 8] = {0}, all = 0;
    __builtin_memcpy(words, &m, sizeof m);
    for (unsigned i = 0; i < sizeof words / 8; i++)
        all |= words[i];
    return all != 0;
}

static inline TxN load_TxN(const T *p) { return *(const unaligned_TxN *)p; }
static inline void store_TxN(T *p, TxN a) { *(unaligned_TxN *)p = a; }

// The last load of each ends at the last element that is wanted.
static inline TxN load_thirds_TxN(const T *p) {
    TxN low = load_TxN(p), middle = load_TxN(p + N), high = load_TxN(p + 2 * N - 2);
    low = shuffle_TxN(low, middle, EACH(3 * LANE % (2 * N)));
    return shuffle_TxN(low, high, EACH(3 * LANE < 2 * N ? LANE : 3 * LANE + 2 - N));
}

static inline TxN load_fourths_TxN(const T *p) {
    TxN low = shuffle_TxN(load_TxN(p), load_TxN(p + N), EACH(4 * LANE % (2 * N)));
    TxN high = shuffle_TxN(load_TxN(p + 2 * N), load_TxN(p + 3 * N - 3),
                           EACH((4 * LANE + 4 * LANE / N % 2 * 3) % (2 * N)));
    return shuffle_TxN(low, high, EACH(2 * LANE < N ? LANE : N + LANE));
}

static inline __attribute__((always_inline)) TxN load_strided_TxN(const T *p, i64 stride) {
    if (N >= 8 && sizeof(T) >= 4 && __builtin_constant_p(stride) && (stride == 3 || stride == 4))
        return stride == 3 ? load_thirds_TxN(p) : load_fourths_TxN(p);
    if (stride != 2)
        return (TxN){EACH(p[LANE * stride])};
    TxN low = load_TxN(p), high = load_TxN(p + N - 1);
    return shuffle_TxN(low, high, EACH(2 * LANE + 2 * LANE / N));
}

static inline void store_strided_TxN(T *p, i64 stride, TxN a) { EACH(p[LANE * stride] = a[LANE]); }

// In these, `at` is a vector of either index type.
#define gather_TxN(p, stride, at) ((TxN){EACH((p)[LANE * (i64)(stride) + (at)[LANE]])})
#define scatter_TxN(p, stride, at, a) (EACH((p)[LANE * (i64)(stride) + (at)[LANE]] = (a)[LANE]))

// Masked accesses one lane at a time. `at` holds an offset for each lane, or is null.
static __attribute__((noinline)) TxN load_lanes_TxN(const T *p, i64 stride, const i64 *at, IxN m) {
    TxN a = {0};
    for (int i = 0; i < N; i++)
        if (m[i])
            a[i] = p[i * stride + (at ? at[i] : 0)];
    return a;
}

static __attribute__((noinline)) void store_lanes_TxN(T *p, i64 stride, const i64 *at, IxN m,
                                                      TxN a) {
    for (int i = 0; i < N; i++)
        if (m[i])
            p[i * stride + (at ? at[i] : 0)] = a[i];
}

#define offsets_TxN(at) ((const i64[]){EACH((at)[LANE])})

static inline TxN load_where_TxN(const T *p, i64 stride, IxN m) {
    if (any_IxN(~m))
        return load_lanes_TxN(p, stride, 0, m);
    return stride == 1 ? load_TxN(p) : load_strided_TxN(p, stride);
}

static inline void store_where_TxN(T *p, i64 stride, IxN m, TxN a) {
    if (any_IxN(~m))
        store_lanes_TxN(p, stride, 0, m, a);
    else if (stride == 1)
        store_TxN(p, a);
    else
        store_strided_TxN(p, stride, a);
}

// Keeps the first failure of a call. A `check` of 0 is no failure.
static inline void report(kernel_fault *fault, i64 check, i64 value) {
    if (!fault->check)
        *fault = (kernel_fault){check, value};
}

SELDOM void report_TxN(kernel_fault *fault, i64 check, TxN values, IxN failed) {
    for (int i = 0; i < N; i++)
        if (failed[i])
            report(fault, check, values[i]);
}

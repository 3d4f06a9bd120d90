// The interpreter's routines, for the instructions of runtime/interpret/instruction.h. They are
// compiled with the library, from the same pieces as kernels are, and so give the same bits. Those
// that only call one piece are printed by runtime/interpret/routines_main.c.

#define VECTOR(type, at) (*(type *)(registers + (at)))
#define INTEGER(at) (*(i64 *)(registers + (at)))
#define POINTER(type, at) ((type *)INTEGER(at))
#define UNROLLED _Pragma("GCC unroll 16")

// Compilers make this call a jump. Loops go back by returning, so the stack is bounded even if not.
#define GO_TO(code) return (*(routine *const *)(code))((code), registers)
#define NEXT GO_TO(i + 1)

// The primitives that kernels spell with an operator.
static inline FxN add_FxN(FxN a, FxN b) { return a + b; }
static inline FxN sub_FxN(FxN a, FxN b) { return a - b; }
static inline FxN mul_FxN(FxN a, FxN b) { return a * b; }
static inline FxN div_FxN(FxN a, FxN b) { return a / b; }
static inline FxN neg_FxN(FxN a) { return -a; }
static inline TxN and_TxN(TxN a, TxN b) { return a & b; }
static inline TxN or_TxN(TxN a, TxN b) { return a | b; }
static inline TxN xor_TxN(TxN a, TxN b) { return a ^ b; }
static inline TxN not_TxN(TxN a) { return ~a; }
static inline TxN eq_TxN(TxN a, TxN b) { return (TxN)(a == b); }
static inline TxN ne_TxN(TxN a, TxN b) { return (TxN)(a != b); }
static inline TxN lt_TxN(TxN a, TxN b) { return (TxN)(a < b); }
static inline TxN le_TxN(TxN a, TxN b) { return (TxN)(a <= b); }
static inline TxN where_TxN(TxN m, TxN a, TxN b) { return select_TxN(m, a, b); }

static const void *run_end(const void *code OPTIONAL, char *registers OPTIONAL) { return 0; }

static const void *run_copy_TxN(const void *code, char *registers) {
    const operation *i = code;
    VECTOR(unaligned_TxN, i->to) = VECTOR(unaligned_TxN, i->a);
    NEXT;
}

static const void *run_literal_TxN(const void *code, char *registers) {
    const literal *i = code;
    VECTOR(unaligned_TxN, i->to) = splat_TxN(i->bits);
    NEXT;
}

static const void *run_splat_TxN(const void *code, char *registers) {
    const operation *i = code;
    VECTOR(unaligned_TxN, i->to) = splat_TxN(VECTOR(T, i->a));
    NEXT;
}

// Numbers the lanes, from `c`.
static const void *run_count_lanes_TxN(const void *code, char *registers) {
    const operation *i = code;
    VECTOR(unaligned_TxN, i->to) = lane_TxN + splat_TxN((T)i->c);
    NEXT;
}

static const void *run_jump_unless(const void *code, char *registers) {
    const operation *i = code;
    if (VECTOR(u8, i->a))
        NEXT;
    GO_TO((const char *)code + i->c);
}

// The variable `to` starts from `a`, and stays below `b`.
static const void *run_enter_loop_TxN(const void *code, char *registers) {
    const operation *i = code;
    i64 first = INTEGER(i->a);
    VECTOR(unaligned_TxN, i->to) = splat_TxN(first);
    if (first < INTEGER(i->b))
        NEXT;
    GO_TO((const char *)code + i->c);
}

// It goes up by `a`.
static const void *run_repeat_loop_TxN(const void *code, char *registers) {
    const operation *i = code;
    i64 next = INTEGER(i->to) + INTEGER(i->a);
    VECTOR(unaligned_TxN, i->to) = splat_TxN(next);
    return next < INTEGER(i->b) ? (const char *)code + i->c : (const void *)(i + 1);
}

static inline u64 total_of(const addressing *i, char *registers) {
    return (u64)INTEGER(i->base) + (u64)INTEGER(i->term[0]) * (u64)i->factor[0] +
           (u64)INTEGER(i->term[1]) * (u64)i->factor[1] + (u64)i->constant;
}

static const void *run_sum_TxN(const void *code, char *registers) {
    const addressing *i = code;
    VECTOR(unaligned_TxN, i->value) = splat_TxN((T)total_of(i, registers));
    NEXT;
}

// Loads one element, or as many bytes of smaller ones.
static const void *run_load_one_TxN(const void *code, char *registers) {
    const addressing *i = code;
    T element;
    __builtin_memcpy(&element, (const void *)total_of(i, registers), sizeof element);
    VECTOR(unaligned_TxN, i->value) = splat_TxN(element);
    NEXT;
}

static const void *run_load_quarter_TxN(const void *code, char *registers) {
    const addressing *i = code;
    T part[N / 4];
    __builtin_memcpy(part, (const void *)total_of(i, registers), sizeof part);
    VECTOR(unaligned_TxN, i->value) = (TxN){EACH(part[LANE % (N / 4)])};
    NEXT;
}

static const void *run_load_half_TxN(const void *code, char *registers) {
    const addressing *i = code;
    TxH part = load_TxH((const T *)total_of(i, registers));
    VECTOR(unaligned_TxN, i->value) = (TxN){EACH(part[LANE % (N / 2)])};
    NEXT;
}

static const void *run_load_TxN(const void *code, char *registers) {
    const addressing *i = code;
    VECTOR(unaligned_TxN, i->value) = load_TxN((const T *)total_of(i, registers));
    NEXT;
}

static const void *run_store_TxN(const void *code, char *registers) {
    const addressing *i = code;
    store_TxN((T *)total_of(i, registers), VECTOR(unaligned_TxN, i->value));
    NEXT;
}

static const void *run_load_masked_TxN(const void *code, char *registers) {
    const lane_access *i = code;
    VECTOR(unaligned_TxN, i->at.value) =
        load_masked_TxN((const T *)total_of(&i->at, registers), VECTOR(unaligned_TxN, i->mask));
    NEXT;
}

static const void *run_store_masked_TxN(const void *code, char *registers) {
    const lane_access *i = code;
    store_masked_TxN((T *)total_of(&i->at, registers), VECTOR(unaligned_TxN, i->mask),
                     VECTOR(unaligned_TxN, i->at.value));
    NEXT;
}

#define LANE_POSITION(l)                                                                           \
    ((l)*i->stride + (i->offsets == NO_OFFSETS ? 0 : INTEGER(i->offsets + 8 * (l))))

static const void *run_load_lanes_TxN(const void *code, char *registers) {
    const lane_access *i = code;
    const T *from = (const T *)total_of(&i->at, registers), *mask = &VECTOR(T, i->mask);
    TxN result = {0};
    for (int l = 0; l < i->lanes; l++)
        if (mask[l])
            result[l] = from[LANE_POSITION(l)];
    VECTOR(unaligned_TxN, i->at.value) = result;
    NEXT;
}

static const void *run_store_lanes_T(const void *code, char *registers) {
    const lane_access *i = code;
    T *to = (T *)total_of(&i->at, registers);
    const T *values = &VECTOR(T, i->at.value), *mask = &VECTOR(T, i->mask);
    for (int l = 0; l < i->lanes; l++)
        if (mask[l])
            to[LANE_POSITION(l)] = values[l];
    NEXT;
}

static const void *run_complain_TxN(const void *code, char *registers) {
    const complaint *i = code;
    const T *values = &VECTOR(T, i->values), *failed = &VECTOR(T, i->failed);
    if (any_TxN(VECTOR(unaligned_TxN, i->failed)))
        for (int l = 0; l < i->lanes; l++)
            if (failed[l])
                report(POINTER(kernel_fault, i->fault), i->check, values[l]);
    NEXT;
}

static const void *run_sort_T(const void *code, char *registers) {
    const block_operation *i = code;
    sort_first_T(POINTER(T, i->from), POINTER(i64, i->to), INTEGER(i->rows), INTEGER(i->columns));
    return i + 1;
}

static const void *run_transpose_T(const void *code, char *registers) {
    const block_operation *i = code;
    T *to = POINTER(T, i->to);
    const T *from = POINTER(T, i->from);
    i64 rows = min_i64(INTEGER(i->rows), i->lanes),
        columns = min_i64(INTEGER(i->columns), i->lanes);
    for (i64 c = 0, down = i->row_stride, across = i->to_stride; c < columns; c++)
        for (i64 r = 0; r < rows; r++)
            to[c * across + r] = from[r * down + c];
    return i + 1;
}

// Interleaving the upper half of the rows with the lower, log2 N times over, transposes a square.
static const void *run_transpose_TxN(const void *code, char *registers) {
    const block_operation *i = code;
    if (i->lanes != N || INTEGER(i->rows) < N || INTEGER(i->columns) < N)
        return run_transpose_T(code, registers);
    T *to = POINTER(T, i->to);
    const T *from = POINTER(T, i->from);
    TxN rows[N] = {EACH(load_TxN(from + LANE * i->row_stride))};
    UNROLLED for (int pass = 0; pass < __builtin_ctz(N); pass++) {
        const TxN old[N] = {EACH(rows[LANE])};
        UNROLLED for (int r = 0; r < N / 2; r++) {
            TxN a = old[r], b = old[r + N / 2];
            rows[2 * r] = shuffle_TxN(a, b, EACH(LANE / 2 + LANE % 2 * N));
            rows[2 * r + 1] = shuffle_TxN(a, b, EACH((N + LANE) / 2 + LANE % 2 * N));
        }
    }
    i64 across = i->to_stride;
    EACH(store_TxN(to + LANE * across, rows[LANE]));
    return i + 1;
}

// Up to `height` rows of a product, from `row`. Each sum is a chain of its own, so the shape of the
// tile need not be the compiled kernel's.
static inline __attribute__((always_inline)) void
tile_rows_FxN(const block_operation *i, char *registers, i64 row, int height, int vectors) {
    i64 left = INTEGER(i->rows) - row, across = i->column_stride, down = i->panel_stride;
    const F *from[6], *panel = POINTER(F, i->panel);
    FxN sums[6][4];
    UNROLLED for (int r = 0; r < height; r++) {
        from[r] = POINTER(F, i->from) + (row + (r < left ? r : 0)) * i->row_stride;
        UNROLLED for (int v = 0; v < vectors; v++) sums[r][v] = (FxN){0};
    }
    for (i64 k = INTEGER(i->depth), at = 0; k > 0; k--, at += across, panel += down) {
        FxN b[4];
        UNROLLED for (int v = 0; v < vectors; v++) b[v] = load_FxN(panel + v * N);
        UNROLLED for (int r = 0; r < height; r++) {
            IN_ORDER(at);
            FxN a = splat_FxN(from[r][at]);
            UNROLLED for (int v = 0; v < vectors; v++) sums[r][v] = fma_FxN(a, b[v], sums[r][v]);
        }
    }
    int resume = VECTOR(u8, i->resume);
    UNROLLED for (int r = 0; r < height; r++) {
        F *to = POINTER(F, i->to) + (row + r) * i->to_stride;
        if (r >= left)
            break;
        UNROLLED for (int v = 0; v < vectors; v++)
            store_FxN(to + v * N, resume ? sums[r][v] + load_FxN(to + v * N) : sums[r][v]);
    }
}

static inline __attribute__((always_inline)) const void *tile_FxN(const block_operation *i,
                                                                  char *registers, int vectors) {
    i64 row = 0, rows = INTEGER(i->rows);
    for (; rows - row > 2; row += 6)
        tile_rows_FxN(i, registers, row, 6, vectors);
    if (row < rows)
        tile_rows_FxN(i, registers, row, 2, vectors);
    return i + 1;
}

static const void *run_tile1_FxN(const void *code, char *r) { return tile_FxN(code, r, 1); }
static const void *run_tile2_FxN(const void *code, char *r) { return tile_FxN(code, r, 2); }
static const void *run_tile4_FxN(const void *code, char *r) { return tile_FxN(code, r, 4); }

static const void *run_narrow_tile_F(const void *code, char *registers) {
    const block_operation *i = code;
    for (i64 r = 0; r < INTEGER(i->rows); r++) {
        const F *from = POINTER(F, i->from) + r * i->row_stride, *panel = POINTER(F, i->panel);
        F *to = POINTER(F, i->to) + r * i->to_stride, sums[16] = {0};
        for (i64 k = 0; k < INTEGER(i->depth); k++, panel += i->panel_stride)
            for (int c = 0; c < i->lanes; c++)
                sums[c] = fma_F(from[k * i->column_stride], panel[c], sums[c]);
        for (int c = 0; c < i->lanes; c++)
            to[c] = VECTOR(u8, i->resume) ? sums[c] + to[c] : sums[c];
    }
    return i + 1;
}

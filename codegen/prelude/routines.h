// The interpreter's routines, for the instructions of runtime/interpret/instruction.h. They are
// compiled with the library, from the same pieces as kernels are, and so give the same bits. Those
// that only call one piece are printed by runtime/interpret/routines_main.c.

#define EACH_ITERATION for (i64 k = 0, more = 1; more; more = ++k < count)
#define VECTOR(type, r) (*(type *)(registers + (r).at + k * (r).step))
#define REGISTER(type, at) (*(type *)(registers + (at)))
#define INTEGER(at) REGISTER(i64, at)
#define POINTER(type, at) ((type *)INTEGER(at))
#define UNROLLED _Pragma("GCC unroll 16")
#define ROUTINE_PARAMETERS const void *code OPTIONAL, char *registers OPTIONAL, i64 count OPTIONAL

// Compilers make this call a jump. Loops go back by returning, so the stack is bounded even if not.
#define PAST(bytes) ((const char *)code + (bytes))
#define GO_PAST(bytes) return (*(routine *const *)PAST(bytes))(PAST(bytes), registers, count)
#define NEXT GO_PAST(sizeof i)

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

static const void *run_end(ROUTINE_PARAMETERS) { return 0; }

// A routine copies its instruction, which the compiler would otherwise read again after each store.
static const void *run_copy_TxN(ROUTINE_PARAMETERS) {
    const operation i = *(const operation *)code;
    EACH_ITERATION { VECTOR(unaligned_TxN, i.to) = VECTOR(unaligned_TxN, i.a); }
    NEXT;
}

static const void *run_literal_TxN(ROUTINE_PARAMETERS) {
    const literal i = *(const literal *)code;
    REGISTER(unaligned_TxN, i.to) = splat_TxN(i.bits);
    NEXT;
}

static const void *run_splat_TxN(ROUTINE_PARAMETERS) {
    const operation i = *(const operation *)code;
    EACH_ITERATION { VECTOR(unaligned_TxN, i.to) = splat_TxN(VECTOR(T, i.a)); }
    NEXT;
}

// Numbers the lanes, from `bits`.
static const void *run_count_lanes_TxN(ROUTINE_PARAMETERS) {
    const literal i = *(const literal *)code;
    REGISTER(unaligned_TxN, i.to) = lane_TxN + splat_TxN((T)i.bits);
    NEXT;
}

static const void *run_jump_back(ROUTINE_PARAMETERS) {
    return PAST(((const jump *)code)->distance);
}

static const void *run_jump_unless(ROUTINE_PARAMETERS) {
    const jump i = *(const jump *)code;
    if (REGISTER(u8, i.from))
        NEXT;
    GO_PAST(i.distance);
}

static const void *run_enter_loop_TxN(ROUTINE_PARAMETERS) {
    const jump i = *(const jump *)code;
    i64 first = INTEGER(i.from);
    REGISTER(unaligned_TxN, i.variable) = splat_TxN(first);
    if (first < INTEGER(i.end))
        NEXT;
    GO_PAST(i.distance);
}

static const void *run_repeat_loop_TxN(ROUTINE_PARAMETERS) {
    const jump i = *(const jump *)code;
    i64 next = INTEGER(i.variable) + i.step;
    REGISTER(unaligned_TxN, i.variable) = splat_TxN(next);
    return PAST(next < INTEGER(i.end) ? i.distance : (int)sizeof i);
}

// Gives the variable a register for each iteration of the next run, and moves `from` past those.
static const void *run_begin_run_TxN(ROUTINE_PARAMETERS) {
    const jump i = *(const jump *)code;
    i64 next = INTEGER(i.from), end = INTEGER(i.end);
    if (next >= end)
        GO_PAST(i.distance);
    for (count = 0; count < i.longest_run && next < end; count++, next += i.step)
        REGISTER(unaligned_TxN, i.variable + count * (i64)sizeof(TxN)) = splat_TxN(next);
    INTEGER(i.from) = next;
    NEXT;
}

#define TERM(i, n) ((u64)INTEGER((i).term[n]) * (u64)(i).factor[n])
#define EACH_ADDRESS(i)                                                                            \
    for (u64 k = 0, more = 1, past = TERM(i, 0) + TERM(i, 1) + TERM(i, 2) + (u64)(i).constant;     \
         more; more = ++k < (u64)count, past += (u64)(i).advance)
#define TOTAL(i) (VECTOR(u64, (i).base) + past)

static const void *run_sum_TxN(ROUTINE_PARAMETERS) {
    const addressing i = *(const addressing *)code;
    EACH_ADDRESS(i) {
        VECTOR(unaligned_TxN, i.value) = splat_TxN((T)TOTAL(i));
        if (!i.value.step) // it is the same throughout a run
            break;
    }
    NEXT;
}

// Loads one element, or as many bytes of smaller ones.
static const void *run_load_one_TxN(ROUTINE_PARAMETERS) {
    const addressing i = *(const addressing *)code;
    EACH_ADDRESS(i) {
        T element;
        __builtin_memcpy(&element, (const void *)TOTAL(i), sizeof element);
        VECTOR(unaligned_TxN, i.value) = splat_TxN(element);
    }
    NEXT;
}

static const void *run_load_quarter_TxN(ROUTINE_PARAMETERS) {
    const addressing i = *(const addressing *)code;
    EACH_ADDRESS(i) {
        T part[N / 4];
        __builtin_memcpy(part, (const void *)TOTAL(i), sizeof part);
        VECTOR(unaligned_TxN, i.value) = (TxN){EACH(part[LANE % (N / 4)])};
    }
    NEXT;
}

static const void *run_load_half_TxN(ROUTINE_PARAMETERS) {
    const addressing i = *(const addressing *)code;
    EACH_ADDRESS(i) {
        TxH part = load_TxH((const T *)TOTAL(i));
        VECTOR(unaligned_TxN, i.value) = (TxN){EACH(part[LANE % (N / 2)])};
    }
    NEXT;
}

static const void *run_load_TxN(ROUTINE_PARAMETERS) {
    const addressing i = *(const addressing *)code;
    EACH_ADDRESS(i) { VECTOR(unaligned_TxN, i.value) = load_TxN((const T *)TOTAL(i)); }
    NEXT;
}

static const void *run_store_TxN(ROUTINE_PARAMETERS) {
    const addressing i = *(const addressing *)code;
    EACH_ADDRESS(i) { store_TxN((T *)TOTAL(i), VECTOR(unaligned_TxN, i.value)); }
    NEXT;
}

static const void *run_load_strided_TxN(ROUTINE_PARAMETERS) {
    const lane_access i = *(const lane_access *)code;
    EACH_ADDRESS(i.at) {
        VECTOR(unaligned_TxN, i.at.value) = load_strided_TxN((const T *)TOTAL(i.at), i.stride);
    }
    NEXT;
}

static const void *run_load_masked_TxN(ROUTINE_PARAMETERS) {
    const lane_access i = *(const lane_access *)code;
    EACH_ADDRESS(i.at) {
        VECTOR(unaligned_TxN, i.at.value) =
            load_masked_TxN((const T *)TOTAL(i.at), VECTOR(unaligned_TxN, i.mask));
    }
    NEXT;
}

static const void *run_store_masked_TxN(ROUTINE_PARAMETERS) {
    const lane_access i = *(const lane_access *)code;
    EACH_ADDRESS(i.at) {
        store_masked_TxN((T *)TOTAL(i.at), VECTOR(unaligned_TxN, i.mask),
                         VECTOR(unaligned_TxN, i.at.value));
    }
    NEXT;
}

#define LANE_POSITION(l)                                                                           \
    ((l)*i.stride + (i.offsets.at == NO_OFFSETS ? 0 : (&VECTOR(i64, i.offsets))[l]))

static const void *run_load_lanes_TxN(ROUTINE_PARAMETERS) {
    const lane_access i = *(const lane_access *)code;
    EACH_ADDRESS(i.at) {
        const T *from = (const T *)TOTAL(i.at), *mask = &VECTOR(T, i.mask);
        T *values = &VECTOR(T, i.at.value);
        store_TxN(values, (TxN){0});
        for (i64 l = 0; l < i.lanes; l++)
            if (mask[l])
                values[l] = from[LANE_POSITION(l)];
    }
    NEXT;
}

static const void *run_store_lanes_T(ROUTINE_PARAMETERS) {
    const lane_access i = *(const lane_access *)code;
    EACH_ADDRESS(i.at) {
        T *to = (T *)TOTAL(i.at);
        const T *values = &VECTOR(T, i.at.value), *mask = &VECTOR(T, i.mask);
        for (i64 l = 0; l < i.lanes; l++)
            if (mask[l])
                to[LANE_POSITION(l)] = values[l];
    }
    NEXT;
}

static const void *run_complain_TxN(ROUTINE_PARAMETERS) {
    const complaint i = *(const complaint *)code;
    const T *values = &REGISTER(T, i.values), *failed = &REGISTER(T, i.failed);
    if (any_TxN(REGISTER(unaligned_TxN, i.failed)))
        for (int l = 0; l < i.lanes; l++)
            if (failed[l])
                report(POINTER(kernel_fault, i.fault), i.check, values[l]);
    NEXT;
}

static const void *run_sort_T(ROUTINE_PARAMETERS) {
    const block_operation *i = code;
    sort_first_T(POINTER(T, i->from), POINTER(i64, i->to), INTEGER(i->rows), INTEGER(i->columns));
    return i + 1;
}

static const void *run_transpose_T(ROUTINE_PARAMETERS) {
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
static const void *run_transpose_TxN(ROUTINE_PARAMETERS) {
    const block_operation *i = code;
    if (i->lanes != N || INTEGER(i->rows) < N || INTEGER(i->columns) < N)
        return run_transpose_T(code, registers, count);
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

// Up to 6 rows of an indirect product, from `row`, and `vectors` of its width, from `column`.
static inline __attribute__((always_inline)) void
indirect_rows_FxN(const block_operation *i, char *registers, i64 row, int column, int vectors) {
    const i64 *rows = POINTER(i64, i->row_table) + 2 * row, *terms = POINTER(i64, i->term_table);
    i64 left = INTEGER(i->rows) - row, depth = INTEGER(i->depth), width = i->panel_stride;
    const F *from[6], *panel = POINTER(F, i->panel) + column;
    FxN sums[6][2];
    UNROLLED for (int r = 0; r < 6; r++) {
        from[r] = POINTER(F, i->from) + rows[r < left ? 2 * r : 0];
        UNROLLED for (int v = 0; v < vectors; v++) sums[r][v] = (FxN){0};
    }
    for (i64 k = 0; k < depth; k++, panel += width) {
        FxN b[2];
        i64 at = terms[k];
        UNROLLED for (int v = 0; v < vectors; v++) b[v] = load_FxN(panel + v * N);
        UNROLLED for (int r = 0; r < 6; r++) {
            IN_ORDER(at);
            FxN a = splat_FxN(from[r][at]);
            UNROLLED for (int v = 0; v < vectors; v++) sums[r][v] = fma_FxN(a, b[v], sums[r][v]);
        }
    }
    int resume = REGISTER(u8, i->resume);
    UNROLLED for (int r = 0; r < 6; r++) {
        if (r >= left)
            break;
        F *to = POINTER(F, i->to) + rows[2 * r + 1] + column;
        UNROLLED for (int v = 0; v < vectors; v++)
            store_FxN(to + v * N, resume ? sums[r][v] + load_FxN(to + v * N) : sums[r][v]);
    }
}

static const void *run_indirect_FxN(ROUTINE_PARAMETERS) {
    const block_operation *i = code;
    for (i64 row = 0; row < INTEGER(i->rows); row += 6) {
        int column = 0;
        for (; column + 2 * N <= i->lanes; column += 2 * N)
            indirect_rows_FxN(i, registers, row, column, 2);
        if (column < i->lanes)
            indirect_rows_FxN(i, registers, row, column, 1);
    }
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
        UNROLLED for (int v = 0; v < vectors; v++) b[v] = load_FxN(panel + v * i->vector_stride);
        UNROLLED for (int r = 0; r < height; r++) {
            IN_ORDER(at);
            FxN a = splat_FxN(from[r][at]);
            UNROLLED for (int v = 0; v < vectors; v++) sums[r][v] = fma_FxN(a, b[v], sums[r][v]);
        }
    }
    int resume = REGISTER(u8, i->resume);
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

static const void *run_tile1_FxN(ROUTINE_PARAMETERS) { return tile_FxN(code, registers, 1); }
static const void *run_tile2_FxN(ROUTINE_PARAMETERS) { return tile_FxN(code, registers, 2); }
static const void *run_tile4_FxN(ROUTINE_PARAMETERS) { return tile_FxN(code, registers, 4); }

static const void *run_narrow_tile_F(ROUTINE_PARAMETERS) {
    const block_operation *i = code;
    for (i64 r = 0; r < INTEGER(i->rows); r++) {
        const F *from = POINTER(F, i->from) + r * i->row_stride, *panel = POINTER(F, i->panel);
        F *to = POINTER(F, i->to) + r * i->to_stride, sums[16] = {0};
        for (i64 k = 0; k < INTEGER(i->depth); k++, panel += i->panel_stride)
            for (int c = 0; c < i->lanes; c++)
                sums[c] = fma_F(from[k * i->column_stride], panel[c], sums[c]);
        for (int c = 0; c < i->lanes; c++)
            to[c] = REGISTER(u8, i->resume) ? sums[c] + to[c] : sums[c];
    }
    return i + 1;
}

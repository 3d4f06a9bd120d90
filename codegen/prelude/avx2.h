// What is particular to AVX2. Masked accesses exist for elements of 4 and 8 bytes.

#define X86_ROUND "vround"
#define size_letter_i32 "d"
#define size_letter_i64 "q"

static inline u64 byte_signs_TxN(TxN m) {
    u32 signs;
    __asm__("vpmovmskb %1, %0" : "=r"(signs) : "x"((register_TxN){m}.whole));
    return signs;
}

static inline TxN load_masked_TxN(const T *p, IxN m) {
    TxN a;
    __asm__("vpmaskmov" size_letter_I " %2, %1, %0"
            : "=x"(a)
            : "x"(m), "m"(*(const unaligned_TxN *)p));
    return a;
}

static inline void store_masked_TxN(T *p, IxN m, TxN a) {
    __asm__("vpmaskmov" size_letter_I " %2, %1, %0" : "+m"(*(unaligned_TxN *)p) : "x"(m), "x"(a));
}

// Volatile, since to gcc the clobber says only that memory is written, and not that it is read.
static inline TxN gather_masked_TxN(const T *p, IxN at, IxN m) {
    TxN a = {0};
    __asm__ volatile("vpgather" size_letter_I size_letter_I " %1, (%2,%3,%c4), %0"
                     : "+&x"(a), "+&x"(m)
                     : "r"(p), "x"(at), "i"(sizeof(T))
                     : "memory");
    return a;
}

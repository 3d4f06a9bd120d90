// Checking the data files of an export, in C or C++. A file is 64-bit words: a signature, a
// version, its length, its fingerprint, a checksum, three zeros, and then the tensors.

static inline uint64_t file_word(const void *file, size_t i) {
    uint64_t word;
    __builtin_memcpy(&word, (const char *)file + 8 * i, 8);
    return word;
}

// Looks only at the header, so that every call can afford it.
static inline int file_fits(const void *file, uint64_t fingerprint) {
    return file && (uintptr_t)file % 8 == 0 && __builtin_memcmp(file, "fritdata", 8) == 0 &&
           file_word(file, 1) == 1 && file_word(file, 3) == fingerprint;
}

// Of all that follows the checksum's own word.
static uint64_t file_checksum(const void *file, size_t bytes) {
    uint64_t sum = 0;
    for (size_t i = 5; i < bytes / 8; i++) {
        sum = (sum ^ file_word(file, i)) * 0x9e3779b97f4a7c15u + 1;
        sum ^= sum >> 32;
    }
    return sum;
}

static int file_is_whole(const void *file, size_t bytes, uint64_t fingerprint) {
    return bytes >= 64 && file_fits(file, fingerprint) && file_word(file, 2) == bytes &&
           file_word(file, 4) == file_checksum(file, bytes);
}

static void file_seal(void *file, size_t bytes) {
    uint64_t sum = file_checksum(file, bytes);
    __builtin_memcpy((char *)file + 8 * 4, &sum, 8);
}

// What passes and emitters know of the hardware.
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef enum instruction_set {
    ISA_BASELINE, // 16-byte GNU vectors and nothing particular to a processor
    ISA_NEON,
    ISA_AVX2,   // with FMA and F16C
    ISA_AVX512, // F, BW, DQ and VL
    ISA_CUDA,
} instruction_set;

typedef struct target {
    instruction_set isa;
    int vector_bytes;
    int vector_registers;
    int64_t l1_bytes; // a core's; on a GPU, the shared memory that a block may use
    int64_t l2_bytes; // a core's; on a GPU, the whole device's
    struct {
        int architecture; // 90 for sm_90
        int multiprocessors;
        bool tf32;    // f32 contractions may round their operands
        bool library; // large plain products may go to cuBLASLt
    } gpu;
    // One core writes past the caches more slowly than to lines that it has prefetched, as on
    // Intel's servers.
    bool slow_streaming;
    bool has_byte_dot;   // one instruction sums the products of four bytes: VNNI, or Arm's sdot
    bool has_byte_tiles; // another multiplies whole matrices of them: AMX
    // How many threads to expect, or 0. Results must not depend on it, so it may decide only what
    // leaves the order of every sum alone.
    int threads;
} target;

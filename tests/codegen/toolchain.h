// The compilers and processors that generated C is tested on, and a folder to build it in.
#pragma once

#include "base/text.h"
#include "ir/target/target.h"

typedef struct toolchain {
    const char *compiler; // a command, with what it needs to link for the target
    target target;
    const char *emulator; // "" where the program runs by itself
} toolchain;

#define BASELINE_TARGET                                                                            \
    { .isa = ISA_BASELINE, .vector_bytes = 16, .vector_registers = 16 }
#define NEON_TARGET                                                                                \
    { .isa = ISA_NEON, .vector_bytes = 16, .vector_registers = 32 }
#define AVX2_TARGET                                                                                \
    { .isa = ISA_AVX2, .vector_bytes = 32, .vector_registers = 16 }
#define AVX512_TARGET                                                                              \
    { .isa = ISA_AVX512, .vector_bytes = 64, .vector_registers = 32 }
// The portable code at AVX-512's lane counts, which any processor can run.
#define WIDE_BASELINE_TARGET                                                                       \
    { .isa = ISA_BASELINE, .vector_bytes = 64, .vector_registers = 32 }

#if defined(__aarch64__)
#define ARM_GCC "gcc"
#define ARM_CLANG "clang"
#define ARM_EMULATOR ""
#else
#define ARM_GCC "aarch64-linux-gnu-gcc -static"
#define ARM_CLANG "clang --target=aarch64-linux-gnu -static"
#define ARM_EMULATOR "qemu-aarch64"
#endif

// Skips the test if this machine lacks the compiler or the emulator.
void require_toolchain(const toolchain *t);
// Whether programs that it builds can run here. If not, they can still be compiled.
bool toolchain_runs(const toolchain *t);

// Makes a new folder the current one, until leave_folder removes it.
void enter_folder(void);
void leave_folder(void);
void write_file(const char *path, const void *data, size_t bytes);
// Fails the test, showing what the command printed, unless it succeeds.
void run_command(const char *format, ...) PRINTF_LIKE(1);

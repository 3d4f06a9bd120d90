// What compiled kernels ask of the stand-in. It is C, and includes nothing.
#pragma once

typedef struct kernel_entry {
    void (*kernel)(void);
    void (*call)(void (*kernel)(void), void **parameters);
    int most_threads, count;
    const short *sizes; // of the parameters; 0 for a pointer
} kernel_entry;

enum { MMA_F16, MMA_BF16, MMA_TF32 };

unsigned machine_thread(void);
unsigned machine_block(void);
void machine_barrier(void);
// The value of lane `source` of the warp.
unsigned long long machine_shuffle(unsigned mask, unsigned long long value, unsigned source);
void machine_mma(int kind, float *sums, const unsigned *a, const unsigned *b);
// Stops the kernel unless it may make this access.
void machine_access(const void *address, unsigned long size, int writes);

float machine_widen(unsigned short f16);
unsigned short machine_narrow(float x, int to_bf16);

// The runtime API's launch. Returns a CUresult.
int machine_launch(const kernel_entry *entry, unsigned blocks, unsigned threads, void **parameters,
                   unsigned long shared_bytes, void *stream);
int machine_allow_shared(void (*kernel)(void), int bytes);

// The program that tests link generated kernels into. It reads each kernel's arguments from
// standard input, calls it, and writes them back. Every array lies against a page that may not be
// touched: first after its end, and then in a second call before its start.
#define _DEFAULT_SOURCE
#include "codegen/source/abi.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

extern kernel_function *const kernels[]; // ends in NULL

enum { PAGE = 65536, MAX_ARGUMENTS = 256 };

static void read_bytes(void *to, size_t bytes) {
    if (fread(to, 1, bytes, stdin) != bytes)
        exit(2);
}

static int64_t read_number(void) {
    int64_t number = 0;
    read_bytes(&number, sizeof number);
    return number;
}

// Zeroed memory that starts or ends at a forbidden page.
static char *fenced(size_t bytes, int at_start) {
    size_t room = (bytes / PAGE + 1) * PAGE;
    char *map = mmap(NULL, room + 2 * PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (map == MAP_FAILED || mprotect(map + PAGE, room, PROT_READ | PROT_WRITE))
        exit(3);
    return map + PAGE + (at_start ? 0 : room - bytes);
}

static void run(kernel_function *kernel) {
    int64_t size_count = read_number(), *sizes = (int64_t *)fenced(8 * (size_t)size_count, 0);
    read_bytes(sizes, 8 * (size_t)size_count);
    int64_t tasks = read_number(), scratch = read_number(), count = read_number();
    void *arguments[2][MAX_ARGUMENTS];
    size_t bytes[MAX_ARGUMENTS];
    for (int i = 0; i < count; i++) {
        bytes[i] = (size_t)read_number();
        read_bytes(arguments[0][i] = fenced(bytes[i], 0), bytes[i]);
        memcpy(arguments[1][i] = fenced(bytes[i], 1), arguments[0][i], bytes[i]);
    }
    kernel_fault faults[2] = {0};
    for (int call = 0; call < 2; call++)
        kernel(arguments[call], sizes, 0, tasks, fenced((size_t)scratch, 0), &faults[call]);
    for (int i = 0; i < count; i++) {
        if (memcmp(arguments[0][i], arguments[1][i], bytes[i]) != 0)
            exit(4);
        fwrite(arguments[0][i], 1, bytes[i], stdout);
    }
    fwrite(faults, sizeof *faults, 1, stdout);
}

int main(void) {
    for (int i = 0; kernels[i]; i++)
        run(kernels[i]);
    return 0;
}

// All that an export needs around it on a Cortex-M: a reset handler, and the four functions of the
// C library that a compiler may call.
#include "board.h"

#include <stdint.h>

enum { WRITE_TEXT = 4, EXIT = 0x18, EXIT_WELL = 0x20026, EXIT_BADLY = 0x20023, PAINT = 0x5a };

// From board.ld.
extern char zeroed_start[], zeroed_end[], stack_end[];

void *memset(void *to, int value, size_t bytes) {
    for (volatile char *at = to; bytes; bytes--)
        *at++ = (char)value;
    return to;
}

void *memmove(void *to, const void *from, size_t bytes) {
    for (size_t i = 0; i < bytes; i++) {
        size_t at = to < from ? i : bytes - 1 - i;
        ((volatile char *)to)[at] = ((const char *)from)[at];
    }
    return to;
}

void *memcpy(void *to, const void *from, size_t bytes) { return memmove(to, from, bytes); }

int memcmp(const void *a, const void *b, size_t bytes) {
    int difference = 0;
    for (size_t i = 0; i < bytes && !difference; i++)
        difference = ((const unsigned char *)a)[i] - ((const unsigned char *)b)[i];
    return difference;
}

// A request by Arm's semihosting.
static void ask_host(uintptr_t request, uintptr_t argument) {
    register uintptr_t r0 __asm__("r0") = request, r1 __asm__("r1") = argument;
    __asm__ volatile("bkpt 0xab" : "+r"(r0) : "r"(r1) : "memory");
}

void board_print(const char *text) { ask_host(WRITE_TEXT, (uintptr_t)text); }

void board_print_bytes(const char *what, size_t bytes) {
    char digits[12] = {0}, *first = digits + sizeof digits - 1;
    do
        *--first = (char)('0' + bytes % 10);
    while (bytes /= 10);
    board_print(what);
    board_print(first);
    board_print(" bytes\n");
}

// Paints the free stack, and afterwards looks for the deepest byte that has changed.
size_t board_stack_use(void (*work)(void)) {
    char *top;
    __asm__ volatile("mov %0, sp" : "=r"(top));
    volatile char *at = top;
    while (at > zeroed_end)
        *--at = PAINT;
    work();
    while (at < top && *at == PAINT)
        at++;
    return (size_t)(top - at);
}

static void reset(void) {
    *(volatile uint32_t *)0xe000ed88 |= 0xf << 20; // turns the floating-point unit on
    __asm__ volatile("dsb; isb" ::: "memory");
    memset(zeroed_start, 0, (size_t)(zeroed_end - zeroed_start));
    ask_host(EXIT, main() == 0 ? EXIT_WELL : EXIT_BADLY);
}

static void fault(void) {
    board_print("the processor faulted\n");
    ask_host(EXIT, EXIT_BADLY);
}

__attribute__((used, section(".vectors"))) static const struct {
    char *stack;
    void (*handlers[3])(void);
} vectors = {stack_end, {reset, fault, fault}};

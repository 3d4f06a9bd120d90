// What main.c needs of the board.
#pragma once

#include <stddef.h>

// These go to the debugger or the emulator.
void board_print(const char *text);
void board_print_bytes(const char *what, size_t bytes);

// The most bytes of stack that `work` uses.
size_t board_stack_use(void (*work)(void));

int main(void);

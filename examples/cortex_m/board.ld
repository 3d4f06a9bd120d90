/* As much of the MPS2 board's memory as a small microcontroller has. */
MEMORY {
    flash (rx) : ORIGIN = 0, LENGTH = 256K
    ram (rw) : ORIGIN = 0x20000000, LENGTH = 64K
}

SECTIONS {
    .text : { KEEP(*(.vectors)) *(.text*) *(.rodata*) } > flash
    .bss : { zeroed_start = .; *(.bss*) zeroed_end = .; } > ram
    .data : { *(.data*) } > ram
    stack_end = ORIGIN(ram) + LENGTH(ram);
}

ASSERT(SIZEOF(.data) == 0, "the reset handler sets up no initialised globals")

/* Arm's MPS2 board with the AN386 Cortex-M4F image, as QEMU emulates it. */
MEMORY {
    CODE (rx)  : ORIGIN = 0x00000000, LENGTH = 4M
    RAM  (rwx) : ORIGIN = 0x21000000, LENGTH = 16M
}

ENTRY(Reset_Handler)

SECTIONS {
    .text : {
        KEEP(*(.vectors))
        *(.text .text.* .rodata .rodata.*)
        KEEP(*(.init)) KEEP(*(.fini))
    } > CODE
    .ARM.exidx : { *(.ARM.exidx*) } > CODE
    .init_array : ALIGN(4) {
        __preinit_array_start = .; KEEP(*(.preinit_array)) __preinit_array_end = .;
        __init_array_start = .; KEEP(*(SORT(.init_array.*) .init_array)) __init_array_end = .;
        __fini_array_start = .; KEEP(*(SORT(.fini_array.*) .fini_array)) __fini_array_end = .;
    } > CODE

    .data : ALIGN(8) {
        __data_start__ = .;
        *(.data .data.*)
        . = ALIGN(8);
        __data_end__ = .;
    } > RAM AT > CODE
    __data_load__ = LOADADDR(.data);

    .bss (NOLOAD) : ALIGN(8) {
        __bss_start__ = .;
        *(.bss .bss.* COMMON)
        . = ALIGN(8);
        __bss_end__ = .;
    } > RAM AT > RAM /* or its zeros would be loaded after .data, and a large one would overrun CODE */

    end = .; __end__ = .; /* where newlib's heap would start */
    __stack = ORIGIN(RAM) + LENGTH(RAM);
}

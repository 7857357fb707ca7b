/* Compiles a file into the program. The assembler does it, because GCC 13 has no #embed. */
#pragma once

/* Defines the array `name`, local to the translation unit and aligned to 16 bytes, with the
 * contents of `path` and a terminating zero. `path` is relative to the source or the build tree.
 * The compiler does not track it, so list it as a prerequisite of the object in Makefile.inc. */
#define KW_EMBED(name, path)                                                                       \
    __asm__(".pushsection .rodata." #name ", \"a\"\n"                                              \
            ".balign 16\n" #name ":\n"                                                             \
            ".incbin \"" path "\"\n"                                                               \
            ".byte 0\n"                                                                            \
            ".popsection");                                                                        \
    [[gnu::visibility("hidden")]] extern const char name[]

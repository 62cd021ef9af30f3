/*
 * A job's helpers inherit the preload, and some are linked against musl, whose loader refuses to
 * start a program if a symbol is missing. So what only glibc has is weak. Under musl the shim only
 * passes the loader's calls on: musl binds nothing to its versioned wrappers.
 */
#pragma once

#include <dlfcn.h>
#include <stdbool.h>

#pragma weak dladdr1
/* The second line is what some of glibc's headers make of strdup, and of strtol and its kin. */
__asm__(".weak backtrace, dlvsym, on_exit, __register_atfork\n"
        ".weak __strdup, __isoc23_strtol, __isoc23_strtoll, __isoc23_strtoull");

/* What pthread_atfork calls, from a part of glibc that is linked statically and is not weak. */
int __register_atfork(void (*before)(void), void (*in_parent)(void), void (*in_child)(void),
                      void *library);

static inline bool under_glibc(void)
{
    return dladdr1 != 0;
}

/*
 * The ways into a wrapper. Each notes its variant in the thread's state and jumps on, so that the
 * wrapper has the caller's own arguments and return address, and yet knows which function is meant.
 */
#include "shim/bind/variants.h"

#if defined(__x86_64__)

#define JUMP jmp

.macro ENTER call, variant
    movq self@gottpoff(%rip), %r11
    movb $\variant, %fs:(%r11)
    jmp wrap_\call
.endm

/* glibc reads the return address of dlsym and dlopen, so it must be reached by a jump. */
.macro HOOK_BODY route
    movq (%rsp), %rdx
    subq $24, %rsp
    .cfi_adjust_cfa_offset 24
    movq %rdi, (%rsp)
    movq %rsi, 8(%rsp)
    call \route
    movq (%rsp), %rdi
    movq 8(%rsp), %rsi
    addq $24, %rsp
    .cfi_adjust_cfa_offset -24
    testq %rdx, %rdx
    jz 1f
    jmp *%rdx
1:  ret
.endm

#elif defined(__aarch64__)

#define JUMP b

.macro ENTER call, variant
    mrs x16, tpidr_el0
    adrp x17, :gottprel:self
    ldr x17, [x17, #:gottprel_lo12:self]
    add x16, x16, x17
    mov w17, #\variant
    strb w17, [x16]
    b wrap_\call
.endm

.macro HOOK_BODY route
    stp x29, x30, [sp, #-32]!
    .cfi_adjust_cfa_offset 32
    .cfi_rel_offset x29, 0
    .cfi_rel_offset x30, 8
    stp x0, x1, [sp, #16]
    mov x2, x30
    bl \route
    mov x16, x1
    cbz x16, 1f
    ldp x0, x1, [sp, #16]
1:  ldp x29, x30, [sp], #32
    .cfi_adjust_cfa_offset -32
    .cfi_restore x29
    .cfi_restore x30
    cbz x16, 2f
    br x16
2:  ret
.endm

#else
#error "The shim runs on x86-64 and aarch64."
#endif

    .section .note.GNU-stack, "", %progbits
    .text

.macro HOOK name, route
    .globl \name
    .type \name, %function
    .balign 16
\name:
    .cfi_startproc
    HOOK_BODY \route
    .cfi_endproc
    .size \name, . - \name
.endm

HOOK dlsym, lookup_route
HOOK dlopen, opening_route

/* See loader_lock.c. */
    .globl entry_loader_lock
    .type entry_loader_lock, %gnu_indirect_function
    .symver entry_loader_lock, cudnnwatch_loader_lock@CUDNNWATCH_PRIVATE
    .balign 16
entry_loader_lock:
    .cfi_startproc
    JUMP loader_lock_held
    .cfi_endproc
    .size entry_loader_lock, . - entry_loader_lock

/*
 * One `@` makes a non-default version, which only a reference to that very version can find. The
 * section is the wrapper's, so that the jump stays on one page.
 */
.macro EXPORT call, version, variant, section
    .pushsection \section, "ax", %progbits
    .globl entry_\call\()_\variant
    .type entry_\call\()_\variant, %function
    .symver entry_\call\()_\variant, \call\()@\version
    .balign THUNK_BYTES
entry_\call\()_\variant:
    .cfi_startproc
    ENTER \call, \variant
    .cfi_endproc
    .size entry_\call\()_\variant, . - entry_\call\()_\variant
    .popsection
.endm

/* For dlsym, cuGetProcAddress and patched slots: of one size, so that they need no table. */
.macro THUNKS_BEGIN
    .globl thunks
    .hidden thunks
    .balign THUNK_BYTES
thunks:
    .cfi_startproc
    .set .Lvariant, FIRST_THUNK
.endm

.macro THUNK call
    ENTER \call, .Lvariant
    .balign THUNK_BYTES
.endm

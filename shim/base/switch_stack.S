/*
 * stack_switch(a, b, c, d, work, top) calls work(a, b, c, d) on the stack that ends at `top`. The
 * frame pointer keeps the old stack, so that a backtrace goes on into the job's frames.
 */
    .section .note.GNU-stack, "", %progbits
    .text
    .globl stack_switch
    .hidden stack_switch
    .type stack_switch, %function
    .balign 16
stack_switch:
    .cfi_startproc
#if defined(__x86_64__)
    pushq %rbp
    .cfi_adjust_cfa_offset 8
    .cfi_rel_offset %rbp, 0
    movq %rsp, %rbp
    .cfi_def_cfa_register %rbp
    movq %r9, %rsp
    call *%r8
    leave
    .cfi_def_cfa %rsp, 8
    .cfi_restore %rbp
    ret
#elif defined(__aarch64__)
    stp x29, x30, [sp, #-16]!
    .cfi_adjust_cfa_offset 16
    .cfi_rel_offset x29, 0
    .cfi_rel_offset x30, 8
    mov x29, sp
    .cfi_def_cfa_register x29
    mov sp, x5
    blr x4
    mov sp, x29
    ldp x29, x30, [sp], #16
    .cfi_def_cfa sp, 0
    .cfi_restore x29
    .cfi_restore x30
    ret
#endif
    .cfi_endproc
    .size stack_switch, . - stack_switch

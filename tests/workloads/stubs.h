/* SPDX-License-Identifier: GPL-2.0 */
/* Functions with no CFI that call their argument, wherever they are copied. */
#ifndef STUBS_H
#define STUBS_H

void with_pointer(void (*function)(void));
void without_pointer(void (*function)(void));

#define STUB_SIZE 32
#define STUB(name, code)                                                \
	__asm__(".text; .p2align 4; .type " #name ", %function; " #name \
		": " code "; ret; .size " #name ", . - " #name)

#ifdef __x86_64__
STUB(with_pointer, "push %rbp; mov %rsp, %rbp; call *%rdi; pop %rbp");
STUB(without_pointer, "sub $24, %rsp; call *%rdi; add $24, %rsp");
#else
STUB(with_pointer,
     "stp x29, x30, [sp, -32]!; mov x29, sp; blr x0; ldp x29, x30, [sp], 32");
STUB(without_pointer, "str x30, [sp, -32]!; blr x0; ldr x30, [sp], 32");
#endif

#endif

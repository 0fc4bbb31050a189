// SPDX-License-Identifier: GPL-2.0
/* Reads a byte, in 32-bit x86 code that needs no C library. */
void _start(void);

void _start(void)
{
	long number = 3; /* read */
	char byte;

	asm volatile("int $0x80"
		     : "+a"(number)
		     : "b"(0), "c"(&byte), "d"(1)
		     : "memory");
	asm volatile("int $0x80" : : "a"(1), "b"(0)); /* exit */
}

/* SPDX-License-Identifier: GPL-2.0 */
/* User-mode registers, numbered as perf numbers them (PERF_REG_*). */
#ifndef BASE_ARCH_H
#define BASE_ARCH_H

#include <asm/perf_regs.h>

#if defined(__x86_64__)

#define ARCH_ELF_MACHINE EM_X86_64
/* The general registers and ip: no flags, no segments. */
#define ARCH_REG_MASK 0xff01ffULL
#define ARCH_REG_PC PERF_REG_X86_IP
#define ARCH_REG_SP PERF_REG_X86_SP
#define ARCH_REG_FP PERF_REG_X86_BP
#define ARCH_SYSCALL_ARGS                                                  \
	{                                                                  \
		PERF_REG_X86_DI, PERF_REG_X86_SI, PERF_REG_X86_DX,         \
			PERF_REG_X86_R10, PERF_REG_X86_R8, PERF_REG_X86_R9 \
	}

#elif defined(__aarch64__)

#define ARCH_ELF_MACHINE EM_AARCH64
#define ARCH_REG_MASK 0x1ffffffffULL
#define ARCH_REG_PC PERF_REG_ARM64_PC
#define ARCH_REG_SP PERF_REG_ARM64_SP
#define ARCH_REG_FP PERF_REG_ARM64_X29
#define ARCH_SYSCALL_ARGS        \
	{                        \
		0, 1, 2, 3, 4, 5 \
	}

#else
#error "sleepprof supports x86-64 and arm64"
#endif

#define ARCH_REG_COUNT 33
#define SYSCALL_ARG_COUNT 6

#endif

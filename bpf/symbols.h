/* SPDX-License-Identifier: GPL-2.0 */
/* Looks up one of the kernel's symbols, when the tool runs it. */
#ifndef BPF_SYMBOLS_H
#define BPF_SYMBOLS_H

#include "table.h"

/* Not in .rodata, which the tool replaces with the settings. */
static const char symbol_format[] SEC(".rodata.format") = "%pS";

SEC("syscall")
int find_symbol(void *ctx)
{
	struct bpf_symbol *symbol = &variables.symbol;
	__u64 address = symbol->address;

	/* This fails where /proc/kallsyms would show zeroes. */
	if (!address)
		bpf_kallsyms_lookup_name(symbol->text, sizeof(symbol->text), 0,
					 &address);
	symbol->address = address;
	bpf_snprintf(symbol->text, sizeof(symbol->text), symbol_format,
		     &address, sizeof(address));
	return 0;
}

#endif

// SPDX-License-Identifier: GPL-2.0
#include "unwind/cfi.h"

#include <dwarf.h>
#include <errno.h>

#include "base/cursor.h"
#include "unwind/arch.h"
#include "symbols/words.h"

#define INDEX_ENTRY_SIZE 8UL
#define OP_COUNT_MAX 64
/* What dwarf_frame_register() wants for the expressions that it makes up. */
#define SCRATCH_OP_COUNT 3

/* Linkers write only this one form. */
static void index_init(struct cfi *cfi, const struct elf_file *file)
{
	Elf_Scn *section = elf_file_section(file, ".eh_frame_hdr");
	static const uint8_t form[] = { 1, DW_EH_PE_pcrel | DW_EH_PE_sdata4,
					DW_EH_PE_udata4,
					DW_EH_PE_datarel | DW_EH_PE_sdata4 };
	const Elf_Data *data = elf_section_data(file, section);
	struct cursor cursor;
	const void *header;
	uint32_t count;

	if (!data)
		return;
	cursor = cursor_over(data->d_buf, data->d_size);
	header = cursor_bytes(&cursor, sizeof(form) + sizeof(int32_t));
	count = cursor_u32(&cursor);
	cfi->index = cursor_array(&cursor, count, INDEX_ENTRY_SIZE);
	if (cursor.overrun || memcmp(header, form, sizeof(form)) != 0)
		return;
	cfi->index_count = count;
	cfi->index_base = elf64_getshdr(section)->sh_addr;
}

static bool cfi_load(const struct elf_file *file)
{
	Elf_Scn *section = NULL;
	bool found = false;

	while ((section = elf_nextscn(file->elf, section))) {
		const char *name = elf_file_section_name(file, section);

		if (!starts_with(name, ".eh_frame"))
			continue;
		if (elf64_getshdr(section)->sh_size > SECTION_SIZE_MAX ||
		    !elf_file_load_section(file, section))
			return false;
		found |= !strcmp(name, ".eh_frame");
	}
	/* Without the section, libdw may look anywhere in the file. */
	return found ||
	       (!file->header->e_shnum && file->size <= SECTION_SIZE_MAX &&
		elf_file_load(file, 0, file->size));
}

void cfi_init(struct cfi *cfi, const struct elf_file *file)
{
	if (!cfi_load(file))
		return;
	cfi->eh_frame = dwarf_getcfi_elf(file->elf);
	index_init(cfi, file);
}

void cfi_deinit(struct cfi *cfi)
{
	dwarf_cfi_end(cfi->eh_frame);
}

static bool cfa_translate(Dwarf_Frame *frame, struct rule_buffer *buffer)
{
	Dwarf_Op *ops;
	size_t count;

	if (dwarf_frame_cfa(frame, &ops, &count) || !count ||
	    count > OP_COUNT_MAX)
		return false;
	if (count == 1 && ops->atom == DW_OP_bregx &&
	    arch_register(ops->number) >= 0) {
		rule_begin(buffer, arch_register(ops->number),
			   (int64_t)ops->number2);
		return true;
	}
	rule_begin(buffer, ARCH_REG_SP, 0);
	buffer->rule.cfa.ops = ops;
	buffer->rule.cfa.op_count = count;
	return true;
}

static void column_translate(struct rule_buffer *buffer, uint32_t reg,
			     const Dwarf_Op *ops, size_t count)
{
	bool from_cfa = ops[0].atom == DW_OP_call_frame_cfa;
	struct location *saved = &buffer->saved[buffer->rule.saved_count];

	if (from_cfa && count == 1) {
		rule_save(buffer, reg, 0);
	} else if (from_cfa && count == 2 && ops[1].atom == DW_OP_plus_uconst) {
		rule_save(buffer, reg, (int64_t)ops[1].number);
	} else if (from_cfa && count == 2 && ops[1].atom == DW_OP_stack_value &&
		   reg == ARCH_REG_SP) {
		/* Every step makes the CFA the stack pointer anyway. */
	} else {
		rule_save(buffer, reg, 0);
		saved->ops = ops;
		saved->op_count = count;
	}
}

static int frame_translate(Dwarf_Frame *frame, struct rule **rule)
{
	Dwarf_Op scratch[ARCH_COLUMN_COUNT][SCRATCH_OP_COUNT];
	struct rule_buffer buffer;
	int return_column;
	bool signal;

	return_column = dwarf_frame_info(frame, NULL, NULL, &signal);
	if (arch_register(return_column) < 0 || !cfa_translate(frame, &buffer))
		return -ENOENT;
	buffer.rule.return_reg = arch_register(return_column);
	buffer.rule.signal = signal;

	for (int column = 0; column < ARCH_COLUMN_COUNT; column++) {
		Dwarf_Op *ops;
		size_t count;

		if (dwarf_frame_register(frame, column, scratch[column], &ops,
					 &count) ||
		    count > OP_COUNT_MAX)
			return -ENOENT;
		/*
		 * libdw calls some preserved registers undefined when they are
		 * only unmentioned, so that is believed of the return address
		 * alone.
		 */
		if (count)
			column_translate(&buffer, arch_register(column), ops,
					 count);
		else if (ops && column == return_column)
			buffer.rule.outermost = true;
	}
	*rule = rule_copy(&buffer.rule);
	return *rule ? 0 : -ENOMEM;
}

int cfi_rule(const struct cfi *cfi, uint64_t address, struct rule **rule)
{
	__cleanup(freep) Dwarf_Frame *frame = NULL;

	if (dwarf_cfi_addrframe(cfi->eh_frame, address, &frame) &&
	    dwarf_cfi_addrframe(cfi->debug_frame, address, &frame))
		return -ENOENT;
	return frame_translate(frame, rule);
}

uint64_t cfi_function_start(const struct cfi *cfi, uint64_t address)
{
	__cleanup(freep) Dwarf_Frame *frame = NULL;
	uint32_t low = 0, high = cfi->index_count;
	uint64_t start = address;

	/* The index knows nothing of what only .debug_frame covers. */
	if (cfi->debug_frame &&
	    dwarf_cfi_addrframe(cfi->eh_frame, address, &frame))
		return address;

	while (low < high) {
		uint32_t middle = low + (high - low) / 2;
		int32_t offset;

		memcpy(&offset, cfi->index + middle * INDEX_ENTRY_SIZE,
		       sizeof(offset));
		if (cfi->index_base + offset <= address) {
			start = cfi->index_base + offset;
			low = middle + 1;
		} else {
			high = middle;
		}
	}
	return start;
}
